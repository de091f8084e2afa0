//go:build unix

package shm

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestPreallocateSettlesForWhatTheSystemHas(t *testing.T) {
	const best, plain = allocateAll | allocatePersist, allocateAll
	for name, c := range map[string]struct {
		answers []error
		flags   []uint32
		want    error
	}{
		"success":               {[]error{nil}, []uint32{best}, nil},
		"a signal":              {[]error{unix.EINTR, nil}, []uint32{best, best}, nil},
		"no F_ALLOCATEPERSIST":  {[]error{unix.EINVAL, nil}, []uint32{best, plain}, nil},
		"no preallocation":      {[]error{unix.ENOTSUP}, []uint32{best}, nil},
		"every request invalid": {[]error{unix.EINVAL, unix.EINVAL}, []uint32{best, plain}, nil},
		"a full disk":           {[]error{unix.EINVAL, unix.ENOSPC}, []uint32{best, plain}, ErrNoSpace},
		"a broken disk":         {[]error{unix.EIO}, []uint32{best}, unix.EIO},
	} {
		var asked []uint32
		err := preallocate(func(flags uint32) error {
			asked = append(asked, flags)
			return c.answers[len(asked)-1]
		})
		if !errors.Is(err, c.want) || !slices.Equal(asked, c.flags) {
			t.Errorf("%s: got %v after calls with the flags %v", name, err, asked)
		}
	}
}

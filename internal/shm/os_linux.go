package shm

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// step bounds one system call. On tmpfs a signal undoes the whole of an
// fallocate, and a populate holds the lock that this process's mmap calls need.
const step = 1 << 20

func reserve(f *os.File, off, n int64) error {
	for end := off + n; off < end; {
		switch err := unix.Fallocate(int(f.Fd()), 0, off, min(step, end-off)); {
		case err == nil:
			off += step
		case errors.Is(err, unix.EOPNOTSUPP):
			return nil // a copy-on-write or network file system: nothing can be promised
		case !errors.Is(err, unix.EINTR):
			return spaceError(err)
		}
	}
	return nil
}

// touch populates for reading, which maps sixteen pages a fault; tmpfs makes
// them writable all the same. Kernels before 5.14 refuse, and fault lazily.
func touch(b Buffer) {
	for ; len(b) > 0; b = b[min(step, len(b)):] {
		if unix.Madvise(b[:min(step, len(b))], unix.MADV_POPULATE_READ) != nil {
			return
		}
	}
}

package shm

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserve allocates as much as the file lacks for off+n bytes. macOS cannot
// allocate a given range, only more space at the physical end of the file.
func reserve(f *os.File, off, n int64) error {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return err
	}
	lacking := off + n - st.Blocks*512
	if lacking <= 0 {
		return nil
	}
	return preallocate(func(flags uint32) error {
		store := unix.Fstore_t{Flags: flags, Posmode: unix.F_PEOFPOSMODE, Length: lacking}
		return unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &store)
	})
}

func blank(b Buffer) error { return mapZeros(b) }

func touch(b Buffer) { _ = unix.Madvise(b, unix.MADV_WILLNEED) }

package shm

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserve allocates from the physical end of the file, the only place where
// macOS does, as much as the file lacks for off+n bytes.
func reserve(f *os.File, off, n int64) error {
	var st unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &st); err != nil {
		return err
	}
	lacking := off + n - st.Blocks*512
	if lacking <= 0 {
		return nil
	}
	store := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: lacking}
	return spaceError(unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &store))
}

func touch(b Buffer) { _ = unix.Madvise(b, unix.MADV_WILLNEED) }

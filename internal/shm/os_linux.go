package shm

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// step is the most that one system call covers. On tmpfs a signal undoes a whole
// fallocate, and populating pages blocks this process's mmap calls meanwhile.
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

// blank is mapZeros for a process that may have called mlockall(MCL_FUTURE), where
// a new mapping is locked and so filled at once. It unlocks a mapping of one page,
// and then stretches that over b, which leaves the whole range unlocked and empty.
func blank(b Buffer) error {
	size := uintptr(os.Getpagesize())
	page, err := unix.MmapPtr(-1, 0, nil, size, unix.PROT_READ|unix.PROT_WRITE, anonymous)
	if err != nil {
		return mapZeros(b)
	}
	_ = unix.Munlock(unsafe.Slice((*byte)(page), size)) // a failure costs only memory
	_, err = unix.MremapPtr(page, size, unsafe.Pointer(&b[0]), uintptr(len(b)), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	if err != nil {
		_ = unix.MunmapPtr(page, size)
		return mapZeros(b)
	}
	return nil
}

// touch populates for reading, which maps sixteen pages with each fault. On tmpfs
// they are writable too. Kernels before 5.14 refuse, and fault each page in later.
func touch(b Buffer) {
	for ; len(b) > 0; b = b[min(step, len(b)):] {
		if unix.Madvise(b[:min(step, len(b))], unix.MADV_POPULATE_READ) != nil {
			return
		}
	}
}

package bell

import (
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so they bypass the scheduler, which would otherwise
// wake its monitor thread for each of them.

func read(fd int, b []byte) int {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
	if errno != 0 {
		return 0
	}
	return int(n)
}

func write(fd int, b []byte) {
	_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
}

// openSlot builds the name on the stack, because Offer must not allocate.
func openSlot(dir int, slot Slot) (int, error) {
	var name [8]byte
	strconv.AppendInt(name[:0], int64(slot), 10)
	fd, _, errno := unix.Syscall(unix.SYS_OPENAT, uintptr(dir), uintptr(unsafe.Pointer(&name[0])), openFlags)
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

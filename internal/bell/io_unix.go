//go:build unix && !linux

package bell

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func read(fd int, b []byte) int {
	n, _ := unix.Read(fd, b)
	return max(n, 0)
}

func write(fd int, b []byte) { _, _ = unix.Write(fd, b) }

func openSlot(dir int, slot Slot) (int, error) {
	return unix.Openat(dir, strconv.Itoa(int(slot)), openFlags, 0)
}

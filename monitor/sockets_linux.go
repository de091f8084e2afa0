package monitor

import (
	"math"

	"golang.org/x/sys/unix"
)

// socketLimits asks an unbound socket for huge buffers, because a container may not show the settings in /proc.
func socketLimits() ([]socketLimit, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	limits := []socketLimit{{setting: "net.core.rmem_max"}, {setting: "net.core.wmem_max"}}
	for i, option := range []int{unix.SO_RCVBUF, unix.SO_SNDBUF} {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, math.MaxInt32/2); err != nil {
			return nil, err
		}
		granted, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, option)
		if err != nil {
			return nil, err
		}
		limits[i].bytes = granted / 2 // the kernel doubles it for its own bookkeeping
	}
	return limits, nil
}

package settings

import (
	"runtime"
	"syscall"
)

const soRcvBuf, soSndBuf = syscall.SO_RCVBUF, syscall.SO_SNDBUF

// buffer is what the system says about one of a UDP socket's buffers.
type buffer struct {
	initial int // the size that a new socket has
	granted int // the size it got on asking for more
}

// probeBuffer asks for a buffer of the wanted size on a socket that is never bound.
func probeBuffer(option, wanted int) (b buffer, err error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	if err != nil {
		return b, err
	}
	defer closeSocket(fd)
	if b.initial, err = syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, option); err != nil {
		return b, err
	}
	// Linux caps the size silently; the BSDs refuse one that is too large.
	for wanted > b.initial && syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, option, wanted) != nil {
		wanted /= 2
	}
	if wanted <= b.initial {
		b.granted = wanted
		return b, nil
	}
	b.granted, err = syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, option)
	if runtime.GOOS == "linux" {
		b.granted /= 2 // socket(7): the kernel doubles the size, to leave room for its own bookkeeping
	}
	return b, err
}

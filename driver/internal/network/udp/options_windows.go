package udp

import (
	"net/netip"
	"syscall"

	"golang.org/x/sys/windows"
)

type descriptor = syscall.Handle

const errAddressInUse = windows.WSAEADDRINUSE

// sharePort lets several multicast sockets bind one port.
func sharePort(fd descriptor, _ netip.Addr) error {
	return syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
}

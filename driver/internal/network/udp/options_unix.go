//go:build unix && !linux

package udp

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

type descriptor = int

const errAddressInUse = unix.EADDRINUSE

// sharePort lets several multicast sockets bind one port.
func sharePort(fd descriptor, _ netip.Addr) error {
	return errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
}

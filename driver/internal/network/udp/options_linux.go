package udp

import (
	"errors"

	"golang.org/x/sys/unix"
)

type descriptor = int

const errAddressInUse = unix.EADDRINUSE

// sharePort lets several multicast sockets bind one port, each hearing only the group it joined.
func sharePort(fd descriptor, ipv4 bool) error {
	level, all := unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_ALL
	if ipv4 {
		level, all = unix.IPPROTO_IP, unix.IP_MULTICAST_ALL
	}
	return errors.Join(
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.SetsockoptInt(fd, level, all, 0))
}

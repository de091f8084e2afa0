package udp

import (
	"encoding/binary"
	"errors"
	"math"
	"net/netip"

	"golang.org/x/sys/unix"
)

type descriptor = int

const errAddressInUse = unix.EADDRINUSE

// ipv6MulticastAll is a variable so that a test can stand in for a kernel that lacks the option.
var ipv6MulticastAll = unix.IPV6_MULTICAST_ALL

// sharePort lets several multicast sockets bind one port, each receiving only the group it joined.
func sharePort(fd descriptor, group netip.Addr) error {
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return err
	}
	if group.Is4() {
		return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MULTICAST_ALL, 0)
	}
	err := unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, ipv6MulticastAll, 0)
	if errors.Is(err, unix.ENOPROTOOPT) { // before Linux 4.20
		return dropOtherGroups(fd, group.As16())
	}
	return err
}

// dropOtherGroups attaches a socket filter that passes only unicast datagrams and those for an IPv6 group.
func dropOtherGroups(fd descriptor, group [16]byte) error {
	const (
		ipHeader    = 1<<32 - 0x100000 // SKF_NET_OFF
		destination = ipHeader + 24
		jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ
	)
	pass, drop := unix.SockFilter{Code: unix.BPF_RET, K: math.MaxUint32}, unix.SockFilter{Code: unix.BPF_RET}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: destination},
		{Code: jumpIfEqual, K: 0xff, Jt: 1}, // the first byte of every multicast address
		pass,
	}
	for i := uint32(0); i < 16; i += 4 {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: destination + i},
			unix.SockFilter{Code: jumpIfEqual, K: binary.BigEndian.Uint32(group[i:]), Jt: 1},
			drop)
	}
	filter = append(filter, pass)
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

package udp

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// routedIndex returns the index of the interface that the routing table gives for to, or 0.
func routedIndex(to netip.Addr) int {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	if unix.Sendto(fd, routeRequest(to), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return 0
	}
	reply := make([]byte, 4096)
	n, err := unix.Read(fd, reply) // the kernel has answered by the time that the send returns
	if err != nil {
		return 0
	}
	messages, _ := syscall.ParseNetlinkMessage(reply[:n])
	for i := range messages {
		attributes, _ := syscall.ParseNetlinkRouteAttr(&messages[i]) // an error reply has none
		for _, a := range attributes {
			if a.Attr.Type == unix.RTA_OIF && len(a.Value) == 4 {
				return int(binary.NativeEndian.Uint32(a.Value))
			}
		}
	}
	return 0
}

// routeRequest encodes the question that "ip route get" asks.
func routeRequest(to netip.Addr) []byte {
	family, addr := uint8(unix.AF_INET6), to.AsSlice()
	if to.Is4() {
		family = unix.AF_INET
	}
	attribute := unix.SizeofRtAttr + len(addr)
	head, _ := binary.Append(nil, binary.NativeEndian, struct { // which has a fixed size
		unix.NlMsghdr
		unix.RtMsg
		unix.RtAttr
	}{
		unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + unix.SizeofRtMsg + attribute), Type: unix.RTM_GETROUTE, Flags: unix.NLM_F_REQUEST},
		unix.RtMsg{Family: family, Dst_len: uint8(to.BitLen())},
		unix.RtAttr{Len: uint16(attribute), Type: unix.RTA_DST},
	})
	return append(head, addr...)
}

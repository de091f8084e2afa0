//go:build !portable

package udp

import (
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSources is how many peers a socket remembers. It then starts afresh, and learns the live ones again.
const maxSources = 4096

// sources remembers which of the host's addresses each peer sent to, so that a wildcard socket can answer
// from it. The kernel would choose by the route, and a NAT or firewall drops a reply from another address.
type sources struct {
	byPeer map[netip.AddrPort]netip.Addr

	// The latest entry, which spares most datagrams the map.
	peer  netip.AddrPort
	local netip.Addr
}

// askForDestinations makes the kernel say where each datagram was sent. An IPv6 socket gives IPv4
// addresses in their mapped form, and takes them so.
func (s *socket) askForDestinations(bind netip.Addr) error {
	s.sources.byPeer = map[netip.AddrPort]netip.Addr{}
	if bind.Is4() {
		return os.NewSyscallError("IP_PKTINFO", unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1))
	}
	return os.NewSyscallError("IPV6_RECVPKTINFO", unix.SetsockoptInt(s.fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1))
}

func (s *sources) note(peer netip.AddrPort, local netip.Addr) {
	if peer == s.peer && local == s.local {
		return
	}
	if len(s.byPeer) >= maxSources {
		clear(s.byPeer)
	}
	s.peer, s.local, s.byPeer[peer] = peer, local, local
}

// of returns the address to answer peer from. It is invalid if the kernel is to choose.
func (s *sources) of(peer netip.AddrPort) netip.Addr {
	if peer == s.peer {
		return s.local
	}
	return s.byPeer[peer]
}

func (s *sources) forget(peer netip.AddrPort) {
	s.peer, s.local = netip.AddrPort{}, netip.Addr{}
	delete(s.byPeer, peer)
}

// sourceControl is a control message that sets the source address, of either family.
type sourceControl struct {
	header unix.Cmsghdr
	info   unix.Inet6Pktinfo
}

// set fills c in, and returns the space that it takes.
func (c *sourceControl) set(source netip.Addr) int {
	size := unix.SizeofInet6Pktinfo
	if source.Is4() {
		size, c.header.Level, c.header.Type = unix.SizeofInet4Pktinfo, unix.IPPROTO_IP, unix.IP_PKTINFO
		*(*unix.Inet4Pktinfo)(unsafe.Pointer(&c.info)) = unix.Inet4Pktinfo{Spec_dst: source.As4()}
	} else {
		c.header.Level, c.header.Type = unix.IPPROTO_IPV6, unix.IPV6_PKTINFO
		c.info = unix.Inet6Pktinfo{Addr: source.As16()}
	}
	c.header.SetLen(unix.CmsgLen(size))
	return unix.CmsgSpace(size)
}

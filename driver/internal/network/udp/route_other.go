//go:build !linux

package udp

import (
	"net"
	"net/netip"
)

// routedIndex returns the index of the interface that the routing table gives for to, or 0.
func routedIndex(to netip.Addr) int {
	source, ok := routedSource(netip.AddrPortFrom(to, 1))
	if !ok {
		return 0
	}
	i, _ := findInterface("", func(_ net.Interface, addr netip.Addr) bool { return addr == source.WithZone("") })
	return i.Index
}

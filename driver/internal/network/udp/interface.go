package udp

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/aeron/aeron/internal/fdlimit"
)

// Interface is a network interface and one of its addresses.
type Interface struct {
	Index int
	Name  string
	Addr  netip.Addr
}

// InterfaceIn finds the interface that has an address in prefix. A prefix of no bits matches every
// interface of its family. Interfaces that are down are ignored, and so, for multicast, are those
// that can neither multicast nor loop back. Those with a carrier are preferred, then others to
// loopback, and then the longest network prefix.
func InterfaceIn(prefix netip.Prefix, multicast bool) (Interface, error) {
	return findInterface(prefix.String(), func(i net.Interface, addr netip.Addr) bool {
		return prefix.Contains(addr) && (!multicast || i.Flags&(net.FlagMulticast|net.FlagLoopback) != 0)
	})
}

// InterfaceNamed finds the interface with that name, and its address in the family of like.
func InterfaceNamed(name string, like netip.Addr) (Interface, error) {
	return findInterface(name, func(i net.Interface, addr netip.Addr) bool {
		return i.Name == name && addr.Is4() == like.Is4()
	})
}

// InterfaceFor finds the interface that the routing table gives for a multicast group, or that the
// group's zone names. It reports false if there is none, or if that has no carrier.
func InterfaceFor(group netip.Addr) (Interface, bool) {
	zone, index := group.Zone(), 0
	if zone == "" {
		index = routedIndex(group)
	}
	found, err := findInterface("", func(i net.Interface, addr netip.Addr) bool {
		named := i.Name == zone || strconv.Itoa(i.Index) == zone
		return (named || i.Index == index && i.Flags&net.FlagRunning != 0) && addr.Is4() == group.Is4()
	})
	return found, err == nil
}

func findInterface(what string, match func(net.Interface, netip.Addr) bool) (Interface, error) {
	all, err := net.Interfaces()
	if err != nil {
		return Interface{}, fmt.Errorf("listing network interfaces: %w", fdlimit.Explain(err))
	}
	best, bestRank := Interface{}, -1
	for _, i := range all {
		addrs, err := i.Addrs()
		if fdlimit.Exhausted(err) {
			return Interface{}, fmt.Errorf("listing the addresses of %s: %w", i.Name, fdlimit.Explain(err))
		}
		if err != nil || i.Flags&net.FlagUp == 0 {
			continue
		}
		for _, a := range addrs {
			own, err := netip.ParsePrefix(a.String())
			if err != nil || !match(i, own.Addr()) {
				continue
			}
			if r := rank(i, own); r > bestRank {
				best, bestRank = Interface{Index: i.Index, Name: i.Name, Addr: own.Addr()}, r
				if own.Addr().Is6() && own.Addr().IsLinkLocalUnicast() {
					best.Addr = best.Addr.WithZone(i.Name)
				}
			}
		}
	}
	if bestRank < 0 {
		return Interface{}, fmt.Errorf("unknown interface %s: none that is up and usable matches it", what)
	}
	return best, nil
}

func rank(i net.Interface, own netip.Prefix) int {
	r := own.Bits()
	if i.Flags&net.FlagLoopback == 0 {
		r += 256
	}
	if i.Flags&net.FlagRunning != 0 {
		r += 512
	}
	return r
}

package udp

import (
	"net/netip"
	"testing"
)

func TestWildcardSocketReportsTheAddressThatItsPeerSees(t *testing.T) {
	eachNetwork(t, func(t *testing.T, n Network) {
		to := open(t, n, Options{Bind: loopback})
		from := open(t, n, Options{Bind: netip.AddrPortFrom(netip.IPv4Unspecified(), 0), Peer: to.LocalAddr()})
		if seen := from.pass(to.LocalAddr(), to, []byte("hello"))[0].From; from.LocalAddr() != seen {
			t.Errorf("the socket reports %s, and its peer sees %s", from.LocalAddr(), seen)
		}
		// A connected socket would not hear from another address.
		open(t, n, Options{Bind: loopback}).pass(from.LocalAddr(), from, []byte("hello"))
	})
}

// Package returnpath decides where replies go when a peer changes its address.
package returnpath

import (
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// moveAfter is how long a peer's address must be silent before another may replace it. That is
// several heartbeats or status messages.
const moveAfter = time.Second

// Address is where to send for a peer whose address may change, as it does when a NAT gives the
// peer another port. The zero value has no address yet.
type Address struct {
	Addr    netip.AddrPort
	first   netip.AddrPort
	heardAt clock.Mono // from Addr
}

// Heard notes the source of one of the peer's frames. A new source replaces the address in use only if
// that has fallen silent, so other traffic cannot divert a stream whose peer still answers. The first
// address is taken back at once, in case the peer had only paused.
func (a *Address) Heard(from netip.AddrPort, now clock.Mono) {
	switch {
	case from == a.Addr:
		a.heardAt = now
	case !a.Addr.IsValid():
		*a = Address{from, from, now}
	case from == a.first || now.Sub(a.heardAt) >= moveAfter:
		a.Addr, a.heardAt = from, now
	}
}

package flow

import "net/netip"

// Awaited yields the id and address of each receiver that the stream is to reach: the tracked ones
// or, if none is tracked, all.
func (c *Control) Awaited(yield func(int64, netip.AddrPort) bool) {
	for i := range c.receivers {
		if r := &c.receivers[i]; (r.tracked || c.tracked == 0) && !yield(r.id, r.Addr) {
			return
		}
	}
}

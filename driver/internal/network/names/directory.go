package names

import (
	"maps"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// maxKnown bounds the names, and the neighbours, that others can make a driver remember.
const maxKnown = 1024

// directory is what gossip has taught a driver. It does no I/O.
type directory struct {
	self      entry
	timeout   time.Duration
	names     map[nameKey]sighting
	neighbors map[netip.AddrPort]clock.Mono // when each was last heard of
}

type nameKey struct {
	name string
	ipv4 bool
}

type sighting struct {
	addr netip.AddrPort
	at   clock.Mono
}

func newDirectory(name string, bound netip.AddrPort, timeout time.Duration) *directory {
	return &directory{
		self:      entry{name: name, addr: bound, self: true},
		timeout:   timeout,
		names:     map[nameKey]sighting{},
		neighbors: map[netip.AddrPort]clock.Mono{},
	}
}

// learn takes in an entry that came from the given address. It reports false if there is no room.
func (d *directory) learn(now clock.Mono, e entry, from netip.Addr) bool {
	if e.self && e.addr.Addr().IsUnspecified() {
		e.addr = netip.AddrPortFrom(from, e.addr.Port())
	}
	isOurs := e.name == d.self.name && e.addr.Port() == d.self.addr.Port()
	if isOurs || e.age >= d.timeout {
		return true
	}
	at := now.Add(-e.age)
	key := nameKey{e.name, e.addr.Addr().Is4()}
	old, knownName := d.names[key]
	_, knownNeighbor := d.neighbors[e.addr]
	if !knownName && len(d.names) >= maxKnown || !knownNeighbor && len(d.neighbors) >= maxKnown {
		return false
	}
	if at >= old.at {
		d.names[key] = sighting{e.addr, at}
	}
	// Hearsay introduces a neighbour, but only its own word keeps it.
	if !knownNeighbor || e.self {
		d.neighbors[e.addr] = at
	}
	return true
}

func (d *directory) expire(now clock.Mono) {
	maps.DeleteFunc(d.names, func(_ nameKey, s sighting) bool { return now.Sub(s.at) >= d.timeout })
	maps.DeleteFunc(d.neighbors, func(_ netip.AddrPort, at clock.Mono) bool { return now.Sub(at) >= d.timeout })
}

// hearsay returns all that the driver knows of others, to pass on.
func (d *directory) hearsay(now clock.Mono) []entry {
	entries := make([]entry, 0, len(d.names))
	for key, s := range d.names {
		entries = append(entries, entry{name: key.name, addr: s.addr, age: now.Sub(s.at)})
	}
	return entries
}

func (d *directory) lookup(name string) (netip.Addr, bool) {
	for _, ipv4 := range []bool{true, false} {
		if s, ok := d.names[nameKey{name, ipv4}]; ok {
			return s.addr.Addr(), true
		}
	}
	return d.self.addr.Addr(), name == d.self.name
}

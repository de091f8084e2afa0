// Package simnet is a network in memory for tests. It runs on one goroutine and a fake clock, and
// one random source decides all of its faults, so that any run can be repeated.
package simnet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
)

const (
	firstEphemeralPort = 32768

	// Overhead is what the Ethernet, IPv4 and UDP headers add to a datagram on a link.
	Overhead = 42
)

// Faults says how badly the network behaves. The zero value delivers everything at once, in order.
type Faults struct {
	Loss, Duplicate float64 // chance for each datagram
	ShortSend       float64 // chance for each datagram that the sender's buffer is full

	Delay   time.Duration // one way
	Reorder float64       // chance that a datagram takes up to Jitter longer
	Jitter  time.Duration
}

// Packet is a datagram on its way.
type Packet struct {
	From, To netip.AddrPort // To is the receiving host's own address, even for multicast
	Data     []byte
}

// Network joins hosts. Its fields may be changed at any time.
type Network struct {
	Faults

	// Drop, if not nil, sees every packet that is sent and says whether to lose it.
	Drop func(Packet) bool
	// Refuse, if not nil, returns the error with which a send to an address fails, or nil.
	Refuse func(to netip.AddrPort) error
	// Translate, if not nil, changes the addresses of what is sent, as a NAT does.
	Translate func(from, to netip.AddrPort) (newFrom, newTo netip.AddrPort)

	clock   clock.Clock
	rand    *rand.Rand
	sockets []*socket
	links   map[route]*linkmodel.Link
	flights agent.Schedule[*flight]
	lastAt  map[route]clock.Mono // of the last packet that was not reordered
	port    uint16
}

// route is one direction between two hosts. The zero value stands for all that have no link.
type route struct{ from, to netip.Addr }

type flight struct {
	alarm agent.Alarm[*flight]
	to    *socket
	udp.Datagram
}

// New returns a network without faults.
func New(c clock.Clock, r *rand.Rand) *Network {
	return &Network{
		clock: c, rand: r, port: firstEphemeralPort,
		links: map[route]*linkmodel.Link{}, lastAt: map[route]clock.Mono{},
	}
}

// Shape puts a link between two hosts, and returns its two directions. All flows between the hosts
// share it, and the network's Faults apply as well.
func (n *Network) Shape(a, b netip.Addr, c linkmodel.Config) (forth, back *linkmodel.Link) {
	forth, back = linkmodel.New(c, n.rand.Uint64()), linkmodel.New(c, n.rand.Uint64())
	n.links[route{a, b}], n.links[route{b, a}] = forth, back
	return forth, back
}

// Host returns the network as the host with that address sees it.
func (n *Network) Host(addr netip.Addr) udp.Network { return host{n, addr} }

// Sockets returns how many sockets are open.
func (n *Network) Sockets() int { return len(n.sockets) }

// Next returns when the next packet arrives.
func (n *Network) Next() clock.Mono { return n.flights.Next() }

// Deliver hands the packets that have arrived to their sockets, and returns how many there were.
func (n *Network) Deliver() (count int) {
	now := n.clock.Now()
	for f, ok := n.flights.Pop(now.Mono); ok; f, ok = n.flights.Pop(now.Mono) {
		s := f.to
		f.Time = now.WallMs * int64(time.Millisecond)
		if s.inbox = append(s.inbox, f.Datagram); len(s.inbox) == 1 && s.poller != nil {
			s.poller.Post(s)
		}
		count++
	}
	return count
}

func (n *Network) happens(chance float64) bool { return chance > 0 && n.rand.Float64() < chance }

func (n *Network) launch(p Packet, to *socket) {
	if n.Drop != nil && n.Drop(p) || n.happens(n.Loss) {
		return
	}
	arrival, way := n.clock.Now().Mono, route{p.From.Addr(), p.To.Addr()}
	if link := n.links[way]; link == nil {
		way = route{}
	} else if at, ok := link.Send(arrival, len(p.Data)+Overhead); ok {
		arrival = at
	} else {
		return
	}
	for again := true; again; again = n.happens(n.Duplicate) {
		// Distinct times keep the order.
		at := max(arrival.Add(n.Delay), n.lastAt[way]+1)
		if n.happens(n.Reorder) {
			at = at.Add(time.Duration(n.rand.Int64N(int64(n.Jitter) + 1)))
		} else {
			n.lastAt[way] = at
		}
		f := &flight{to: to, Datagram: udp.Datagram{Data: bytes.Clone(p.Data), From: p.From}}
		f.alarm.Item = f
		n.flights.NoLaterThan(&f.alarm, at)
	}
}

type host struct {
	network *Network
	addr    netip.Addr
}

type socket struct {
	network *Network
	bound   netip.AddrPort // what was asked for, with its port chosen
	own     netip.AddrPort // the host's address, and that port
	inbox   []udp.Datagram
	poller  *agent.Poller
	handler agent.Handler
	closed  bool
}

func (h host) Open(o udp.Options) (udp.Socket, error) {
	n, port := h.network, o.Bind.Port()
	if port == 0 {
		n.port++
		port = n.port
	}
	s := &socket{network: n, bound: netip.AddrPortFrom(o.Bind.Addr(), port), own: netip.AddrPortFrom(h.addr, port)}
	switch addr := o.Bind.Addr(); {
	case addr.IsMulticast():
	case addr != h.addr && !addr.IsUnspecified():
		return nil, fmt.Errorf("bind %s: not an address of host %s", o.Bind, h.addr)
	case slices.ContainsFunc(n.sockets, func(other *socket) bool { return other.own == s.own }):
		return nil, fmt.Errorf("bind %s: Address already in use", o.Bind)
	}
	n.sockets = append(n.sockets, s)
	return s, nil
}

func (s *socket) LocalAddr() netip.AddrPort { return s.bound }

func (s *socket) hears(to netip.AddrPort) bool {
	if s.bound.Addr().IsMulticast() {
		return s.bound == to
	}
	return s.own == to
}

func (s *socket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	n := s.network
	if n.Refuse != nil {
		if err := n.Refuse(to); err != nil {
			return 0, err
		}
	}
	from := s.own
	if n.Translate != nil {
		from, to = n.Translate(from, to)
	}
	for i, d := range datagrams {
		if n.happens(n.ShortSend) {
			return i, nil
		}
		for _, other := range n.sockets {
			if other.hears(to) {
				n.launch(Packet{From: from, To: other.own, Data: d}, other)
			}
		}
	}
	return len(datagrams), nil
}

func (s *socket) Receive(*udp.Batch) []udp.Datagram {
	datagrams := s.inbox
	s.inbox = nil
	return datagrams
}

func (s *socket) Watch(p *agent.Poller, h agent.Handler) error {
	s.poller, s.handler = p, h
	p.Post(s)
	return nil
}

func (s *socket) OnReady(now clock.Now) int {
	if s.closed {
		return 0
	}
	return s.handler.OnReady(now)
}

func (s *socket) Close() error {
	s.closed, s.poller = true, nil
	s.network.sockets = slices.DeleteFunc(s.network.sockets, func(other *socket) bool { return other == s })
	return nil
}

// Run steps a duty through the given time as its runner would, but moves the clock where that would
// sleep. So the duty gets no cycle that it has not asked for.
func (n *Network) Run(c *clock.Fake, p *agent.Poller, duty agent.Duty, d time.Duration) {
	runner, end := agent.NewRunner(c, p, duty), c.Now().Mono.Add(d)
	for {
		if n.Deliver()+runner.Step() > 0 {
			continue
		}
		now := c.Now()
		next := min(duty.Rest(now), n.Next(), end)
		if now.Mono >= end {
			return
		}
		c.Advance(max(next.Sub(now.Mono), 1))
	}
}

package secure

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/certs"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/trust"
	"github.com/aeron/aeron/internal/wire"
)

var (
	dataGroup    = netip.MustParseAddrPort("239.1.1.1:4000")
	controlGroup = udp.ControlGroup(dataGroup)
)

// rig is some sockets on a network in memory, all stepped by the test.
type rig struct {
	testing.TB
	clock          clock.Fake
	network        *simnet.Network
	poller         *agent.Poller
	ca             certs.Pair
	nodes          []*node
	generationBits uint

	capture []simnet.Packet
	drop    func(simnet.Packet) bool
}

func newRig(tb testing.TB) *rig {
	r := &rig{TB: tb, poller: must(agent.NewPoller())}
	r.network = simnet.New(&r.clock, rand.New(rand.NewPCG(1, 2)))
	r.network.Delay = time.Millisecond
	r.network.Drop = func(p simnet.Packet) bool {
		p.Data = bytes.Clone(p.Data)
		r.capture = append(r.capture, p)
		return r.drop != nil && r.drop(p)
	}
	r.ca = must(certs.NewCA("ca", r.now(), 24*time.Hour))
	tb.Cleanup(func() {
		for _, n := range slices.Clone(r.nodes) {
			n.close()
		}
		r.poller.Close()
	})
	return r
}

func (r *rig) now() time.Time { return time.UnixMilli(r.clock.Now().WallMs) }

func (r *rig) DoWork(now clock.Now) (work int) {
	for _, n := range r.nodes {
		work += n.socket.duty.DoWork(now)
	}
	return work
}

func (r *rig) Rest(now clock.Now) clock.Mono {
	next := clock.Never
	for _, n := range r.nodes {
		next = min(next, n.socket.duty.Rest(now))
	}
	return next
}

func (r *rig) run(d time.Duration) { r.network.Run(&r.clock, r.poller, r, d) }

// during calls step every 50 ms for the given time.
func (r *rig) during(d time.Duration, step func()) {
	for ; d > 0; d -= 50 * time.Millisecond {
		step()
		r.run(50 * time.Millisecond)
	}
}

func hostAddr(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 4000)
}

// node is a driver's secure network with one socket.
type node struct {
	*rig
	addr        netip.AddrPort
	socket      *socket
	counters    *counters.Security
	credentials *trust.Credentials
	reports     []string
	got         []udp.Datagram
}

func (r *rig) credentialsFor(issuer certs.Pair, name string, valid time.Duration) *trust.Credentials {
	config := must(issuer.Issue(name, r.now(), valid)).Config(r.ca)
	config.CurvePreferences = []tls.CurveID{tls.X25519}
	return must(trust.NewSource(trust.Options{Config: config}, r.now)())
}

// node starts the host named "hostI". If bind is given, it is a multicast group.
func (r *rig) node(i int, bind ...netip.AddrPort) *node {
	return r.nodeWith(i, r.credentialsFor(r.ca, fmt.Sprint("host", i), time.Hour), bind...)
}

func (r *rig) nodeWith(i int, c *trust.Credentials, bind ...netip.AddrPort) *node {
	n := &node{rig: r, addr: hostAddr(i), credentials: c, counters: must(counters.NewHeap(32, 0).AllocateSecurity(clock.Now{}))}
	var seed [32]byte
	copy(seed[:], fmt.Sprint(i, len(r.nodes), r.clock.Now().Mono))
	network := must(New(Config{
		Network: r.network.Host(n.addr.Addr()), Credentials: func() (*trust.Credentials, error) { return n.credentials, nil },
		Clock: &r.clock, Rand: rand.NewChaCha8(seed), Counters: n.counters, Inline: true, GenerationBits: r.generationBits,
		Report: func(err error) { n.reports = append(n.reports, err.Error()) },
	}))
	n.socket, _ = must(network.Open(udp.Options{Bind: append(bind, n.addr)[0]})).(*socket)
	if err := n.socket.Watch(r.poller, n); err != nil {
		r.Fatal(err)
	}
	r.nodes = append(r.nodes, n)
	return n
}

// restrict gives n a list of allowed peers, and leaves its certificate as it is.
func (n *node) restrict(names ...string) {
	c := *n.credentials
	c.Allowed, c.Restricted = names, true
	n.credentials = &c
}

func (n *node) OnReady(clock.Now) int {
	datagrams := n.socket.Receive(nil)
	n.got = append(n.got, datagrams...)
	return len(datagrams) + 1
}

func (n *node) close() {
	n.socket.Close()
	n.nodes = slices.DeleteFunc(n.nodes, func(other *node) bool { return other == n })
	if left := n.count(counters.SecureSessions) + int64(n.socket.network.accepted.Load()); left != 0 {
		n.Errorf("%d sessions and handshakes outlive their socket", left)
	}
}

func (n *node) crash() {
	n.socket.network.Abandon()
	n.close()
}

func (n *node) count(id counters.SecurityID) int64 { return n.counters[id].Get() }

func (n *node) send(to netip.AddrPort, texts ...string) {
	n.Helper()
	var datagrams [][]byte
	for _, text := range texts {
		datagrams = append(datagrams, []byte(text))
	}
	if _, err := n.socket.Send(to, datagrams); err != nil {
		n.Fatal(err)
	}
}

func (n *node) fanout(text string, to ...*node) {
	datagrams := [][]byte{[]byte(text)}
	n.socket.Fanout(datagrams)
	for _, other := range to {
		must(n.socket.Send(other.addr, datagrams))
	}
	n.socket.Fanout(nil)
}

// take returns what n has received since the last call, separated by spaces.
func (n *node) take() string {
	var texts []string
	for _, d := range n.got {
		texts = append(texts, string(d.Data))
	}
	n.got = nil
	return strings.Join(texts, " ")
}

// pair returns two nodes that have a session, which the first has started.
func (r *rig) pair() (a, b *node) {
	r.Helper()
	a, b = r.node(1), r.node(2)
	a.send(b.addr, "hello")
	r.run(20 * time.Millisecond)
	expect(r, "the first datagram", b.take(), "hello")
	r.capture = nil
	return a, b
}

// raw returns a socket without encryption, at the address of host i.
func (r *rig) raw(i int) udp.Socket {
	return must(r.network.Host(hostAddr(i).Addr()).Open(udp.Options{Bind: hostAddr(i)}))
}

func sendRaw(s udp.Socket, to netip.AddrPort, datagrams ...[]byte) { must(s.Send(to, datagrams)) }

// captured returns the datagrams of one kind that have been sent.
func (r *rig) captured(kind wire.Kind) (datagrams [][]byte) {
	for _, p := range r.capture {
		if e, ok := wire.ParseEnvelope(p.Data); ok && e.Kind == kind {
			datagrams = append(datagrams, p.Data)
		}
	}
	return datagrams
}

func (r *rig) bytesTo(addr netip.AddrPort) (total int) {
	for _, p := range r.capture {
		if p.To == addr {
			total += len(p.Data)
		}
	}
	return total
}

func expect[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

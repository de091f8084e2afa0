package udp

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

var loopback = netip.MustParseAddrPort("127.0.0.1:0")

// peer is a socket and all that it has heard.
type peer struct {
	Socket
	t      *testing.T
	runner *agent.Runner
	batch  Batch
	heard  []Datagram
}

func open(t *testing.T, n Network, o Options) *peer {
	t.Helper()
	s, err := n.Open(o)
	if err != nil {
		t.Fatal(err)
	}
	poller, err := agent.NewPoller()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close(); poller.Close() })
	p := &peer{Socket: s, t: t, runner: agent.NewRunner(clock.System, poller)}
	if err := s.Watch(poller, p); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *peer) OnReady(clock.Now) int {
	datagrams := p.Receive(&p.batch)
	for _, d := range datagrams {
		d.Data = bytes.Clone(d.Data)
		p.heard = append(p.heard, d)
	}
	return len(datagrams)
}

// pass sends datagrams, and checks that they are the next thing that to hears.
func (p *peer) pass(addr netip.AddrPort, to *peer, datagrams ...[]byte) []Datagram {
	p.t.Helper()
	if n, err := p.Send(addr, datagrams); n != len(datagrams) || err != nil {
		p.t.Fatalf("sent %d of %d: %v", n, len(datagrams), err)
	}
	for deadline := time.Now().Add(time.Minute); len(to.heard) < len(datagrams) && time.Now().Before(deadline); {
		if to.runner.Step() == 0 {
			time.Sleep(100 * time.Microsecond)
		}
	}
	heard := to.heard
	to.heard = nil
	if !slices.EqualFunc(heard, datagrams, func(d Datagram, b []byte) bool { return bytes.Equal(d.Data, b) }) {
		p.t.Fatalf("heard %d datagrams that differ from the %d sent", len(heard), len(datagrams))
	}
	return heard
}

func eachNetwork(t *testing.T, test func(*testing.T, Network)) {
	t.Run("system", func(t *testing.T) { test(t, System) })
	t.Run("portable", func(t *testing.T) { test(t, portable{}) })
}

// runs returns runs of equal datagrams, some of which adjoin in memory.
func runs(r *rand.Rand, longest int) (datagrams [][]byte) {
	space := make([]byte, 48<<10)
	for i := range space {
		space[i] = byte(r.Uint32())
	}
	for {
		size := 1 + r.IntN(longest)
		for range 1 + r.IntN(1<<r.IntN(8)) {
			if size+1 > len(space) || len(datagrams) == 80 {
				return datagrams
			}
			datagrams, space = append(datagrams, space[:size]), space[size+r.IntN(2):]
		}
	}
}

func TestBatchesArriveAsTheyWereCut(t *testing.T) {
	eachNetwork(t, func(t *testing.T, n Network) {
		r := rand.New(rand.NewPCG(1, 1))
		for mode := range 4 {
			from := open(t, n, Options{Bind: loopback, NoOffload: mode&1 != 0})
			to := open(t, n, Options{Bind: loopback, NoOffload: mode&2 != 0, Timestamps: true, ReceiveBuffer: 1 << 20})
			for range 30 {
				before := time.Now().Add(-time.Hour).UnixNano()
				d := from.pass(to.LocalAddr(), to, runs(r, 32<<r.IntN(8))...)[0]
				if d.From != from.LocalAddr() || d.Time < before {
					t.Fatalf("from %v at %d, want %v", d.From, d.Time, from.LocalAddr())
				}
			}
		}
	})
}

func TestTakenPort(t *testing.T) {
	eachNetwork(t, func(t *testing.T, n Network) {
		_, err := n.Open(Options{Bind: open(t, n, Options{Bind: loopback}).LocalAddr()})
		if err == nil || !strings.Contains(err.Error(), "Address already in use") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestInterfaces(t *testing.T) {
	i, err := InterfaceIn(netip.MustParsePrefix("127.0.0.0/8"), true)
	if err != nil || !i.Addr.IsLoopback() {
		t.Fatalf("got %v, %v", i, err)
	}
	if _, err := InterfaceNamed("nonesuch", i.Addr); err == nil || !strings.Contains(err.Error(), "nonesuch") {
		t.Fatalf("got %v", err)
	}
}

func TestIPv6AndGroupsThatShareAPort(t *testing.T) {
	if testenv.Isolate(t) == nil {
		return
	}
	lo, err := InterfaceNamed("lo", loopback.Addr())
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range []Network{System, portable{}} {
		v6 := Options{Bind: netip.MustParseAddrPort("[::1]:0")}
		from, to := open(t, n, v6), open(t, n, v6)
		if d := from.pass(to.LocalAddr(), to, []byte("one"), []byte("two"))[0]; d.From != from.LocalAddr() {
			t.Fatalf("from %v", d.From)
		}

		a, b := netip.MustParseAddrPort("239.1.1.1:4000"), netip.MustParseAddrPort("239.1.1.3:4000")
		member := func(group netip.AddrPort) *peer { return open(t, n, Options{Bind: group, Interface: lo, TTL: 2}) }
		sender, inA, inB := member(ControlGroup(a)), member(a), member(b)
		sender.pass(a, inA, []byte("a1"), []byte("a2"))
		sender.pass(b, inB, []byte("b"))
		inA.pass(ControlGroup(a), sender, []byte("status"))
		sender.pass(a, inA, []byte("a3"))
	}
}

func TestOffloadYieldsToASmallLink(t *testing.T) {
	ns := testenv.Isolate(t)
	if ns == nil {
		return
	}
	if err := ns.IP("link set lo mtu 1500"); err != nil {
		t.Fatal(err)
	}
	from, to := open(t, System, Options{Bind: loopback}), open(t, System, Options{Bind: loopback})
	for _, size := range []int{4096, 1408, 4096, 2048} {
		from.pass(to.LocalAddr(), to, slices.Repeat([][]byte{make([]byte, size)}, 5)...)
	}
}

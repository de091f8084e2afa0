package names

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/uri"
)

func stubLookup(ctx context.Context, host string) ([]netip.Addr, error) {
	switch host {
	case "both":
		return []netip.Addr{netip.IPv6Loopback(), netip.MustParseAddr("::ffff:127.0.0.4")}, nil
	case "six":
		return []netip.Addr{netip.IPv6Loopback()}, nil
	case "slow":
		<-ctx.Done()
	}
	return nil, errors.New("no such host")
}

func start(t *testing.T, clk clock.Clock, cfg settings.Config) *Resolver {
	t.Helper()
	if cfg.LookupHost == nil {
		cfg.LookupHost = stubLookup
	}
	s, err := settings.Resolve(cfg)
	if err != nil {
		t.Fatal(err)
	}
	table := counters.NewHeap(128, 0)
	system, err := table.AllocateSystem()
	if err != nil {
		t.Fatal(err)
	}
	r, err := New(t.Context(), Config{Settings: s, Clock: clk, Counters: table, System: system, Error: func(error) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func lookup(t *testing.T, r *Resolver, host string) string {
	addr, err := r.Lookup(t.Context(), "endpoint", uri.Address{Host: host, Port: 7})
	if err != nil {
		return fmt.Sprintf("%d %v", command.CodeOf(err), err)
	}
	return addr.String()
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out: " + what)
		}
	}
}

func TestLookup(t *testing.T) {
	r := start(t, clock.System, settings.Config{})
	for host, want := range map[string]string{
		"127.0.0.9": "127.0.0.9:7", "::1": "[::1]:7", "both": "127.0.0.4:7", "six": "[::1]:7",
		"nobody": "9 unknown host: Unable to resolve host in endpoint=nobody:7: no such host",
	} {
		if got := lookup(t, r, host); got != want {
			t.Errorf("%s = %s, want %s", host, got, want)
		}
	}
}

func TestSlowLookupIsCounted(t *testing.T) {
	var clk clock.Fake
	r := start(t, &clk, settings.Config{LookupHost: func(ctx context.Context, host string) ([]netip.Addr, error) {
		clk.Advance(6 * time.Second)
		return stubLookup(ctx, host)
	}})
	lookup(t, r, "six")
	lookup(t, r, "127.0.0.1")
	longest, slow := r.cfg.System[counters.NameResolverMaxTime].Get(), r.cfg.System[counters.NameResolverTimeExceeded].Get()
	if longest != int64(6*time.Second) || slow != 1 {
		t.Errorf("longest %d, slow %d", longest, slow)
	}
}

func TestTable(t *testing.T) {
	r := start(t, clock.System, settings.Config{Resolver: "csv_table", ResolverArgs: "six,127.0.0.2,both|other,a,b|"})
	for value, want := range map[int64]string{0: "127.0.0.2:7", 1: "127.0.0.4:7", -1: "9 unknown host", 5: "[::1]:7"} {
		r.table["six"].choice.Set(value)
		if got := lookup(t, r, "six"); !strings.HasPrefix(got, want) {
			t.Errorf("with %d: %s, want %s", value, got, want)
		}
	}
}

func TestGossip(t *testing.T) {
	var clk clock.Fake // so that nobody expires until the test says so
	node := func(name string, seeds ...string) *Resolver {
		const often = 5 * time.Millisecond
		return start(t, &clk, settings.Config{
			ResolverName: name, ResolverInterface: "127.0.0.1:0", ResolverBootstrap: seeds,
			ResolverSelfInterval: often, ResolverNeighborInterval: often, ResolverBootstrapInterval: often,
		})
	}
	a := node("A")
	seed := a.gossip.directory.self.addr
	b, c := node("B", "just:wrong", "slow:1", seed.String()), node("C", seed.String())
	knows := func(r *Resolver, n int64) bool {
		return r.gossip.neighborCount.Get() == n && r.gossip.nameCount.Get() == n
	}
	eventually(t, "all meet", func() bool { return knows(a, 2) && knows(b, 2) && knows(c, 2) && b.gossip.seeds[2].known.Get() == 1 })
	for _, host := range []string{"A", "B", "C"} {
		if got := lookup(t, b, host); got != "127.0.0.1:7" {
			t.Errorf("%s = %s", host, got)
		}
	}

	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(seed))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	eventually(t, "a bad frame is counted", func() bool {
		_, _ = conn.Write([]byte("not a frame"))
		return a.cfg.System[counters.InvalidPackets].Get() > 0
	})

	c.Close()
	eventually(t, "C is forgotten", func() bool {
		clk.Advance(time.Second)
		return strings.Contains(lookup(t, a, "C"), "unknown host")
	})
}

func TestDirectory(t *testing.T) {
	var clk clock.Fake
	d := newDirectory("me", netip.MustParseAddrPort("0.0.0.0:1"), 10*time.Second)
	from := netip.MustParseAddr("10.0.0.2")
	learn := func(name, addr string, age time.Duration, self bool) bool {
		return d.learn(clk.Now().Mono, entry{name, netip.MustParseAddrPort(addr), age, self}, from)
	}
	learn("me", "10.0.0.1:1", 0, false)
	learn("stale", "10.0.0.3:1", 10*time.Second, false)
	learn("peer", "0.0.0.0:2", 0, true)
	learn("peer", "10.0.0.9:2", time.Second, false)
	if addr, _ := d.lookup("peer"); addr != from || len(d.names) != 1 {
		t.Fatalf("names = %v", d.names)
	}
	clk.Advance(9 * time.Second)
	learn("peer", "10.0.0.2:2", 0, false)
	clk.Advance(time.Second)
	if d.expire(clk.Now().Mono); len(d.names) != 1 || len(d.neighbors) != 0 {
		t.Fatalf("hearsay should keep the name but not the neighbour: %v, %v", d.names, d.neighbors)
	}
	for i := range 2 * maxKnown {
		if ok := learn(fmt.Sprint(i), "10.0.0.2:2", 0, false); ok != (i < maxKnown-1) {
			t.Fatalf("name %d: accepted = %v", i, ok)
		}
	}
}

func TestFrameLayout(t *testing.T) {
	e := entry{"abc", netip.MustParseAddrPort("1.2.3.4:258"), 5 * time.Millisecond, true}
	want := "\x20\x00\x00\x00\x00\x00\x07\x00" + "\x01\x80\x02\x01\x05\x00\x00\x00\x01\x02\x03\x04\x03\x00abc\x00\x00\x00\x00\x00\x00\x00"
	frames := encode([]entry{e, e, e}, 56)
	if len(frames) != 2 || len(frames[0]) != 56 || string(frames[1]) != want {
		t.Errorf("frames = %q", frames)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode([]entry{{"a", netip.MustParseAddrPort("1.2.3.4:5"), 0, true}, {"bb", netip.MustParseAddrPort("[::1]:5"), time.Second, false}}, 1408)[0])
	f.Fuzz(func(t *testing.T, b []byte) {
		if entries, ok := decode(b); ok && len(entries) > 0 {
			if again, _ := decode(encode(entries, 2*len(b))[0]); !reflect.DeepEqual(again, entries) {
				t.Errorf("%v became %v", entries, again)
			}
		}
	})
}

package names

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/uri"
)

var errGossipFull = fmt.Errorf("gossip has more than %d drivers; the rest are ignored", maxKnown)

type lookupFunc func(ctx context.Context, key string, a uri.Address) (netip.AddrPort, error)

// gossip keeps a directory current by exchanging frames with other drivers.
type gossip struct {
	cfg     Config
	resolve lookupFunc
	conn    conn
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu                       sync.Mutex
	directory                *directory
	seeds                    []seed
	neighborCount, nameCount counters.Counter
}

// seed is a bootstrap neighbour.
type seed struct {
	text  string
	addr  netip.AddrPort // invalid until it has been resolved
	known counters.Counter
}

func (s *seed) label() string {
	label := "Bootstrap neighbor: name=" + s.text + " resolved="
	if s.addr.IsValid() {
		label += s.addr.String()
	}
	return label
}

func startGossip(ctx context.Context, cfg Config, resolve lookupFunc) (*gossip, error) {
	s := cfg.Settings
	if len(s.ResolverName) > maxNameLength {
		return nil, fmt.Errorf("aeron.driver.resolver.name is longer than %d bytes", maxNameLength)
	}
	g := &gossip{cfg: cfg, resolve: resolve}
	if err := g.bind(ctx); err != nil {
		return nil, fmt.Errorf("aeron.driver.resolver.interface is %q: %w", s.ResolverInterface, err)
	}
	if err := g.allocateCounters(); err != nil {
		return nil, errors.Join(err, g.conn.Close())
	}
	ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.conn.Start(g.receive)
	g.every(ctx, s.ResolverSelfInterval, g.announce)
	g.every(ctx, s.ResolverNeighborInterval, g.passOn)
	for i := range g.seeds {
		g.every(ctx, s.ResolverBootstrapInterval, func() { g.findSeed(ctx, &g.seeds[i]) })
	}
	return g, nil
}

func (g *gossip) bind(ctx context.Context) error {
	s := g.cfg.Settings
	a, err := uri.ParseAddress(s.ResolverInterface)
	if err != nil {
		return err
	}
	local, err := g.resolve(ctx, "interface", a)
	if err != nil {
		return err
	}
	if g.cfg.Secure != nil {
		g.conn, err = g.cfg.Secure.Listen(local)
	} else {
		g.conn, err = listenPlain(local)
	}
	if err == nil {
		g.directory = newDirectory(s.ResolverName, g.conn.LocalAddr(), s.ResolverNeighborTimeout)
	}
	return err
}

func (g *gossip) allocateCounters() (err error) {
	self := g.directory.self
	if g.neighborCount, err = g.cfg.allocate(counters.TypeResolverNeighbors, nil, "Resolver neighbors: bound "+self.addr.String()); err != nil {
		return err
	}
	if g.nameCount, err = g.cfg.allocate(counters.TypeResolverCache, nil, "Resolver cache entries: name="+self.name); err != nil {
		return err
	}
	for i, text := range g.cfg.Settings.ResolverBootstrap {
		s := seed{text: text}
		if s.known, err = g.cfg.allocate(counters.TypeBootstrapNeighbor, le.AppendUint32(nil, uint32(i)), s.label()); err != nil {
			return err
		}
		g.seeds = append(g.seeds, s)
	}
	return nil
}

func (g *gossip) stop() {
	g.cancel()
	_ = g.conn.Close() // nothing is left to send
	g.running.Wait()
}

// every runs work now and then once a period, on a goroutine of its own.
func (g *gossip) every(ctx context.Context, period time.Duration, work func()) {
	g.running.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for ctx.Err() == nil {
			work()
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
}

// update runs change on a directory that holds nothing stale, and then brings the counters up to date.
func (g *gossip) update(change func(d *directory)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := g.directory
	d.expire(g.cfg.Clock.Now().Mono)
	change(d)
	g.neighborCount.Set(int64(len(d.neighbors)))
	g.nameCount.Set(int64(len(d.names)))
	for _, s := range g.seeds {
		known := int64(0)
		if _, ok := d.neighbors[s.addr]; ok {
			known = 1
		}
		s.known.Set(known)
	}
}

func (g *gossip) lookup(name string) (addr netip.Addr, ok bool) {
	g.update(func(d *directory) { addr, ok = d.lookup(name) })
	return addr, ok
}

func (g *gossip) receive(data []byte, from netip.AddrPort) {
	entries, ok := decode(data)
	if !ok {
		g.cfg.System[counters.InvalidPackets].Add(1)
		return
	}
	g.update(func(d *directory) {
		now := g.cfg.Clock.Now().Mono
		for _, e := range entries {
			ok = d.learn(now, e, from.Addr().Unmap()) && ok
		}
	})
	if !ok {
		g.cfg.Error(errGossipFull)
	}
}

// announce tells the neighbours, and the seeds that are not yet among them, about this driver.
func (g *gossip) announce() {
	var to []netip.AddrPort
	g.update(func(d *directory) {
		to = slices.Collect(maps.Keys(d.neighbors))
		for _, s := range g.seeds {
			if _, ok := d.neighbors[s.addr]; !ok && s.addr.IsValid() {
				to = append(to, s.addr)
			}
		}
	})
	g.send([]entry{g.directory.self}, to...)
}

// passOn tells the neighbours about each other.
func (g *gossip) passOn() {
	var to []netip.AddrPort
	var entries []entry
	g.update(func(d *directory) {
		to, entries = slices.Collect(maps.Keys(d.neighbors)), d.hearsay(g.cfg.Clock.Now().Mono)
	})
	g.send(entries, to...)
}

// findSeed resolves a seed that is not a neighbour, and greets it.
func (g *gossip) findSeed(ctx context.Context, s *seed) {
	if s.known.Get() != 0 {
		return
	}
	// The others may still do, so one bad seed does not stop the driver.
	a, err := uri.ParseAddress(s.text)
	if err != nil {
		g.cfg.Error(fmt.Errorf("unknown host: a bootstrap neighbor is %q, but %w", s.text, err))
		return
	}
	addr, err := g.resolve(ctx, "bootstrap-neighbor", a)
	if err != nil {
		if ctx.Err() == nil {
			g.cfg.Error(err)
		}
		return
	}
	g.update(func(*directory) {
		s.addr = addr
		g.cfg.Counters.SetLabel(s.known.ID(), s.label())
	})
	g.send([]entry{g.directory.self}, addr)
}

func (g *gossip) send(entries []entry, to ...netip.AddrPort) {
	for _, frame := range encode(entries, g.cfg.Settings.MTU) {
		for _, addr := range to {
			g.conn.Send(frame, addr, func(err error) {
				g.cfg.Error(fmt.Errorf("gossip: Failed to send resolution frames to neighbor %s: %w", addr, err))
			})
		}
	}
}

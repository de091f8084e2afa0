// Package names turns the host names of channels into addresses: through the
// system, through a table that tests can switch, or from what other drivers
// have said about themselves by gossip.
package names

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron/driver/internal/network/secure"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/uri"
)

// Config is what a Resolver needs from its driver.
type Config struct {
	Settings *settings.Resolved
	Clock    clock.Clock
	Counters *counters.Allocator // only New allocates from it
	System   *counters.System
	Error    func(error)     // records a fault of gossip; it is called from any goroutine
	Secure   *secure.Network // carries gossip, unless it is nil
}

// Resolver looks names up. Any goroutine may use it, and one slow lookup does
// not hold up another.
type Resolver struct {
	cfg    Config
	table  table
	gossip *gossip // nil unless it is on

	timing sync.Mutex // makes one writer of the counter of the longest lookup
}

// New returns the resolver that the settings choose. For gossip it binds a
// socket and starts goroutines, which Close ends.
func New(ctx context.Context, cfg Config) (*Resolver, error) {
	r := &Resolver{cfg: cfg}
	var err error
	switch cfg.Settings.Resolver {
	case "csv_table":
		r.table, err = newTable(cfg)
	case "driver":
		r.gossip, err = startGossip(ctx, cfg, r.lookupWithoutGossip)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Close stops gossip. After it, and once every Lookup has returned, the
// resolver touches no counter.
func (r *Resolver) Close() {
	if r.gossip != nil {
		r.gossip.stop()
	}
}

// Lookup resolves the address that a URI gives under key. It may block for as
// long as the system's resolver does, unless the host is an IP address.
func (r *Resolver) Lookup(ctx context.Context, key string, a uri.Address) (netip.AddrPort, error) {
	start := r.cfg.Clock.Now().Mono
	defer func() { r.record(r.cfg.Clock.Now().Mono.Sub(start)) }()
	if r.gossip != nil {
		if addr, ok := r.gossip.lookup(a.Host); ok {
			return netip.AddrPortFrom(addr, a.Port), nil
		}
	}
	return r.lookupWithoutGossip(ctx, key, a)
}

func (r *Resolver) lookupWithoutGossip(ctx context.Context, key string, a uri.Address) (netip.AddrPort, error) {
	var addr netip.Addr
	host, err := r.table.redirect(a.Host)
	if err == nil {
		addr, err = r.lookupHost(ctx, host)
	}
	if err != nil {
		return netip.AddrPort{}, command.Errorf(command.CodeUnknownHost, "unknown host: Unable to resolve host in %s=%s: %w", key, a, err)
	}
	return netip.AddrPortFrom(addr, a.Port), nil
}

// lookupHost prefers IPv4, as upstream does: both ends must pick the same family.
func (r *Resolver) lookupHost(ctx context.Context, host string) (netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap(), nil
	}
	lookup := r.cfg.Settings.LookupHost
	if lookup == nil {
		lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	addrs, err := lookup(ctx, host)
	if err != nil {
		return netip.Addr{}, err
	}
	if len(addrs) == 0 {
		return netip.Addr{}, errors.New("the name has no address")
	}
	first4 := slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() })
	return addrs[max(first4, 0)].Unmap(), nil
}

func (r *Resolver) record(took time.Duration) {
	r.timing.Lock()
	defer r.timing.Unlock()
	r.cfg.System[counters.NameResolverMaxTime].ProposeMax(int64(took))
	if took > r.cfg.Settings.ResolverThreshold {
		r.cfg.System[counters.NameResolverTimeExceeded].Add(1)
	}
}

func (cfg *Config) allocate(typeID int32, key []byte, label string) (counters.Counter, error) {
	return cfg.Counters.Allocate(cfg.Clock.Now(), counters.Spec{TypeID: typeID, Key: key, Label: label})
}

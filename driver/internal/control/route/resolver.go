package route

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/uri"
)

// Resolver runs lookups for the conductor.
type Resolver struct {
	Env    *core.Env
	Lookup Lookup
}

// Order is a task's request for a route. The zero value is ready to use.
type Order struct {
	future task.Future[*Route]
}

// Await returns the route of c, or [task.ErrWait].
func (o *Order) Await(t *task.Task, r *Resolver, c *params.Channel) (*Route, error) {
	workers := r.Env.Workers
	return o.future.Await(t, workers.Names, func() (*Route, error) { return resolve(workers.Context(), r.Lookup, c) })
}

// Refresher looks one name up again whenever its peer has fallen silent. The
// zero value is ready to use.
type Refresher struct {
	busy bool
}

// Refresh passes the address that a now has to done, or an invalid one after a
// failure, which is logged. It does nothing for an IP address, or while its
// last lookup is still running.
func (f *Refresher) Refresh(r *Resolver, key string, a uri.Address, done func(netip.AddrPort)) {
	if _, err := netip.ParseAddr(a.Host); f.busy || a.IsZero() || err == nil {
		return
	}
	f.busy = true
	var (
		addr netip.AddrPort
		err  error
	)
	workers := r.Env.Workers
	workers.Names.Go(func() { addr, err = r.Lookup(workers.Context(), key, a) }, func() {
		if f.busy = false; err != nil {
			r.Env.Errors.Report(err)
		}
		done(addr)
	})
}

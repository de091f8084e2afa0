package channels

import (
	"context"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/uri"
)

// Lookup resolves the address that a URI gives under key. It may block, and is
// called on a worker.
type Lookup func(ctx context.Context, key string, a uri.Address) (netip.AddrPort, error)

// pendingRoute is a task's request for a route. The zero value is ready to use.
type pendingRoute = task.Future[*route]

// awaitRoute returns the route of c, or [task.ErrWait].
func (r *Registry) awaitRoute(t *task.Task, pending *pendingRoute, c *params.Channel) (*route, error) {
	workers := r.cfg.Workers
	return pending.Await(t, workers.Names, func() (*route, error) { return resolve(workers.Context(), r.cfg.Lookup, c) })
}

// isName reports whether a has a host that is no IP address.
func isName(a uri.Address) bool {
	_, err := netip.ParseAddr(a.Host)
	return !a.IsZero() && err != nil
}

// nameRefresher looks one name up again whenever its peer has fallen silent. The
// zero value is ready to use.
type nameRefresher struct {
	busy bool
}

// refresh passes the address that a now has to done, or an invalid one after a
// failure, which is logged. It does nothing for an IP address, or while its
// last lookup is still running.
func (f *nameRefresher) refresh(r *Registry, key string, a uri.Address, done func(netip.AddrPort)) {
	if f.busy || !isName(a) {
		return
	}
	f.busy = true
	var (
		addr netip.AddrPort
		err  error
	)
	workers := r.cfg.Workers
	workers.Names.Go(func() { addr, err = r.cfg.Lookup(workers.Context(), key, a) }, func() {
		if f.busy = false; err != nil {
			r.cfg.Report(err)
		}
		done(addr)
	})
}

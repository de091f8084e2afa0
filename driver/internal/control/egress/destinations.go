package egress

import (
	"fmt"
	"slices"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/command"
)

// destination is one receiver of a manual endpoint.
type destination struct {
	id    int64 // registration id
	route *route.Route
	name  route.Refresher
}

// Destinations is the list of a manual endpoint, which all its publications share.
type Destinations struct{ e *endpoint }

// Destinations returns the list that a publication sends to.
func (r *Registry) Destinations(shared *pubs.Publication) (Destinations, error) {
	p, ok := shared.Carrier.(*publication)
	if !ok || p.endpoint.mode != sender.Manual {
		return Destinations{}, fmt.Errorf("destinations need a UDP channel with control-mode=manual: channel=%s", shared.Params.Text)
	}
	return Destinations{p.endpoint}, nil
}

// Add is the step that adds a destination under a registration id.
func (l Destinations) Add(t *task.Task, lookup *route.Order, id int64, c *params.Channel) error {
	e := l.e
	way, err := lookup.Await(t, e.registry.Resolver, c)
	if err != nil && command.CodeOf(err) == command.CodeUnknownHost {
		// A member of a cluster may have no address until it starts. Silence has its name looked up again.
		e.registry.Env.Errors.Report(fmt.Errorf("WARN: %w", err))
		way = &route.Route{Params: c}
	} else if err != nil {
		return err
	} else if own := e.socket.LocalAddr().Addr(); own.Is4() != way.Endpoint.Addr().Is4() {
		return fmt.Errorf("a socket bound to %s cannot send to %s; give the publication a control address of that family: channel=%s",
			own, way.Endpoint, c.Text)
	}
	e.destinations = append(e.destinations, &destination{id: id, route: way})
	e.registry.Send(sender.AddDestination{Endpoint: e.ID, ID: id, Addr: way.Endpoint})
	return nil
}

// Remove is the step that removes the destination with c's endpoint, if there is one.
func (l Destinations) Remove(t *task.Task, lookup *route.Order, c *params.Channel) error {
	// A name that no longer resolves must still be removable.
	d := l.e.destination(func(d *destination) bool { return d.route.Params.Endpoint == c.Endpoint })
	if d == nil {
		way, err := lookup.Await(t, l.e.registry.Resolver, c)
		if err != nil {
			return err
		}
		d = l.e.destination(func(d *destination) bool { return d.route.Endpoint == way.Endpoint })
	}
	if d != nil {
		l.RemoveByID(d.id)
	}
	return nil
}

// RemoveByID removes the destination with a registration id, if there is one.
func (l Destinations) RemoveByID(id int64) {
	e := l.e
	e.destinations = slices.DeleteFunc(e.destinations, func(d *destination) bool { return d.id == id })
	e.registry.Send(sender.RemoveDestination{Endpoint: e.ID, ID: id})
}

func (e *endpoint) destination(match func(*destination) bool) *destination {
	if i := slices.IndexFunc(e.destinations, match); i >= 0 {
		return e.destinations[i]
	}
	return nil
}

package channels

import (
	"fmt"
	"slices"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/network/secure"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/command"
)

// destination is one receiver of a manual send endpoint. All the endpoint's
// publications send to it.
type destination struct {
	id    int64 // registration id
	route *route
	name  nameRefresher
}

// PublicationStep is a task step that changes the destinations of a publication.
type PublicationStep = func(*task.Task, *streams.Publication) error

// onManualSender returns a step that applies change to a publication's endpoint,
// which must have control-mode=manual.
func (r *Registry) onManualSender(change func(*task.Task, *sendEndpoint) error) PublicationStep {
	return func(t *task.Task, p *streams.Publication) error {
		switch e := r.sendEndpoints.byScope[p.Scope()]; {
		case e == nil && !p.Params.IPC:
			return nil // the publication has ended, and its endpoint has closed
		case e == nil || e.mode != sender.Manual:
			return fmt.Errorf("destinations need a UDP channel with control-mode=manual: channel=%s", p.Params.Text)
		default:
			return change(t, e)
		}
	}
}

// AddSendDestination returns the step that adds a destination under a registration id.
func (r *Registry) AddSendDestination(id int64, c *params.Channel) PublicationStep {
	var lookup pendingRoute
	return r.onManualSender(func(t *task.Task, e *sendEndpoint) error {
		if err := e.checkDestination("publication", c); err != nil {
			return err
		}
		way, err := r.awaitRoute(t, &lookup, c)
		if err != nil && command.CodeOf(err) == command.CodeUnknownHost {
			// A member of a cluster may have no address until it starts. Its name is
			// looked up again for as long as it is silent.
			r.cfg.Report(fmt.Errorf("WARN: %w", err))
			way = &route{params: c}
		} else if err != nil {
			return err
		} else if way.multicast() && e.route.params.Secure {
			return fmt.Errorf("%w: channel=%s", secure.ErrGroupDestination, c.Text)
		} else if own := e.socket.LocalAddr().Addr(); !e.socket.bothFamilies && own.Is4() != way.endpoint.Addr().Is4() {
			return fmt.Errorf("a socket bound to %s cannot send to %s; give the publication a control address of that family: channel=%s",
				own, way.endpoint, c.Text)
		}
		e.destinations = append(e.destinations, &destination{id: id, route: way})
		r.cfg.ToSender(sender.AddDestination{Endpoint: e.id, ID: id, Addr: way.endpoint})
		return nil
	})
}

// RemoveSendDestination returns the step that removes the destination with c's
// endpoint, if there is one.
func (r *Registry) RemoveSendDestination(c *params.Channel) PublicationStep {
	var lookup pendingRoute
	return r.onManualSender(func(t *task.Task, e *sendEndpoint) error {
		// The text is compared first, so that a name that no longer resolves can be removed.
		d := e.findDestination(func(d *destination) bool { return d.route.params.Endpoint == c.Endpoint })
		if d == nil {
			way, err := r.awaitRoute(t, &lookup, c)
			if err != nil {
				return err
			}
			d = e.findDestination(func(d *destination) bool { return d.route.endpoint == way.endpoint })
		}
		if d != nil {
			e.removeDestination(d.id)
		}
		return nil
	})
}

// RemoveSendDestinationByID returns the step that removes the destination with a
// registration id, if there is one.
func (r *Registry) RemoveSendDestinationByID(id int64) PublicationStep {
	return r.onManualSender(func(_ *task.Task, e *sendEndpoint) error {
		e.removeDestination(id)
		return nil
	})
}

func (e *sendEndpoint) removeDestination(id int64) {
	e.destinations = slices.DeleteFunc(e.destinations, func(d *destination) bool { return d.id == id })
	e.registry.cfg.ToSender(sender.RemoveDestination{Endpoint: e.id, ID: id})
}

func (e *sendEndpoint) findDestination(match func(*destination) bool) *destination {
	if i := slices.IndexFunc(e.destinations, match); i >= 0 {
		return e.destinations[i]
	}
	return nil
}

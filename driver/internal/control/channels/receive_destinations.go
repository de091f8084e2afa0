package channels

import (
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/internal/command"
)

// SubscriptionStep is a task step that changes the destinations of a subscription.
type SubscriptionStep = func(*task.Task, *streams.Subscription) error

// manualReceiver returns a subscription's endpoint, which must have control-mode=manual.
func (r *Registry) manualReceiver(sub *streams.Subscription) (*receiveEndpoint, error) {
	if e := r.subscribed[sub]; e != nil && e.params.Mode == params.ModeManual {
		return e, nil
	}
	return nil, command.Errorf(command.CodeInvalidChannel,
		"channel does not allow manual control: destinations need a UDP channel with control-mode=manual: channel=%s", sub.Params.Text)
}

// AddReceiveDestination returns the step that adds a destination. A UDP destination
// opens a socket; an IPC or spy destination attaches to local streams.
func (r *Registry) AddReceiveDestination(a *params.Subscription) SubscriptionStep {
	var (
		lookup  pendingRoute
		pending pendingSocket
	)
	return func(t *task.Task, sub *streams.Subscription) error {
		e, err := r.manualReceiver(sub)
		if err != nil {
			return err
		}
		if a.IPC || a.Spy {
			scopes, err := r.awaitLocalScopes(t, &lookup, &a.Channel)
			if err == nil {
				sub.AddDestination(a, scopes...)
			}
			return err
		}
		if err := e.checkDestination("subscription", &a.Channel); err != nil {
			return err
		}
		way, err := r.awaitRoute(t, &lookup, &a.Channel)
		if err != nil {
			return err
		}
		socket, err := r.awaitReceiveSocket(t, &pending, e.params, way)
		if err != nil {
			return err
		}
		if err := socket.publish(false, sub.ID, e.status.ID()); err != nil {
			return err
		}
		e.addTransport(way, socket)
		return nil
	}
}

// RemoveReceiveDestination returns the step that removes the destination with a's
// addresses, if there is one.
func (r *Registry) RemoveReceiveDestination(a *params.Subscription) SubscriptionStep {
	var lookup pendingRoute
	return func(t *task.Task, sub *streams.Subscription) error {
		e, err := r.manualReceiver(sub)
		if err != nil {
			return err
		}
		if a.IPC || a.Spy {
			sub.RemoveDestination(a.Text)
			return nil
		}
		// The text is compared first, so that a name that no longer resolves can be removed.
		found := e.findTransport(func(t *transport) bool { return t.route.spelledAs(&a.Channel) })
		if found == nil {
			way, err := r.awaitRoute(t, &lookup, &a.Channel)
			if err != nil {
				return err
			}
			found = e.findTransport(func(t *transport) bool { return t.route.sameAddresses(way) || t.socket.LocalAddr() == way.endpoint })
		}
		if found != nil {
			found.markClosing()
			r.cfg.ToReceiver(receiver.RemoveTransport{Endpoint: e.id, ID: found.id})
		}
		return nil
	}
}

package channels

import (
	"cmp"
	"strconv"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
)

// AddSubscription returns the task step that opens sub, on any kind of channel.
func (r *Registry) AddSubscription(sub *streams.Subscription) func(*task.Task) error {
	var (
		lookup pendingRoute
		socket pendingSocket
	)
	return func(t *task.Task) error {
		if a := sub.Params; a.IPC || a.Spy {
			scopes, err := r.awaitLocalScopes(t, &lookup, &a.Channel)
			if err == nil {
				r.cfg.Streams.OpenLocal(sub, scopes...)
			}
			return err
		}
		way, err := r.awaitRoute(t, &lookup, &sub.Params.Channel)
		if err != nil {
			return err
		}
		e, err := r.receiveEndpoints.find(way)
		if err == nil && e != nil {
			err = e.checkShareable(sub)
		} else if err == nil {
			e, err = r.openReceiveEndpoint(t, &socket, sub, way)
		}
		if err == nil {
			e.addSubscription(sub)
		}
		return err
	}
}

// awaitLocalScopes returns the scopes in which an IPC or spy channel finds its
// streams, or [task.ErrWait].
func (r *Registry) awaitLocalScopes(t *task.Task, lookup *pendingRoute, c *params.Channel) ([]string, error) {
	if c.IPC {
		return []string{streams.IPCScope}, nil
	}
	way, err := r.awaitRoute(t, lookup, c)
	if err != nil {
		return nil, err
	}
	return way.spyScopes(), nil
}

func (e *receiveEndpoint) addSubscription(sub *streams.Subscription) {
	r := e.registry
	e.users++
	e.subscriptions.Add(sub.Filter(), sub)
	r.subscribed[sub] = e
	sub.Client.Own(sub.ID, func(clients.Ending) { e.removeSubscription(sub) })
	if !sub.AwaitsResponse() {
		e.subscribe(sub.Filter())
	}
	r.cfg.Streams.Open(sub, e.status.ID(), e.scope)
}

func (e *receiveEndpoint) removeSubscription(sub *streams.Subscription) {
	e.unsubscribe(sub.Close())
	delete(e.registry.subscribed, sub)
	e.subscriptions.Remove(sub.Filter(), sub)
	e.release()
}

// checkShareable compares a new subscription with the endpoint, and with the other
// subscriptions that have the same filter. Those share images, so their options must agree.
func (e *receiveEndpoint) checkShareable(sub *streams.Subscription) error {
	const user = "subscription"
	a, own := sub.Params, e.route.params
	switch {
	case a.MediaStamp != own.MediaStamp:
		return conflict(user, "media-rcv-ts-offset", own, &a.Channel)
	case a.ReceiveStamp != own.ReceiveStamp:
		return conflict(user, "channel-rcv-ts-offset", own, &a.Channel)
	}
	if peers := e.subscriptions.Of(sub.Filter()); len(peers) > 0 {
		b := peers[0].Params
		for _, option := range []struct {
			name                string
			requested, existing bool
		}{
			{"reliable", a.Reliable, b.Reliable},
			{"rejoin", a.Rejoin, b.Rejoin},
			{"isResponse", a.Mode == params.ModeResponse, b.Mode == params.ModeResponse},
		} {
			if option.requested != option.existing {
				return conflict(user, option.name+"="+strconv.FormatBool(option.requested), &b.Channel, &a.Channel)
			}
		}
	}
	return cmp.Or(e.checkSecurity(user, &a.Channel), e.checkBuffers(user, &a.Channel), a.CheckReceiveBuffer(own.RcvBuf))
}

func (e *receiveEndpoint) interest(f streams.Filter) receiver.Interest {
	return receiver.Interest{Endpoint: e.id, StreamID: f.StreamID, SessionID: f.SessionID, OneSession: f.OneSession}
}

// subscribe has the receiver accept the sessions that f selects.
func (e *receiveEndpoint) subscribe(f streams.Filter) {
	e.registry.cfg.ToReceiver(receiver.Subscribe(e.interest(f)))
}

func (e *receiveEndpoint) unsubscribe(filters []streams.Filter) {
	for _, f := range filters {
		e.registry.cfg.ToReceiver(receiver.Unsubscribe(e.interest(f)))
	}
}

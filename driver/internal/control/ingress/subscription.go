package ingress

import (
	"cmp"
	"strconv"

	"github.com/aeron/aeron/driver/internal/control/endpoints"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
)

// subscription is the network side of a [subs.Subscription].
type subscription struct {
	*subs.Subscription
	endpoint *endpoint
}

// filter is the sessions that a subscription asks for. Subscriptions of one
// endpoint with the same filter share images, and so must agree on their options.
type filter struct {
	streamID, sessionID int32
	oneSession          bool
}

func filterOf(s *subs.Subscription) filter {
	return filter{s.StreamID, s.Params.SessionID, s.Params.HasSessionID}
}

// AddSubscription returns the step that opens sub.
func (r *Registry) AddSubscription(sub *subs.Subscription) func(*task.Task) error {
	var (
		lookup route.Order
		socket sockets.Order
	)
	return func(t *task.Task) error {
		way, err := lookup.Await(t, r.Resolver, &sub.Params.Channel)
		if err != nil {
			return err
		}
		e, err := r.endpoints.Find(way)
		if err == nil && e != nil {
			err = e.admits(sub)
		} else if err == nil {
			e, err = r.open(t, &socket, sub, way)
		}
		if err != nil {
			return err
		}
		e.users++
		e.subscriptions.Add(filterOf(sub), sub)
		sub.Transport = &subscription{sub, e}
		sub.Open(r.Index, e.Status.ID(), e.Scope)
		return nil
	}
}

func (e *endpoint) admits(sub *subs.Subscription) error {
	const user = "subscription"
	a, own := sub.Params, e.Route.Params
	switch {
	case a.MediaStamp != own.MediaStamp:
		return e.Clash(user, "media-rcv-ts-offset", &a.Channel)
	case a.ReceiveStamp != own.ReceiveStamp:
		return e.Clash(user, "channel-rcv-ts-offset", &a.Channel)
	}
	if peers := e.subscriptions.Of(filterOf(sub)); len(peers) > 0 {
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
				return endpoints.Clash(user, option.name+"="+strconv.FormatBool(option.requested), &b.Channel, &a.Channel)
			}
		}
	}
	return cmp.Or(e.CheckBuffers(user, &a.Channel), a.CheckReceiveBuffer(own.RcvBuf))
}

func (s *subscription) interest(t subs.Topic) receiver.Interest {
	return receiver.Interest{Endpoint: s.endpoint.ID, StreamID: t.StreamID, SessionID: t.SessionID, OneSession: t.OneSession}
}

// Want implements [subs.Transport].
func (s *subscription) Want(t subs.Topic) {
	s.endpoint.registry.Send(receiver.Subscribe(s.interest(t)))
}

// Unwant implements [subs.Transport].
func (s *subscription) Unwant(t subs.Topic) {
	s.endpoint.registry.Send(receiver.Unsubscribe(s.interest(t)))
}

// Close implements [subs.Transport].
func (s *subscription) Close() {
	s.endpoint.subscriptions.Remove(filterOf(s.Subscription), s.Subscription)
	s.endpoint.release()
}

package streams

import (
	"slices"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/command"
)

// noStatusCounter is the channel status counter id of a channel without a socket.
const noStatusCounter = -1

// Subscription is one client's subscription.
type Subscription struct {
	ID       int64
	StreamID int32
	Client   *clients.Client
	Params   *params.Subscription

	registry    *Registry
	scope       string
	subscribers []*subscriber
	listing     listing
}

// subscriber is one way in which a subscription matches streams: by its own
// channel, by an IPC or spy destination, or by a session that responds to it.
type subscriber struct {
	subscription *Subscription
	params       *params.Subscription // of the subscription or the destination
	destination  bool
	topics       []topic
	readers      orderedset.Set[*reader] // one for each stream that it is attached to
}

// OpenLocal opens an IPC subscription or a spy, which its client then owns.
func (r *Registry) OpenLocal(s *Subscription, scopes ...string) {
	s.Client.Own(s.ID, func(clients.Ending) { s.Close() })
	r.Open(s, noStatusCounter, scopes...)
}

// Open registers a subscription, answers its client, and attaches it to the
// streams that it matches. The caller arranges for Close to be called.
func (r *Registry) Open(s *Subscription, statusID int32, scopes ...string) {
	s.registry, s.scope = r, scopes[0]
	r.subscriptions[s.ID] = s
	r.unmatched.waiting.Add(s)
	s.Client.Send(command.Event{Type: command.OnSubscriptionReady, CorrelationID: s.ID, StatusCounterID: statusID})
	if !s.AwaitsResponse() {
		s.add(&subscriber{params: s.Params}, s.Filter(), scopes...)
	}
}

// Close detaches the subscription from every stream. It returns the filters that
// were in force on the subscription's own channel.
func (s *Subscription) Close() []Filter {
	delete(s.registry.subscriptions, s.ID)
	s.unlist()
	return s.remove(false, func(*subscriber) bool { return true })
}

// Filter returns the sessions that the subscription's channel asks for.
func (s *Subscription) Filter() Filter {
	return Filter{s.StreamID, s.Params.SessionID, s.Params.HasSessionID}
}

// AwaitsResponse reports whether the subscription takes only the sessions that
// respond to its request.
func (s *Subscription) AwaitsResponse() bool {
	return s.Params.Mode == params.ModeResponse && !s.Params.Spy && !s.Params.HasSessionID
}

// NeedsResponse reports whether AddResponse would add the session.
func (s *Subscription) NeedsResponse(sessionID int32) bool {
	return s.AwaitsResponse() && !slices.ContainsFunc(s.subscribers, func(sub *subscriber) bool {
		return sub.topics[0] == topic{s.scope, Filter{s.StreamID, sessionID, true}}
	})
}

// AddResponse makes a response subscription take a session. A responder that has
// restarted uses a new session, so there may be several. Those that no longer have
// a stream are dropped, and their filters are returned.
func (s *Subscription) AddResponse(sessionID int32) (dropped []Filter) {
	if !s.NeedsResponse(sessionID) {
		return nil
	}
	dropped = s.remove(true, func(sub *subscriber) bool { return sub.readers.Len() == 0 })
	s.add(&subscriber{params: s.Params}, Filter{s.StreamID, sessionID, true}, s.scope)
	return dropped
}

// AddDestination attaches the subscription to the local streams that an IPC or
// spy destination matches.
func (s *Subscription) AddDestination(p *params.Subscription, scopes ...string) {
	s.add(&subscriber{params: p, destination: true}, Filter{s.StreamID, p.SessionID, p.HasSessionID}, scopes...)
}

// RemoveDestination undoes AddDestination.
func (s *Subscription) RemoveDestination(channel string) {
	s.remove(true, func(sub *subscriber) bool { return sub.destination && sub.params.Text == channel })
}

func (s *Subscription) add(sub *subscriber, filter Filter, scopes ...string) {
	sub.subscription = s
	for _, scope := range scopes {
		sub.topics = append(sub.topics, topic{scope, filter})
	}
	s.subscribers = append(s.subscribers, sub)
	s.registry.index.addSubscriber(sub)
}

// remove detaches the subscribers that match, and returns the filters of those
// that are not destinations. If notify is set, the client is told of the lost images.
func (s *Subscription) remove(notify bool, match func(*subscriber) bool) (removed []Filter) {
	s.subscribers = slices.DeleteFunc(s.subscribers, func(sub *subscriber) bool {
		if !match(sub) {
			return false
		}
		s.registry.index.removeSubscriber(sub)
		for rd := range sub.readers.Backward() {
			if notify {
				rd.withdraw()
			}
			rd.remove()
			rd.set.stream.rules.readersChanged()
		}
		if !sub.destination {
			removed = append(removed, sub.topics[0].Filter)
		}
		return true
	})
	return removed
}

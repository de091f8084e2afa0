// Package subs holds subscriptions and matches them with streams, whether those
// are IPC publications, spied publications or images from the network.
package subs

import (
	"slices"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/tether"
	"github.com/aeron/aeron/internal/command"
)

// NoStatus is the channel status counter id of a channel without a socket.
const NoStatus = -1

// Transport is the network side of a subscription.
type Transport interface {
	// Want and Unwant follow the topics that the subscription has on its endpoint.
	Want(Topic)
	Unwant(Topic)
	// Close is called last.
	Close()
}

// Subscription is one client's subscription.
type Subscription struct {
	ID        int64
	StreamID  int32
	Client    *clients.Client
	Params    *params.Subscription
	Transport Transport // nil for IPC and spies

	index     *Index
	scope     string
	interests []*interest
}

// Open registers the subscription and answers its client, then attaches it to
// the streams that it matches.
func (s *Subscription) Open(x *Index, statusID int32, scopes ...string) {
	s.index, s.scope = x, scopes[0]
	s.Client.Own(s.ID, s)
	s.Client.Send(command.Event{Type: command.OnSubscriptionReady, CorrelationID: s.ID, StatusCounterID: statusID})
	if !s.awaitsResponse() {
		s.want(s.Params, "", s.topics(s.Params, scopes))
	}
}

// awaitsResponse reports whether the subscription takes only the sessions that
// answer its request.
func (s *Subscription) awaitsResponse() bool {
	return s.Params.Mode == params.ModeResponse && !s.Params.Spy && !s.Params.HasSessionID
}

func (s *Subscription) topics(p *params.Subscription, scopes []string) []Topic {
	topics := make([]Topic, len(scopes))
	for i, scope := range scopes {
		topics[i] = Topic{scope, s.StreamID, p.SessionID, p.HasSessionID}
	}
	return topics
}

func (s *Subscription) want(p *params.Subscription, destination string, topics []Topic) {
	i := &interest{
		Subscriber: tether.Subscriber{ID: s.ID, Client: s.Client, Channel: p.Text, Tether: p.Tether, Rejoin: p.Rejoin},
		owner:      s, topics: topics, destination: destination,
	}
	s.interests = append(s.interests, i)
	if s.Transport != nil && destination == "" {
		s.Transport.Want(topics[0])
	}
	s.index.add(i)
}

// drop ends the interests that match.
func (s *Subscription) drop(tell bool, match func(*interest) bool) {
	s.interests = slices.DeleteFunc(s.interests, func(i *interest) bool {
		if !match(i) {
			return false
		}
		s.index.remove(i, tell)
		if s.Transport != nil && i.destination == "" {
			s.Transport.Unwant(i.topics[0])
		}
		return true
	})
}

// Answer makes a response subscription take a session, and reports whether that
// is new to it. A responder that has restarted answers with another, so there
// may be several; those that have no stream any more are forgotten.
func (s *Subscription) Answer(sessionID int32) bool {
	topic := Topic{s.scope, s.StreamID, sessionID, true}
	if !s.awaitsResponse() || slices.ContainsFunc(s.interests, func(i *interest) bool { return i.topics[0] == topic }) {
		return false
	}
	s.drop(true, func(i *interest) bool { return !i.Seated() })
	s.want(s.Params, "", []Topic{topic})
	return true
}

// AddDestination attaches the subscription to the local streams that an IPC or
// spy destination matches.
func (s *Subscription) AddDestination(p *params.Subscription, scopes ...string) {
	s.want(p, p.Text, s.topics(p, scopes))
}

// RemoveDestination undoes AddDestination.
func (s *Subscription) RemoveDestination(channel string) {
	s.drop(true, func(i *interest) bool { return i.destination == channel })
}

// Release implements [clients.Resource].
func (s *Subscription) Release(clients.Ending) {
	s.drop(false, func(*interest) bool { return true })
	if s.Transport != nil {
		s.Transport.Close()
	}
}

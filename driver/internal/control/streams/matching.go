package streams

import "github.com/aeron/aeron/driver/internal/orderedset"

// IPCScope is the scope of all IPC streams. A scope is a string that identifies a
// channel: a subscription matches only the streams in its own scope.
const IPCScope = "ipc"

// Filter selects the sessions of one stream id that a subscription wants.
type Filter struct {
	StreamID   int32
	SessionID  int32
	OneSession bool // if false, every session matches and SessionID is 0
}

// topic is the key by which subscriptions and streams are matched.
type topic struct {
	scope string
	Filter
}

// topicsOf returns every topic that matches a session in the given scopes.
func topicsOf(streamID, sessionID int32, scopes ...string) []topic {
	topics := make([]topic, 0, 2*len(scopes))
	for _, scope := range scopes {
		topics = append(topics, topic{scope, Filter{StreamID: streamID}}, topic{scope, Filter{streamID, sessionID, true}})
	}
	return topics
}

// index matches subscribers with streams. Its cost depends on the number of
// matches, not on the totals. The zero value is ready to use.
type index struct {
	subscribers orderedset.Groups[topic, *subscriber]
	streams     orderedset.Groups[topic, *stream]
}

// addStream lists a stream and attaches the subscribers that match it. It may be
// called again for the same stream.
func (x *index) addStream(s *stream) {
	for _, t := range s.topics {
		x.streams.Add(t, s)
		for _, sub := range x.subscribers.Of(t) {
			s.readers.attach(sub)
		}
	}
}

// removeStream hides a stream from new subscribers. Those it has stay attached.
func (x *index) removeStream(s *stream) {
	for _, t := range s.topics {
		x.streams.Remove(t, s)
	}
}

// addSubscriber lists a subscriber and attaches it to the streams that it matches.
func (x *index) addSubscriber(sub *subscriber) {
	for _, t := range sub.topics {
		x.subscribers.Add(t, sub)
		for _, s := range x.streams.Of(t) {
			s.readers.attach(sub)
		}
	}
}

// removeSubscriber hides a subscriber from new streams.
func (x *index) removeSubscriber(sub *subscriber) {
	for _, t := range sub.topics {
		x.subscribers.Remove(t, sub)
	}
}

// firstSubscription returns a subscription that wants one of the topics, or nil.
func (x *index) firstSubscription(topics []topic) *Subscription {
	for _, t := range topics {
		if all := x.subscribers.Of(t); len(all) > 0 {
			return all[0].subscription
		}
	}
	return nil
}

// SubscriptionFor returns a subscription that wants a session in scope, or nil.
func (r *Registry) SubscriptionFor(scope string, streamID, sessionID int32) *Subscription {
	return r.index.firstSubscription(topicsOf(streamID, sessionID, scope))
}

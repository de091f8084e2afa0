package subs

import (
	"github.com/aeron/aeron/driver/internal/control/tether"
	"github.com/aeron/aeron/driver/internal/roster"
)

// IPC is the scope of all streams in shared memory.
const IPC = "ipc"

// Topic is where subscribers and streams meet. A subscriber has a topic for each
// way in which it may match, and a stream is listed under every topic that it fits.
type Topic struct {
	Scope      string // stands for a channel
	StreamID   int32
	SessionID  int32
	OneSession bool // if not set, SessionID is 0
}

// Topics returns the topics that a stream fits, when it is known in these scopes.
func Topics(streamID, sessionID int32, scopes ...string) []Topic {
	topics := make([]Topic, 0, 2*len(scopes))
	for _, scope := range scopes {
		topics = append(topics, Topic{Scope: scope, StreamID: streamID}, Topic{scope, streamID, sessionID, true})
	}
	return topics
}

// Index brings subscribers and streams together, at a cost that follows the
// matches, not the totals. The zero value is ready to use.
type Index struct {
	interests roster.Groups[Topic, *interest]
	streams   roster.Groups[Topic, *tether.Set]
}

// interest is one of a subscription's claims on streams.
type interest struct {
	tether.Subscriber
	owner       *Subscription
	topics      []Topic
	destination string // the channel, if it came from a destination
}

// Offer lists a stream and attaches all who want it. It may be repeated, to
// attach them again.
func (x *Index) Offer(set *tether.Set, topics []Topic) {
	for _, topic := range topics {
		x.streams.Add(topic, set)
		for _, i := range x.interests.Of(topic) {
			set.Attach(&i.Subscriber)
		}
	}
}

// Retract undoes the listing. It leaves the set's subscribers alone.
func (x *Index) Retract(set *tether.Set, topics []Topic) {
	for _, topic := range topics {
		x.streams.Remove(topic, set)
	}
}

// Any returns one subscription that wants one of the topics, or nil.
func (x *Index) Any(topics []Topic) *Subscription {
	for _, topic := range topics {
		if all := x.interests.Of(topic); len(all) > 0 {
			return all[0].owner
		}
	}
	return nil
}

func (x *Index) add(i *interest) {
	for _, topic := range i.topics {
		x.interests.Add(topic, i)
		for _, set := range x.streams.Of(topic) {
			set.Attach(&i.Subscriber)
		}
	}
}

func (x *Index) remove(i *interest, tell bool) {
	for _, topic := range i.topics {
		x.interests.Remove(topic, i)
	}
	i.Leave(tell)
}

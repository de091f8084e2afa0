// Package tether is the set of subscribers of one stream: their position
// counters, their image events, and the rules by which an untethered subscriber
// that lags is dropped and later rejoins.
package tether

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// LocalSource is the source identity of an image that did not cross the network.
const LocalSource = "aeron:ipc"

// Subscriber is a subscription, or one destination of it, as streams see it.
type Subscriber struct {
	ID      int64 // the subscription's registration id
	Client  *clients.Client
	Channel string
	Tether  bool
	Rejoin  bool

	seats roster.Set[*seat]
}

// Seated reports whether the subscriber is in any set.
func (s *Subscriber) Seated() bool { return s.seats.Len() > 0 }

// Leave takes the subscriber out of every set. With tell set, its client hears
// that the images have gone.
func (s *Subscriber) Leave(tell bool) {
	for st := range s.seats.Backward() {
		if tell {
			st.withdraw()
		}
		st.free()
		st.set.stream.SubscribersChanged()
	}
}

type state int

const (
	reading   state = iota
	lingering       // has lost its image, but may not know yet, so it still holds the stream back
	resting
)

// seat is one subscriber's place in one set.
type seat struct {
	set        *Set
	subscriber *Subscriber
	position   counters.Counter
	state      state
	since      clock.Mono // of the state; while reading, when it last kept up
}

// Stream is the owner of a [Set].
type Stream interface {
	// Accepting reports whether subscribers may join now.
	Accepting() bool
	// JoinPosition returns the furthest position at which one may join.
	JoinPosition() int64
	// SubscribersChanged follows any change to who holds the stream back, and
	// comes before a newcomer is told of its image.
	SubscribersChanged()
}

// Set is the subscribers of one log.
type Set struct {
	env       *core.Env
	stream    Stream
	log       *resource.Log
	consumers logbuf.Consumers
	source    string
	times     params.Untethered

	seats, untethered roster.Set[*seat]
	bySubscription    map[int64]*seat
	holding, foreign  int // of the seats that are not resting
}

// NewSet returns an empty set. source is what clients are told the data comes from.
func NewSet(env *core.Env, stream Stream, log *resource.Log, source string, times params.Untethered) *Set {
	return &Set{
		env: env, stream: stream, log: log, source: source, times: times,
		consumers: log.Consumers(env.CnC.Counters.Values()),
	}
}

// Len returns the number of subscribers, in whatever state.
func (s *Set) Len() int { return s.seats.Len() }

// Holding returns the number of subscribers that hold the stream back.
func (s *Set) Holding() int { return s.holding }

// AnyForeign reports whether one of those has no bell.
func (s *Set) AnyForeign() bool { return s.foreign > 0 }

// Positions returns their position counters, in a new slice.
func (s *Set) Positions() []counters.Counter {
	positions := make([]counters.Counter, 0, s.holding)
	for st := range s.seats.All() {
		if st.state != resting {
			positions = append(positions, st.position)
		}
	}
	return positions
}

// Attach gives sub an image of the stream, unless its subscription has one or
// the stream takes no subscribers.
func (s *Set) Attach(sub *Subscriber) {
	if s.bySubscription[sub.ID] != nil || sub.Client.Gone() || !s.stream.Accepting() {
		return
	}
	position, err := s.env.Allocate(s.positionSpec(sub, 0))
	if err != nil {
		s.env.Errors.Report(fmt.Errorf("no image of stream %d for channel %s: %w", s.log.StreamID(), sub.Channel, err))
		return
	}
	st := &seat{set: s, subscriber: sub, position: position}
	if s.bySubscription == nil {
		s.bySubscription = make(map[int64]*seat)
	}
	s.bySubscription[sub.ID] = st
	s.seats.Add(st)
	sub.seats.Add(st)
	if !sub.Tether {
		s.untethered.Add(st)
	}
	st.join()
}

func (s *Set) positionSpec(sub *Subscriber, joinPosition int64) counters.Spec {
	stream := counters.Stream{RegistrationID: sub.ID, SessionID: s.log.SessionID(), StreamID: s.log.StreamID(), Channel: sub.Channel}
	return stream.SubscriberPosition(sub.Client.ID, s.log.RegistrationID(), joinPosition)
}

func (st *seat) join() {
	s, sub := st.set, st.subscriber
	at := s.consumers.Join(st.position.ID(), s.stream.JoinPosition())
	s.env.CnC.Counters.SetLabel(st.position.ID(), s.positionSpec(sub, at).Label)
	st.state, st.since = reading, s.env.Now.Mono
	st.count(1)
	s.stream.SubscribersChanged()
	sub.Client.Send(command.Event{
		Type: command.OnAvailableImage, RegistrationID: s.log.RegistrationID(), SubscriptionID: sub.ID,
		SessionID: s.log.SessionID(), StreamID: s.log.StreamID(), CounterID: st.position.ID(),
		LogPath: s.log.Path(), Source: s.source,
	})
}

func (st *seat) count(delta int) {
	s := st.set
	s.holding += delta
	if st.subscriber.Client.Foreign() {
		s.foreign += delta
		s.log.SetForeignConsumer(s.foreign > 0)
	}
	s.log.Writers().Wake(s.env.Ringer)
}

// withdraw takes the image away from the subscriber.
func (st *seat) withdraw() {
	if st.state != reading {
		return
	}
	s, sub := st.set, st.subscriber
	st.state, st.since = lingering, s.env.Now.Mono
	sub.Client.Send(command.Event{
		Type: command.OnUnavailableImage, RegistrationID: s.log.RegistrationID(), SubscriptionID: sub.ID,
		StreamID: s.log.StreamID(), Channel: sub.Channel,
	})
}

// rest stops the subscriber from holding the stream back.
func (st *seat) rest() {
	if st.state == resting {
		return
	}
	st.state, st.since = resting, st.set.env.Now.Mono
	st.set.consumers.Leave(st.position.ID())
	st.count(-1)
}

func (st *seat) free() {
	s := st.set
	st.rest()
	s.seats.Remove(st)
	s.untethered.Remove(st)
	delete(s.bySubscription, st.subscriber.ID)
	st.subscriber.seats.Remove(st)
	s.env.Free(st.position)
}

// Withdraw tells every subscriber that its image has gone. They keep their
// counters until Clear.
func (s *Set) Withdraw() {
	for st := range s.seats.All() {
		st.withdraw()
	}
}

// Clear frees every subscriber's place, without telling the stream.
func (s *Set) Clear() {
	// The latest to join is first on the log's list, where leaving costs least.
	for st := range s.seats.Backward() {
		st.free()
	}
}

// Tick moves the untethered subscribers on. One lags when it is three quarters
// of a window or more behind lead.
func (s *Set) Tick(lead int64, window int) {
	now, lagsAt := s.env.Now.Mono, lead-int64(window-window/4)
	for st := range s.untethered.Backward() {
		switch waited := now.Sub(st.since); {
		case st.state == reading && st.position.Get() > lagsAt:
			st.since = now
		case st.state == reading && waited >= s.times.WindowLimit:
			st.withdraw()
		case st.state == lingering && waited >= s.times.Linger:
			if st.rest(); !st.subscriber.Rejoin {
				st.free()
			}
			s.stream.SubscribersChanged()
		case st.state == resting && waited >= s.times.Resting && s.stream.Accepting():
			st.join()
		}
	}
}

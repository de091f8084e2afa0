package streams

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// localSource is the source identity of an image that did not cross the network.
const localSource = "aeron:ipc"

// readerState is where a reader stands. An untethered reader that lags goes
// through all three states, and then rejoins.
type readerState int

const (
	reading   readerState = iota
	withdrawn             // has lost its image but may not know yet, so it still holds the stream back
	resting               // no longer holds the stream back
)

// reader is one subscriber's attachment to one stream.
type reader struct {
	set        *readerSet
	subscriber *subscriber
	position   counters.Counter
	state      readerState
	since      clock.Mono // when the state began; while reading, when it last kept up
}

// readerSet is the readers of one stream. It owns their position counters, and
// sends their image events.
type readerSet struct {
	stream    *stream
	consumers logbuf.Consumers
	source    string
	timeouts  params.Untethered

	all, untethered orderedset.Set[*reader]
	bySubscription  map[*Subscription]*reader
	holding         int // the readers that are not resting
	foreign         int // those of them whose client has no bell
	furthestJoin    int64
}

// positions returns the counters of the readers that hold the stream back, in a new slice.
func (s *readerSet) positions() []counters.Counter {
	positions := make([]counters.Counter, 0, s.holding)
	for rd := range s.all.All() {
		if rd.state != resting {
			positions = append(positions, rd.position)
		}
	}
	return positions
}

// haveRead reports whether all the readers are our clients, and have read the stream up to end.
// One that joined there has read nothing, and may have yet to open the log.
func (s *readerSet) haveRead(end int64) bool {
	slowest, _, _ := s.consumers.Span()
	return s.foreign == 0 && s.furthestJoin < end && slowest >= end
}

// attach gives sub an image of the stream, unless its subscription has one or
// the stream takes no subscribers.
func (s *readerSet) attach(sub *subscriber) {
	if s.bySubscription[sub.subscription] != nil || sub.subscription.Client.Gone() || !s.stream.rules.accepting() {
		return
	}
	cfg := &s.stream.registry.cfg
	position, err := cfg.Counters.Allocate(s.positionSpec(sub, 0))
	if err != nil {
		cfg.Report(fmt.Errorf("no image of stream %d for channel %s: %w", s.stream.Log.StreamID(), sub.params.Text, err))
		return
	}
	rd := &reader{set: s, subscriber: sub, position: position}
	if s.bySubscription == nil {
		s.bySubscription = make(map[*Subscription]*reader)
	}
	s.bySubscription[sub.subscription] = rd
	s.all.Add(rd)
	sub.readers.Add(rd)
	sub.subscription.onImageAdded()
	if !sub.params.Tether {
		s.untethered.Add(rd)
	}
	rd.join()
}

func (s *readerSet) positionSpec(sub *subscriber, joinPosition int64) counters.Spec {
	log := s.stream.Log
	stream := counters.Stream{RegistrationID: sub.subscription.ID, SessionID: log.SessionID(), StreamID: log.StreamID(), Channel: sub.params.Text}
	return stream.SubscriberPosition(sub.subscription.Client.ID, log.RegistrationID(), joinPosition)
}

func (rd *reader) enter(state readerState) {
	rd.state, rd.since = state, rd.set.stream.registry.now()
}

// join makes the reader hold the stream back, and tells its client of the image.
func (rd *reader) join() {
	s, subscription := rd.set, rd.subscriber.subscription
	stream, log := s.stream, s.stream.Log
	at := s.consumers.Join(rd.position.ID(), stream.rules.joinPosition())
	stream.registry.cfg.Counters.SetLabel(rd.position, s.positionSpec(rd.subscriber, at).Label)
	s.furthestJoin = max(s.furthestJoin, at)
	rd.enter(reading)
	rd.count(1)
	stream.rules.readersChanged()
	subscription.Client.Send(command.Event{
		Type: command.OnAvailableImage, RegistrationID: log.RegistrationID(), SubscriptionID: subscription.ID,
		SessionID: log.SessionID(), StreamID: log.StreamID(), CounterID: rd.position.ID(),
		LogPath: log.Path(), Source: s.source,
	})
}

// count adds delta to the number of readers that hold the stream back, and wakes
// the writers, whose limit may have changed.
func (rd *reader) count(delta int) {
	s, log := rd.set, rd.set.stream.Log
	s.holding += delta
	if rd.subscriber.subscription.Client.Foreign() {
		s.foreign += delta
		log.SetForeignConsumer(s.foreign > 0)
	}
	log.Writers().Wake(s.stream.registry.cfg.Ringer)
}

// withdraw tells the reader's client that the image has gone.
func (rd *reader) withdraw() {
	if rd.state != reading {
		return
	}
	log, sub := rd.set.stream.Log, rd.subscriber
	rd.enter(withdrawn)
	sub.subscription.Client.Send(command.Event{
		Type: command.OnUnavailableImage, RegistrationID: log.RegistrationID(), SubscriptionID: sub.subscription.ID,
		StreamID: log.StreamID(), Channel: sub.params.Text,
	})
}

// rest stops the reader from holding the stream back.
func (rd *reader) rest() {
	if rd.state == resting {
		return
	}
	rd.enter(resting)
	rd.set.consumers.Leave(rd.position.ID())
	rd.count(-1)
}

// remove detaches the reader and frees its counter.
func (rd *reader) remove() {
	s := rd.set
	rd.rest()
	s.all.Remove(rd)
	s.untethered.Remove(rd)
	delete(s.bySubscription, rd.subscriber.subscription)
	rd.subscriber.readers.Remove(rd)
	rd.subscriber.subscription.onImageRemoved(s.stream.Log.Log)
	s.stream.registry.cfg.Counters.Free(rd.position)
}

// withdrawAll tells every reader's client that the image has gone. The readers
// keep their counters until removeAll.
func (s *readerSet) withdrawAll() {
	for rd := range s.all.All() {
		rd.withdraw()
	}
}

// removeAll removes every reader, without calling readersChanged.
func (s *readerSet) removeAll() {
	// The latest to join is first on the log's consumer list, and so cheapest to unlink.
	for rd := range s.all.Backward() {
		rd.remove()
	}
}

// checkUntethered moves untethered readers to their next state when its timeout has
// passed. A reader lags when it is three quarters of a window or more behind lead.
func (s *readerSet) checkUntethered(lead int64, window int) {
	rules := s.stream.rules
	now, lagsAt := s.stream.registry.now(), lead-int64(window-window/4)
	for rd := range s.untethered.Backward() {
		switch waited := now.Sub(rd.since); {
		case rd.state == reading && rd.position.Get() > lagsAt:
			rd.since = now
		case rd.state == reading && waited >= s.timeouts.WindowLimit:
			rd.withdraw()
		case rd.state == withdrawn && waited >= s.timeouts.Linger:
			if rd.rest(); !rd.subscriber.params.Rejoin {
				rd.remove()
			}
			rules.readersChanged()
		case rd.state == resting && waited >= s.timeouts.Resting && rules.accepting():
			rd.join()
		}
	}
}

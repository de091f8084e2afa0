package streams

import (
	"time"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/internal/clock"
)

// phase is a stage in the life of a stream. A stream only moves forwards.
type phase int

const (
	active    phase = iota
	draining        // the publishers have gone, and what they wrote is still being delivered
	lingering       // the subscribers have been told of the end, but may still be opening the log
	freed
)

// streamRules is what differs between a [Publication] and an [Image].
type streamRules interface {
	// accepting reports whether a subscriber may join now.
	accepting() bool
	// joinPosition returns the furthest position at which a subscriber may join.
	joinPosition() int64
	// readersChanged is called after any change to which subscribers hold the
	// stream back, and before a new subscriber is told of its image.
	readersChanged()
	// runTimers is called once per timer interval until the stream lingers.
	runTimers()
	// inUse reports whether anything other than a subscriber still needs the log.
	inUse() bool
	// unregister is called once, just before the log and counters are freed.
	unregister()
}

// stream is one log, its counters and its subscribers. [Publication] and [Image]
// embed it.
type stream struct {
	Log *resource.Log
	// Counters are freed with the log.
	Counters *resource.CounterGroup

	registry *Registry
	rules    streamRules
	topics   []topic
	readers  readerSet
	phase    phase
	freeAt   clock.Mono // when a lingering stream stops waiting for its subscribers
}

// register adds the stream, whose Log must be set, to its registry. Subscriptions
// in the given scopes will match it. Clients are told that its data is from source.
func (s *stream) register(rules streamRules, source string, timeouts params.Untethered, scopes ...string) {
	s.rules = rules
	s.topics = topicsOf(s.Log.StreamID(), s.Log.SessionID(), scopes...)
	s.readers = readerSet{stream: s, source: source, timeouts: timeouts, consumers: s.Log.Consumers(s.registry.cfg.Counters.Values())}
	s.registry.all.Add(s)
}

// Offer makes the stream visible to subscriptions, and gives an image of it to
// each one that matches and has none.
func (s *stream) Offer() { s.registry.index.addStream(s) }

// linger takes the image from every subscriber. The log and the counters stay for
// at most wait, since a subscriber may use them until it has read that event. A revoked
// stream that has been read to its end need not wait: its subscribers have the log open, and
// will write nothing more.
func (s *stream) linger(wait time.Duration) {
	r := s.registry
	if s.Log.Revoked() && s.readers.haveRead(s.Log.EndOfStream()) {
		wait = 0
	}
	s.phase, s.freeAt = lingering, r.now().Add(wait)
	r.timed.Add(s)
	r.index.removeStream(s)
	s.readers.withdrawAll()
	s.freeIfUnused()
}

// freeIfUnused frees a lingering stream once nothing needs it.
func (s *stream) freeIfUnused() {
	r := s.registry
	if s.phase != lingering || s.rules.inUse() || s.readers.all.Len() > 0 && r.now() < s.freeAt {
		return
	}
	s.phase = freed
	r.all.Remove(s)
	r.timed.Remove(s)
	s.readers.removeAll()
	s.rules.unregister()
	s.Counters.Free()
	s.Log.Delete()
}

func (s *stream) tick() {
	if s.phase == lingering {
		s.freeIfUnused()
	} else {
		s.rules.runTimers()
	}
}

package streams

import (
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// Subscriptions without an image, and remote sessions without a subscription, have no counters of
// upstream's, so a monitor could not see them. Each gets one of ours at the next tick. They are only
// for operators, so their number is capped, and they never take the second half of the table.
const (
	maxUnmatched = 256
	maxUnwanted  = 64

	// unwantedTimeout is how long a session stays listed after its last setup.
	unwantedTimeout = 2 * time.Second
)

// unmatched lists what has found no partner.
type unmatched struct {
	waiting orderedset.Set[*Subscription] // without an image, and not yet listed
	listed  int
	offers  []*offer
}

// listing is a subscription's part in that.
type listing struct {
	images     int
	timedOutMs int64 // when its last image timed out, or 0 if that ended otherwise
	counter    counters.Counter
}

// offer is a remote session that no subscription wants.
type offer struct {
	stream  counters.Stream
	source  string
	heardAt clock.Mono
	counter counters.Counter
}

func (s *Subscription) onImageAdded() {
	s.listing.images++
	s.unlist()
}

func (s *Subscription) onImageRemoved(log *logbuf.Log) {
	l, r := &s.listing, s.registry
	if l.images--; l.images > 0 || r.subscriptions[s.ID] != s {
		return
	}
	if l.timedOutMs = 0; log.Reason() == logbuf.ReasonTimedOut {
		l.timedOutMs = r.cfg.Clock.Now().WallMs
	}
	r.unmatched.waiting.Add(s)
}

func (s *Subscription) unlist() {
	r := s.registry
	r.unmatched.waiting.Remove(s)
	if s.listing.counter.Valid() {
		r.cfg.Counters.Free(s.listing.counter)
		s.listing.counter = counters.Counter{}
		r.unmatched.listed--
	}
}

// NoteUnwanted records a setup from source that no subscription wants.
func (r *Registry) NoteUnwanted(stream counters.Stream, source string) {
	u := &r.unmatched
	if i := slices.IndexFunc(u.offers, func(o *offer) bool { return o.stream == stream }); i >= 0 {
		u.offers[i].heardAt = r.now()
	} else if len(u.offers) < maxUnwanted {
		u.offers = append(u.offers, &offer{stream: stream, source: source, heardAt: r.now()})
	}
}

func (r *Registry) listUnmatched() {
	u := &r.unmatched
	for u.waiting.Len() > 0 && u.listed < maxUnmatched {
		s := u.waiting.At(0)
		stream := counters.Stream{RegistrationID: s.ID, SessionID: s.Params.SessionID, StreamID: s.StreamID, Channel: s.Params.Text}
		if s.listing.counter = r.spareCounter(stream.UnmatchedSpec(s.Client.ID, s.listing.timedOutMs)); !s.listing.counter.Valid() {
			break
		}
		u.waiting.Remove(s)
		u.listed++
	}
	u.offers = slices.DeleteFunc(u.offers, func(o *offer) bool {
		stopped := r.now().Sub(o.heardAt) > unwantedTimeout
		if stopped && o.counter.Valid() {
			r.cfg.Counters.Free(o.counter)
		} else if !stopped && !o.counter.Valid() {
			o.counter = r.spareCounter(o.stream.UnwantedSpec(o.source))
		}
		return stopped
	})
}

// spareCounter returns a new counter, or the zero Counter if the table is half full.
func (r *Registry) spareCounter(spec counters.Spec) (c counters.Counter) {
	if free, capacity := r.cfg.Counters.Available(); free > capacity/2 {
		c, _ = r.cfg.Counters.Allocate(spec) // there is room
	}
	return c
}

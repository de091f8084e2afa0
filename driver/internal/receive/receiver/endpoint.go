package receiver

import (
	"fmt"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// holdTime is how long a session is ignored after it was asked for a setup, or refused.
	holdTime = time.Second

	// silenceTimeout is how long a control address may be silent before its name is looked up again.
	silenceTimeout = 5 * time.Second

	// maxUnknownSessions bounds both the sessions without an image that an endpoint remembers, and the
	// setups that await the conductor.
	maxUnknownSessions = 4096

	// maxBarred is how many sessions of a stream are kept from rejoining. The oldest is forgotten first.
	maxBarred = 4096
)

var errTooManySessions = fmt.Errorf("a new session was ignored: the session limit of %d that are not yet set up was reached", maxUnknownSessions)

// endpoint routes the frames of one channel's sockets to its images.
type endpoint struct {
	receiver   *Receiver
	config     OpenEndpoint
	identity   netimage.Identity
	transports []*transport

	interests map[Interest]int
	streams   map[int32]*stream
	current   map[wire.Stream]*image // the image that gets each session's frames
	retired   map[wire.Stream]*image // each session's previous image, while it drains
	holds     map[wire.Stream]hold
	pending   map[wire.Stream]ImageWanted
	refusals  refusalLimit

	timer                agent.Alarm[*endpoint]
	contactAt, resolveAt clock.Mono
}

// stream is what an endpoint keeps for one stream id while it has subscribers or images.
type stream struct {
	interests int
	images    orderedset.Set[*image]
	barred    map[int32]struct{} // sessions that may not rejoin
	barOrder  []int32            // the same, oldest first
}

func (s *stream) bar(sessionID int32) {
	if len(s.barOrder) == maxBarred {
		delete(s.barred, s.barOrder[0])
		s.barOrder = s.barOrder[1:]
	}
	s.barred[sessionID], s.barOrder = struct{}{}, append(s.barOrder, sessionID)
}

// hold limits how often an endpoint answers a session that has no image.
type hold struct {
	until   clock.Mono
	refused bool // even its setup is ignored
}

func (e *endpoint) stream(id int32) *stream {
	s := e.streams[id]
	if s == nil {
		s = &stream{barred: map[int32]struct{}{}}
		e.streams[id] = s
	}
	return s
}

func (e *endpoint) forgetIfUnused(id int32) {
	if s := e.streams[id]; s != nil && s.interests == 0 && s.images.Len() == 0 {
		delete(e.streams, id)
	}
}

func (e *endpoint) wants(s wire.Stream) bool {
	all := Interest{Endpoint: e.config.ID, StreamID: s.StreamID}
	one := Interest{Endpoint: e.config.ID, StreamID: s.StreamID, SessionID: s.SessionID, OneSession: true}
	if e.interests[all] == 0 && e.interests[one] == 0 {
		return false
	}
	_, barred := e.streams[s.StreamID].barred[s.SessionID]
	return !barred
}

// admits reports whether a session without an image is wanted, and not already being set up.
func (e *endpoint) admits(s wire.Stream) bool {
	_, pending := e.pending[s]
	return !pending && e.wants(s)
}

// onUnknownSession asks for the setup of a session whose data has arrived without one.
func (e *endpoint) onUnknownSession(s wire.Stream, t *transport, d *udp.Datagram) {
	if now := e.receiver.now.Mono; e.admits(s) && now >= e.holds[s].until && e.hold(s, false) {
		t.askSetup(s, t.replyAddr(d.From))
	}
}

func (e *endpoint) hold(s wire.Stream, refused bool) bool {
	r := e.receiver
	if _, held := e.holds[s]; !held && len(e.holds) >= maxUnknownSessions {
		r.config.Error(errTooManySessions)
		return false
	}
	e.holds[s] = hold{until: r.now.Mono.Add(holdTime), refused: refused}
	r.timers.NoLaterThan(&e.timer, r.now.Mono.Add(holdTime))
	return true
}

func (e *endpoint) onSetup(setup wire.Setup, t *transport, d *udp.Datagram) {
	r := e.receiver
	if m := e.current[setup.Stream]; m != nil {
		m.Heard(t, d.From, r.now.Mono)
		r.touch(m)
		return
	}
	if h := e.holds[setup.Stream]; !e.admits(setup.Stream) || h.refused && r.now.Mono < h.until {
		return
	}
	if r.wanted >= maxUnknownSessions {
		r.config.Error(errTooManySessions)
		t.sendRefusal(setup.Stream, d.From, errTooManySessions.Error())
		return
	}
	t.checkTTL(setup)
	event := ImageWanted{Endpoint: e.config.ID, Transport: t.id, Setup: setup, Source: d.From, Multicast: t.group.IsValid(), Peer: d.Peer}
	e.pending[setup.Stream] = event
	r.wanted++
	r.config.Emit(event)
}

// answered takes a session off the pending list.
func (e *endpoint) answered(s wire.Stream) (ImageWanted, bool) {
	event, ok := e.pending[s]
	if ok {
		delete(e.pending, s)
		e.receiver.wanted--
	}
	return event, ok
}

func (e *endpoint) transport(id int64) *transport {
	if i := slices.IndexFunc(e.transports, func(t *transport) bool { return t.id == id }); i >= 0 {
		return e.transports[i]
	}
	return nil
}

func (e *endpoint) adopt(m *image) {
	s := e.stream(m.stream.StreamID)
	if old := e.retired[m.stream]; old != nil {
		old.Mute()
	}
	s.images.Add(m)
	e.current[m.stream] = m
	delete(e.holds, m.stream)
}

// retire frees an image's session for another image.
func (e *endpoint) retire(m *image) {
	if e.current[m.stream] == m {
		delete(e.current, m.stream)
		e.retired[m.stream] = m
	}
}

// onDraining lets a session start again at once after its end of stream. Any other session keeps its
// draining image, which ignores its frames, until that image has ended.
func (e *endpoint) onDraining(m *image) {
	if m.EndOfStream() {
		e.retire(m)
	}
}

func (e *endpoint) onEnded(m *image) {
	s := e.stream(m.stream.StreamID)
	if e.current[m.stream] == m && !m.rejoin && !m.EndOfStream() {
		s.bar(m.stream.SessionID)
	}
	e.retire(m)
	if e.retired[m.stream] == m {
		delete(e.retired, m.stream)
	}
	s.images.Remove(m)
	e.forgetIfUnused(m.stream.StreamID)
}

// runTimers forgets old holds, contacts the control addresses and reports those that are silent.
func (e *endpoint) runTimers() {
	r := e.receiver
	now, next := r.now.Mono, clock.Never
	for s, h := range e.holds {
		if now >= h.until {
			delete(e.holds, s)
		} else {
			next = now.Add(holdTime)
		}
	}
	if len(e.interests) > 0 && slices.ContainsFunc(e.transports, func(t *transport) bool { return t.control.IsValid() }) {
		if now >= e.contactAt {
			e.contact()
		}
		next = min(next, e.contactAt)
		if interval := r.config.Settings.ReResolutionInterval; interval > 0 {
			if now >= e.resolveAt {
				e.resolveAt = now.Add(interval)
				e.reportSilence()
			}
			next = min(next, e.resolveAt)
		}
	}
	r.timers.NoLaterThan(&e.timer, next)
}

// contact sends each control address a status message, which makes this endpoint a destination of
// the dynamic publications there.
func (e *endpoint) contact() {
	e.contactAt = e.receiver.now.Mono.Add(holdTime)
	for _, t := range e.transports {
		if t.control.IsValid() && !t.response {
			t.askSetup(wire.Stream{}, t.control)
		}
	}
}

// contactSoon has the control addresses contacted in this cycle, for a new subscriber or address.
func (e *endpoint) contactSoon() {
	e.contactAt = 0
	e.receiver.timers.NoLaterThan(&e.timer, e.receiver.now.Mono)
}

func (e *endpoint) reportSilence() {
	for _, t := range e.transports {
		if t.control.IsValid() && e.receiver.now.Mono.Sub(t.heardAt) > silenceTimeout {
			e.receiver.config.Emit(Silent{Endpoint: e.config.ID, Transport: t.id})
		}
	}
}

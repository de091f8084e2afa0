package netimage

import (
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// Phase is a stage in an image's life.
type Phase int

// The phases, in order.
const (
	Active   Phase = iota
	Draining       // it takes no more data, and tells the sender so
	Ended
)

const (
	// drainPeriods is for how many status message periods the sender is told of the end.
	drainPeriods = 5

	// hastyPeriod takes the place of that period after [Image.Hasten].
	hastyPeriod = 20 * time.Millisecond

	drainCheckInterval = 100 * time.Millisecond

	// overrunTimeout is how long an image may have accepted nothing before a frame from too far ahead
	// ends it. It is several heartbeats, so that a stray datagram cannot end a live stream.
	overrunTimeout = 500 * time.Millisecond
)

type lifetime struct {
	phase   Phase
	heardAt clock.Mono // when data or a heartbeat was last accepted
	checkAt clock.Mono // while draining

	hasty     bool
	abandoned bool  // its subscribers have gone
	read      int64 // how far they had read by then

	awaited      []Transport // new ones, on which the stream has not arrived yet
	awaitedUntil clock.Mono

	endOfStream, revoked bool
	rejection            []byte // nil unless rejected
}

// Phase returns the image's phase.
func (m *Image) Phase() Phase { return m.phase }

// EndOfStream reports whether the sender has announced the end of the stream.
func (m *Image) EndOfStream() bool { return m.endOfStream }

// Reject makes the image ignore its data and answer with errors. Settle must follow.
func (m *Image) Reject(reason string, now clock.Mono) {
	if m.rejection == nil {
		m.rejection, m.statusAt = append([]byte{}, reason...), now
		m.log.SetReason(logbuf.ReasonRejected)
	}
}

// Abandon is Deactivate for an image whose last subscriber has closed. Its farewell tells the sender
// how much was left unread.
func (m *Image) Abandon(now clock.Mono) {
	if m.phase == Active {
		read := min(max(m.config.Subscribers.Delivered(), m.consumed), m.rebuilt)
		m.abandoned, m.read = true, m.log.PastPadding(read, m.rebuilt)
		m.Deactivate(now)
	}
}

// Hasten makes a draining image say its farewells in quick succession, so that its log is freed soon.
func (m *Image) Hasten(now clock.Mono) {
	if m.phase == Draining {
		m.hasty, m.checkAt = true, min(m.checkAt, now.Add(drainPeriods*hastyPeriod))
	}
}

// Subscribed reports whether any subscriber is reading the image.
func (m *Image) Subscribed() bool {
	_, _, subscribed := m.config.Subscribers.Span()
	return subscribed
}

// onOverrun takes a frame at position that the image has no room for. If the sender has gone too far
// to repair what is missing, the image ends, so that the session can be joined again at once.
func (m *Image) onOverrun(position int64, via Transport, now clock.Mono) {
	m.env.System[counters.FlowControlOverRuns].AddOwned(1)
	timeout := overrunTimeout
	if len(m.paths) > 1 {
		timeout = pathTimeout // one path may be a replay that is catching up with another
	}
	beyondRepair := position-m.gaps.Rebuilt() > int64(m.log.TermLength()/2+m.log.MaxMessage())
	if beyondRepair && now.Sub(m.heardAt) >= timeout && m.path(via) != nil {
		m.timeOut(now)
		m.checkAt = now
	}
}

// timeOut ends an image that has lost its sender. It sends no farewell, which would tell the sender
// that the subscribers had left of their own accord.
func (m *Image) timeOut(now clock.Mono) {
	m.Deactivate(now)
	m.muted = true
	if m.rejection == nil {
		m.log.SetReason(logbuf.ReasonTimedOut)
	}
}

// Deactivate stops the image taking data. Settle must follow.
func (m *Image) Deactivate(now clock.Mono) {
	if m.phase != Active {
		return
	}
	m.phase, m.statusAt, m.responseAt = Draining, now, 0
	m.checkAt = now.Add(drainPeriods * m.env.Settings.StatusMessageTimeout)
	if m.revoked {
		m.checkAt = now.Add(min(m.env.Settings.TimerInterval, drainCheckInterval))
	}
}

// recordFailure passes on to the subscribers why the sender's stream has failed, if it has.
func (m *Image) recordFailure(f wire.Failure) {
	switch f {
	case wire.NoFailure:
	case wire.PublisherDied:
		m.log.SetReason(logbuf.ReasonPublisherDied)
	default:
		m.log.SetAborted()
	}
}

// checkEnd ends the stream once every path has announced its end.
func (m *Image) checkEnd(revoked bool) {
	if m.endOfStream || len(m.paths) == 0 || len(m.awaited) > 0 {
		return
	}
	var end int64
	for i := range m.paths {
		if !m.paths[i].ended {
			return
		}
		end = max(end, m.paths[i].end)
	}
	m.endOfStream, m.revoked = true, revoked
	if revoked {
		m.log.SetRevoked()
		m.env.System[counters.ImagesRevoked].Add(1)
	}
	m.log.SetEndOfStream(end)
	m.log.Readers().Wake(m.env.Ringer)
}

// recheckEnd is checkEnd for when there is one path fewer to wait for.
func (m *Image) recheckEnd() {
	m.checkEnd(slices.ContainsFunc(m.paths, func(p path) bool { return p.revoked }))
}

func (m *Image) ageAt() clock.Mono {
	if m.phase == Active {
		return m.heardAt.Add(m.env.Settings.ImageLivenessTimeout)
	}
	return m.checkAt
}

func (m *Image) age(now clock.Mono) {
	// Status messages bring the image here often enough, so this needs no timer of its own.
	if len(m.awaited) > 0 && (now >= m.awaitedUntil || now >= m.ageAt()) {
		m.awaited = nil
		m.recheckEnd()
	}
	switch {
	case m.phase != Active:
	case m.revoked || m.endOfStream && m.rebuilt == m.gaps.HighWaterMark():
		m.Deactivate(now)
	case now >= m.ageAt():
		m.timeOut(now)
	}
	if m.phase != Draining || now < m.checkAt {
		return
	}
	slowest, _, subscribed := m.config.Subscribers.Span()
	if !subscribed || slowest >= m.rebuilt || m.revoked || m.rejection != nil {
		m.phase = Ended
	}
	m.checkAt = agent.Coarse(now, min(m.env.Settings.TimerInterval, drainCheckInterval))
}

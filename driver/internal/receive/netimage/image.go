// Package netimage holds the rules of one received UDP stream: what goes into its log, what it asks
// and tells its sender, and how it ends. It belongs to the receiver's goroutine and does no I/O.
package netimage

import (
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/aeron/aeron/driver/internal/receive/congestion"
	"github.com/aeron/aeron/driver/internal/receive/loss"
	"github.com/aeron/aeron/driver/internal/receive/reassembly"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/wire"
)

// Env is what a receiver's images share.
type Env struct {
	Settings *settings.Resolved
	System   *counters.System
	Ringer   bell.Ringer
	Rand     *rand.Rand
	HasBell  bool // subscribers can ring the receiver

	frame []byte
}

// Identity is what identifies an endpoint in its images' control frames.
type Identity struct {
	ReceiverID int64
	GroupTag   wire.GroupTag
}

// Image is the receiving end of one stream.
type Image struct {
	config   Config
	identity Identity
	log      *logbuf.Log
	env      *Env
	paths    []path

	timing     loss.Timing
	gaps       *loss.Gaps
	congestion *congestion.Control
	pieces     reassembly.Buffer

	start    int64  // where the image joined the stream
	skipped  int64  // bytes that an unreliable image has given up on
	rebuilt  int64  // all before it has arrived, and the subscribers have been woken for it
	consumed int64  // by the slowest subscriber, when last looked at
	received uint32 // bytes of data datagrams; see wire.Tally

	watch pathWatch

	reporter
	lifetime
}

// New returns an image that starts at its setup's position. It has no path yet.
func New(c Config, identity Identity, env *Env, now clock.Mono) *Image {
	s, position := env.Settings, c.Log.Position(c.Setup.TermID, c.Setup.TermOffset)
	m := &Image{
		config: c, identity: identity, log: c.Log, env: env, start: position, rebuilt: position, consumed: position,
		congestion: congestion.New(c.Congestion, c.Setup.MTU, now),
		timing:     loss.Timing{Delay: c.NAKDelay, Retry: c.NAKDelay * time.Duration(s.NAKUnicastRetryRatio)},
		lifetime:   lifetime{heardAt: now},
	}
	if c.Group {
		m.timing = loss.Timing{GroupSize: max(1, s.NAKMulticastGroupSize), MaxBackoff: s.NAKMulticastMaxBackoff, Rand: env.Rand}
	}
	m.gaps = loss.NewGaps(position, &m.timing)
	return m
}

// OnData takes a datagram that wire.ParseData has described as d, and reports whether it fits the
// stream's terms. Settle must follow a run of calls.
func (m *Image) OnData(d *wire.Data, datagram []byte, via Transport, from netip.AddrPort, now clock.Mono) bool {
	if d.Span > 0 {
		m.received += uint32(len(datagram))
	}
	return m.onFrames(d, datagram, via, from, now)
}

func (m *Image) onFrames(d *wire.Data, datagram []byte, via Transport, from netip.AddrPort, now clock.Mono) bool {
	l := m.log
	if int(d.TermOffset) >= l.TermLength() || int(d.TermOffset+d.Span) > l.TermLength() {
		return false
	}
	if m.phase != Active {
		return true
	}
	start := l.Position(d.TermID, d.TermOffset)
	r := loss.Range{Start: start, End: start + int64(d.Span)}
	switch {
	case m.rejection != nil:
		m.Heard(via, from, now)
	case d.Span == 0:
		m.onHeartbeat(d, start, via, from, now)
	case r.End <= m.consumed:
		m.env.System[counters.FlowControlUnderRuns].AddOwned(1)
	case m.overruns(start+int64(len(datagram))) || r.End > l.Ceiling():
		m.onOverrun(start, via, now)
	default:
		m.heardAt = now
		m.Heard(via, from, now)
		if !m.insert(r, datagram, now) && m.gaps.Wants(r) {
			m.insertFrames(start, datagram, now)
		}
	}
	return true
}

// overruns reports whether data that ends at position is more than half a term ahead of the slowest
// subscriber.
func (m *Image) overruns(position int64) bool {
	position -= int64(m.log.TermLength() / 2)
	if position > m.consumed {
		m.lookAtSubscribers()
	}
	return position > m.consumed
}

func (m *Image) lookAtSubscribers() {
	if slowest, _, ok := m.config.Subscribers.Span(); ok {
		m.consumed = max(m.consumed, min(slowest, m.gaps.Rebuilt()))
	}
}

// claim marks r as arrived, if all of it is new, and prepares the log for it.
func (m *Image) claim(r loss.Range, now clock.Mono) bool {
	taken, open := m.gaps.Take(r, now)
	if open {
		m.log.Barrier(r.End)
	}
	return taken
}

func (m *Image) insert(r loss.Range, frames []byte, now clock.Mono) bool {
	taken := m.claim(r, now)
	if taken {
		m.log.Insert(r.Start, frames)
	}
	return taken
}

// insertFrames takes the new frames of a datagram that was cut differently from those before it.
func (m *Image) insertFrames(position int64, datagram []byte, now clock.Mono) {
	for len(datagram) > 0 {
		frame, rest, span := wire.NextFrame(datagram)
		m.insert(loss.Range{Start: position, End: position + int64(span)}, frame, now)
		position, datagram = position+int64(span), rest
	}
}

// heartbeatSlack returns by how much a heartbeat may overrun and still lead to a repair. A sender that
// keeps to the window gets beyond it by padding, which ends at the start of a term. Elsewhere upstream's
// subscribers get no slack, because its programs count on losing an image once they are that far behind.
func (m *Image) heartbeatSlack(d *wire.Data) int64 {
	if d.TermOffset != 0 && m.log.ForeignConsumer() {
		return 0
	}
	return int64(m.log.MaxMessage())
}

func (m *Image) onHeartbeat(d *wire.Data, position int64, via Transport, from netip.AddrPort, now clock.Mono) {
	switch {
	case position < max(0, m.consumed-int64(m.log.TermLength())):
		m.env.System[counters.FlowControlUnderRuns].AddOwned(1)
		return
	case position > m.gaps.HighWaterMark() && m.overruns(position-m.heartbeatSlack(d)):
		m.onOverrun(position, via, now)
		return
	}
	m.env.System[counters.HeartbeatsReceived].AddOwned(1)
	m.heardAt = now
	p := m.heard(via, from, now)
	m.gaps.Reach(position, now)
	m.onPause(now)
	if d.EndOfStream || d.Failure != wire.NoFailure {
		m.recordFailure(d.Failure)
		p.ended, p.revoked, p.end = true, d.Revoked, position
		m.checkEnd(d.Revoked)
	}
}

// Settle hands new data to the subscribers, and does whatever else is due.
func (m *Image) Settle(now clock.Now) {
	if m.phase == Active && !m.config.Reliable {
		m.padGaps(now)
	}
	m.config.Counters.HighWaterMark.ProposeMax(m.gaps.HighWaterMark())
	if rebuilt := m.gaps.Rebuilt(); rebuilt > m.rebuilt {
		m.rebuilt = rebuilt
		m.config.Counters.Position.Set(rebuilt)
		shm.Fence() // a subscriber that has just armed either sees the data or is rung
		m.log.Readers().WakeAt(logbuf.NoEndOfStream, m.env.Ringer)
	}
	m.lookAtSubscribers()
	m.age(now.Mono)
	if m.repairing() {
		m.askForGaps(now)
	}
	m.report(now.Mono)
}

func (m *Image) repairing() bool { return m.phase == Active && m.config.Reliable && m.rejection == nil }

// Deadline returns when Settle is next needed.
func (m *Image) Deadline() clock.Mono {
	deadline := min(m.reportAt(), m.ageAt())
	if m.repairing() {
		deadline = min(deadline, m.gaps.Deadline())
	}
	return deadline
}

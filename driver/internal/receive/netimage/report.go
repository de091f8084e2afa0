package netimage

import (
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// ackDelay is the longest that received data goes unreported, and so bounds a Flush.
	ackDelay = 5 * time.Millisecond

	// secondLook is when the subscribers are looked at again after arming; see logbuf.Waiters.
	secondLook = 2 * time.Millisecond
)

// reporter times the status messages. They carry the position up to which all has arrived, so that
// the sender learns of delivery, and as their window what is left of the room beyond the slowest
// subscriber. The sum is the same limit that upstream's receivers offer. The farewell of an image
// whose subscribers have gone carries the position that they had read to instead.
type reporter struct {
	position, edge int64 // as last reported
	window         int32 // the congestion window then
	statusAt       clock.Mono

	// While the window waits for the subscribers.
	waitingSince, lookAt clock.Mono

	muted bool

	responseSession int32
	responseAt      clock.Mono // 0 if no response is to be announced
}

// SetResponse starts telling the sender which session answers this stream.
func (m *Image) SetResponse(sessionID int32, now clock.Mono) {
	m.responseSession, m.responseAt = sessionID, now
}

// ClearResponse undoes SetResponse.
func (m *Image) ClearResponse() { m.responseAt = 0 }

// Mute stops an image's status messages, once another has taken over its session.
func (m *Image) Mute() { m.muted = true }

// onPause answers a heartbeat at once if there is data to confirm, since a Flush may be waiting.
func (m *Image) onPause(now clock.Mono) {
	if m.gaps.Rebuilt() > m.position {
		m.statusAt = now
	}
}

func (m *Image) reportAt() clock.Mono {
	if m.muted {
		return clock.Never
	}
	at := m.statusAt
	if m.waitingSince != 0 {
		at = min(at, m.lookAt)
	}
	if m.responseAt != 0 {
		at = min(at, m.responseAt)
	}
	return at
}

func (m *Image) report(now clock.Mono) {
	if m.muted {
		return
	}
	period := m.env.Settings.StatusMessageTimeout
	if m.hasty {
		period = min(period, hastyPeriod)
	}
	flowing := m.phase == Active && m.rejection == nil
	if flowing {
		m.congestion.Grow(now)
		if m.awaitRoom(now) || m.congestion.Window() != m.window {
			m.statusAt = now
		} else if m.rebuilt > m.position {
			m.statusAt = min(m.statusAt, now.Add(ackDelay))
		}
	} else {
		m.waitingSince = 0
	}
	if now >= m.statusAt {
		m.sendStatus(now)
		m.statusAt, m.waitingSince = agent.Coarse(now, period), 0
		if flowing && m.awaitRoom(now) {
			m.statusAt = now
		}
	}
	if m.responseAt != 0 && now >= m.responseAt {
		m.send(wire.ResponseSetup{Stream: m.config.Setup.Stream, ResponseSessionID: m.responseSession}.Append(m.scratch()), now)
		m.responseAt = agent.Coarse(now, period)
	}
}

func (m *Image) currentEdge() int64 {
	return min(m.consumed+int64(m.congestion.Window()), m.log.Ceiling())
}

// awaitRoom reports whether the window has opened enough to be worth a status message. If not, and
// reading the data that has arrived would open it, it arranges to be woken when that has been read.
func (m *Image) awaitRoom(now clock.Mono) bool {
	// A step is a quarter of the window, or less if the rest would not hold a whole frame.
	window := int64(m.congestion.Window())
	step := max(0, min(window/4, window-int64(m.config.Setup.MTU)))
	wanted := m.edge + step + 1 - window // the position that the slowest subscriber must reach
	if m.currentEdge() > m.edge+step {
		return true
	}
	if m.rebuilt < wanted {
		m.waitingSince = 0
		return false
	}
	if m.waitingSince == 0 {
		m.waitingSince = now
	}
	waited := now.Sub(m.waitingSince)
	if !m.env.HasBell || m.log.ForeignConsumer() || m.consumed >= wanted { // in the last case the log lacks storage
		m.lookAt = now.Add(agent.PollInterval(waited))
		return false
	}
	m.log.Writers().Arm(bell.Receiver, wanted)
	m.lookAt = now.Add(max(secondLook, waited))
	m.lookAtSubscribers()
	return m.currentEdge() > m.edge+step
}

func (m *Image) sendStatus(now clock.Mono) {
	m.countPaths(now)
	m.checkPath(now)
	stream := m.config.Setup.Stream
	if m.rejection != nil {
		m.env.System[counters.ErrorFramesSent].AddOwned(m.send(wire.Error{
			Stream: stream, ReceiverID: m.identity.ReceiverID, GroupTag: m.identity.GroupTag,
			Code: int32(command.CodeImageRejected), Text: m.rejection,
		}.Append(m.scratch()), now))
		return
	}
	m.position, m.edge, m.window = m.rebuilt, m.currentEdge(), m.congestion.Window()
	if m.abandoned {
		m.position = m.read
	}
	m.env.System[counters.StatusMessagesSent].AddOwned(m.send(wire.Status{
		Stream: stream, TermID: m.log.TermID(m.position), TermOffset: int32(m.log.TermOffset(m.position)),
		Window: int32(max(0, m.edge-m.position)), ReceiverID: m.identity.ReceiverID, GroupTag: m.identity.GroupTag,
		EndOfStream: m.phase != Active,
		Image:       wire.ImageReport{ID: m.config.ID, Start: m.start, Skipped: m.skipped, TakesSlices: m.takesSlices()},
	}.Append(m.scratch()), now))
}

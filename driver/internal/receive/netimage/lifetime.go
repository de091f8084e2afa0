package netimage

import (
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

	drainCheckInterval = 100 * time.Millisecond
)

type lifetime struct {
	phase   Phase
	heardAt clock.Mono // when data or a heartbeat was last accepted
	checkAt clock.Mono // while draining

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
	if m.endOfStream || len(m.paths) == 0 {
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

func (m *Image) ageAt() clock.Mono {
	if m.phase == Active {
		return m.heardAt.Add(m.env.Settings.ImageLivenessTimeout)
	}
	return m.checkAt
}

func (m *Image) age(now clock.Mono) {
	switch {
	case m.phase != Active:
	case m.revoked || m.endOfStream && m.rebuilt == m.gaps.HighWaterMark():
		m.Deactivate(now)
	case now >= m.ageAt():
		m.Deactivate(now)
		m.muted = true // a sender that returns must not take the silence for a farewell
		if m.rejection == nil {
			m.log.SetReason(logbuf.ReasonTimedOut)
		}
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

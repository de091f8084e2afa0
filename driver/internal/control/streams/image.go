package streams

import (
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// ImageConfig describes a new [Image].
type ImageConfig struct {
	Log        *resource.Log
	Counters   *resource.CounterGroup
	Rebuilt    counters.Counter // the position up to which the log has no gap
	Window     int
	Scope      string // of the receive endpoint
	Source     string // the sender's address
	Untethered params.Untethered

	// OnReadersChanged is called when a subscriber joins or leaves before the end.
	OnReadersChanged func()
	// OnFree is called just before the log is deleted.
	OnFree func()
}

// Image is a log that the receiver fills from one remote session.
type Image struct {
	stream
	cfg ImageConfig
}

// AddImage registers an image. The caller then calls Offer.
func (r *Registry) AddImage(cfg ImageConfig) *Image {
	m := &Image{stream: stream{Log: cfg.Log, Counters: cfg.Counters, registry: r}, cfg: cfg}
	m.register(m, cfg.Source, cfg.Untethered, cfg.Scope)
	r.timed.Add(&m.stream)
	return m
}

// End is called when the receiver has stopped using the image. Upstream's clients
// take longer to notice than ours, so the counters stay longer for them.
func (m *Image) End() {
	if s := m.registry.cfg.Settings; m.readers.foreign > 0 {
		m.linger(s.ImageLivenessTimeout)
	} else {
		m.linger(s.TimerInterval)
	}
}

// accepting is false for an image that has no more data to give.
func (m *Image) accepting() bool {
	slowest, _, _ := m.readers.consumers.Span()
	return m.phase == active && m.Log.Reason() != logbuf.ReasonTimedOut && min(slowest, m.joinPosition()) < m.Log.EndOfStream()
}

func (m *Image) joinPosition() int64 { return m.cfg.Rebuilt.Get() }

func (m *Image) readersChanged() {
	if m.phase != active {
		m.freeIfUnused()
		return
	}
	// The receiver ends an image once no subscription wants it, so a subscription
	// that is added later must not join it.
	if index := &m.registry.index; index.firstSubscription(m.topics) == nil {
		index.removeStream(&m.stream)
	}
	m.cfg.OnReadersChanged()
}

func (m *Image) runTimers() {
	_, fastest, _ := m.readers.consumers.Span()
	m.readers.checkUntethered(fastest, m.cfg.Window)
}

func (m *Image) inUse() bool { return false }

func (m *Image) unregister() { m.cfg.OnFree() }

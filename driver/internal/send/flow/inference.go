package flow

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// settleTime is how long an upstream receiver is given to notice a loss and send a NAK.
	settleTime = 300 * time.Millisecond

	// ProbeInterval is the time between two RTT probes, while WantsProbe holds.
	ProbeInterval = 100 * time.Millisecond

	// answersNeeded is how many probes a receiver must answer. They span two heartbeat intervals, so
	// that a heartbeat has had time to reveal any loss.
	answersNeeded = 3
)

// inference is the evidence that an upstream receiver has the last quarter of its window, which it
// never reports. That data counts as delivered once the receiver has answered RTT probes that were
// sent after it, which shows that the path is open both ways, and nobody has asked for a repair.
type inference struct {
	mark   int64 // all before it had been sent by markAt
	markAt clock.Mono

	answers  int        // to probes sent since markAt
	answered clock.Mono // when the last probe that it answered was sent
	probing  bool       // its answers are needed
}

// infer confirms what can be inferred from a status message of an upstream receiver.
func (c *Control) infer(r *Receiver, s wire.Status, sent int64) {
	now := r.heardAt
	// Upstream answers the end of the stream with a farewell once it has all of it. A farewell that
	// comes late could also be that of a subscriber which closed on a broken path.
	if s.EndOfStream && c.endedAt != 0 && (now.Sub(c.endedAt) < settleTime || r.answered >= c.endedAt) {
		r.has = sent
	}
	unreported := func() bool { return r.has < r.mark && r.position+int64(s.Window/4) >= r.mark }
	if now.Sub(r.markAt) >= settleTime {
		candidate := unreported() && c.nakAt < r.markAt
		if candidate && r.answers >= answersNeeded {
			r.has = r.mark
		}
		if !candidate || r.answers >= answersNeeded {
			r.mark, r.markAt, r.answers = sent, now, 0
		}
	}
	r.probing = unreported() || c.endedAt != 0 && r.has < sent
}

// OnEnd notes that the end of the stream is about to be announced, at the position sent.
func (c *Control) OnEnd(sent int64, now clock.Mono) {
	c.endedAt = now
	for i := range c.receivers {
		r := &c.receivers[i]
		r.probing = r.markAt != 0 && r.has < sent // only upstream's receivers have a mark
	}
	c.update()
}

// WantsProbe reports whether some receiver can confirm its data only by answering RTT probes.
func (c *Control) WantsProbe() bool { return c.probing }

// OnProbeAnswer takes the answer to a probe whose timestamp was the time of its sending.
func (c *Control) OnProbeAnswer(a wire.RTT, now clock.Mono) {
	r, sentAt := c.find(a.ReceiverID), clock.Mono(a.Timestamp)
	if r == nil || sentAt <= r.answered || sentAt > now {
		return
	}
	if r.answered = sentAt; sentAt >= r.markAt {
		r.answers++
	}
}

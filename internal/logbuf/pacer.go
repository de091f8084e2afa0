package logbuf

import (
	"math"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	interval = 8 * time.Microsecond // between looks at the writer, each of which takes a cache line from it
	margin   = 32 << 10             // bytes between a flood and its reader
	// Rates in bytes a microsecond. A trickle gets a few looks to turn into a
	// flood, because it may be the reader that was holding it back.
	flood, trickle = 1000, 100
	graceLooks     = 4
	// After finding no flood, the pacer passes up to this many chances to look again.
	maxSkips = 1 << 14
)

// pacer keeps a reader some way behind a flood. Right behind it, the reader and
// its processor's prefetcher take each cache line just as the writer needs it,
// which can cost three quarters of the rate. A lone message is never held up.
type pacer struct {
	safe           int64 // the reader may start frames below this
	tail           int64 // the writer's position at the last look, or 0 before the first
	lookedAt       clock.Mono
	grace          int
	skips, penalty int
	consumers      Consumers
	counterID      int32 // the reader's
	hander
}

// caughtUp notes that the reader has found the end after n fragments.
func (p *pacer) caughtUp(n int) {
	if p.waited = true; n > 1 {
		if p.skips--; p.skips < 0 {
			p.suspect()
		}
	}
}

func (p *pacer) suspect() {
	if p.safe == math.MaxInt64 {
		p.safe, p.tail, p.lookedAt, p.grace = 0, 0, clock.Tick(), graceLooks
	}
}

// bound returns how far a reader at position may go, which is at least a frame.
func (p *pacer) bound(position int64) int64 {
	if p.due(position) {
		p.attend(position)
	}
	return p.safe
}

func (p *pacer) due(position int64) bool { return position >= min(p.safe, p.reviewAt) }

func (p *pacer) attend(position int64) {
	if position >= p.safe {
		p.await(position)
	}
	if position >= p.reviewAt {
		p.review(clock.Tick(), position, p.consumers.log.window)
		p.handing = p.handing && p.consumers.first(p.counterID) // one reader is enough
	}
}

func (p *pacer) await(position int64) {
	l := p.consumers.log
	if p.tail == 0 {
		now := clock.Tick()
		if now.Sub(p.lookedAt) > interval {
			p.relax() // there has been a pause, so this is no flood
			return
		}
		// Only growth while we spin counts: the writer may be this very goroutine.
		p.tail, p.lookedAt = l.ProducerPosition(), now
	}
	for position >= p.safe {
		now, tail := clock.SpinUntil(p.lookedAt.Add(interval)), l.ProducerPosition()
		p.waited = p.waited || now.Sub(p.lookedAt) < 2*interval // or nearly
		switch rate := (tail - p.tail) / now.Sub(p.lookedAt).Microseconds(); {
		case rate >= flood:
			p.grace, p.penalty = graceLooks, 0
		case rate >= trickle && p.grace > 0:
			p.grace--
		default:
			p.relax()
			return
		}
		if l.extended {
			slowest, _, _ := p.consumers.Span()
			if position-slowest > int64(l.window)*3/4 {
				p.relax() // the writer is about to wait for another, who may want this processor
				return
			}
		}
		p.tail, p.lookedAt, p.safe = tail, now, tail-int64(min(margin, l.TermLength()/16))
	}
}

func (p *pacer) relax() {
	p.safe, p.skips, p.penalty = math.MaxInt64, p.penalty, min(2*p.penalty+1, maxSkips)
}

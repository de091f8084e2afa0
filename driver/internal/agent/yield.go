package agent

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// briefGap is the longest gap between pieces of work through which a runner stays awake. When
	// work comes less often it sleeps at once, and so uses no more processor time than the work takes.
	briefGap = 60 * time.Microsecond

	// Yielding to a thread that never yields costs a whole time slice, whereas a thread that is woken
	// from sleep runs at once. So when two yields in close succession each take slowYield or more,
	// the runner stops yielding for backoffFactor times as long as the second took.
	slowYield     = time.Millisecond
	backoffFactor = 50
	maxBackoff    = time.Second
)

// yieldPolicy decides whether an idle runner yields its core and stays awake, or sleeps. Staying
// awake pays when more work will come sooner than it would take to sleep and be woken.
type yieldPolicy struct {
	idleSince clock.Mono    // 0 while there is work
	usualGap  time.Duration // moving average of the gaps between work

	yieldedAt clock.Mono // 0 unless the last cycle yielded
	slowAt    clock.Mono // the end of the last slow yield, or of the backoff after it
}

// shouldYield is given the start time and the work count of each cycle. It reports whether the
// runner should offer its core to other threads and then run the next cycle without sleeping.
func (p *yieldPolicy) shouldYield(now clock.Mono, work int) bool {
	p.checkYield(now)
	idle := work == 0
	if !idle && p.idleSince != 0 {
		p.usualGap += (min(now.Sub(p.idleSince), 4*briefGap) - p.usualGap) / 4
		p.idleSince = 0
		// After a single piece of work, more seldom comes until its client has had the core.
		idle = work == 1
	}
	if idle && p.idleSince == 0 {
		p.idleSince = now
	}
	if !idle || p.usualGap >= briefGap || now.Sub(p.idleSince) >= briefGap || now < p.slowAt {
		return false
	}
	p.yieldedAt = now
	return true
}

// checkYield measures the last yield, and starts a backoff after the second slow one.
func (p *yieldPolicy) checkYield(now clock.Mono) {
	if lost := now.Sub(p.yieldedAt); p.yieldedAt != 0 && lost >= slowYield {
		again := p.yieldedAt.Sub(p.slowAt) < lost
		if p.slowAt = now; again {
			p.slowAt = now.Add(min(backoffFactor*lost, maxBackoff))
		}
	}
	p.yieldedAt = 0
}

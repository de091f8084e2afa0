package agent

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// briefGap is the longest pause in a run of work that a runner waits out awake. At lower rates
	// it sleeps at once, and so uses no more time than its work takes.
	briefGap = 60 * time.Microsecond

	// A thread that yields to one which does not loses a whole time slice, where a sleeper would
	// have been let back in at once. When yields of slowYield or more follow each other closely, a
	// runner sleeps instead for restFactor times as long as the last.
	slowYield  = time.Millisecond
	restFactor = 50
	maxRest    = time.Second
)

// pace predicts whether more work will come sooner than it would take to sleep and be woken.
type pace struct {
	idleSince clock.Mono    // 0 while there is work
	usualGap  time.Duration // moving average of the idle spells

	yieldedAt clock.Mono // 0 unless the last cycle yielded
	slowAt    clock.Mono // when the last slow yield, or the rest after it, ended
}

// shouldYield takes the start and the work of each cycle, and reports whether to offer the core to
// other threads and go on.
func (p *pace) shouldYield(now clock.Mono, work int) bool {
	p.checkYield(now)
	idle := work == 0
	if !idle && p.idleSince != 0 {
		p.usualGap += (min(now.Sub(p.idleSince), 4*briefGap) - p.usualGap) / 4
		p.idleSince = 0
		// A lone piece of work is seldom followed by more until its client has run.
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

func (p *pace) checkYield(now clock.Mono) {
	if lost := now.Sub(p.yieldedAt); p.yieldedAt != 0 && lost >= slowYield {
		again := p.yieldedAt.Sub(p.slowAt) < lost
		if p.slowAt = now; again {
			p.slowAt = now.Add(min(restFactor*lost, maxRest))
		}
	}
	p.yieldedAt = 0
}

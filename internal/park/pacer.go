package park

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/idle"
	"github.com/aeron/aeron/internal/clock"
)

const (
	// A Pacer starts a wait by yielding, if the last one was short enough for that to pay.
	paceYield, shortWait = 200 * time.Microsecond, 400 * time.Microsecond
	minNap, maxNap       = 30 * time.Microsecond, time.Millisecond
	// After this long its pauses grow to lonePoll.
	paceBriskly = time.Second

	// A brisk queue polls with a Pacer for briskFor. At most maxBrisk do so at once, which bounds the processor time.
	briskFor = 4 * time.Millisecond
	maxBrisk = 4
)

// Pacer is an idle strategy for changes that wake nobody, such as those by upstream's programs, but that should be seen soon.
// Each pause is a small part of the wait so far, which bounds both the added delay and the processor time. The zero value works.
type Pacer struct {
	// Least, if set, is the shortest pause.
	Least time.Duration

	since clock.Mono    // the start of the wait, or 0
	last  time.Duration // the length of the one before
}

// Waited returns how long there has been no work.
func (p *Pacer) Waited() time.Duration {
	if p.since == 0 {
		return 0
	}
	return clock.Tick().Sub(p.since)
}

// Idle pauses if there was no work.
func (p *Pacer) Idle(work int) {
	switch waited := p.Waited(); {
	case work > 0:
		if p.since != 0 {
			p.since, p.last = 0, waited
		}
	case p.since == 0:
		p.since = clock.Tick()
	case waited < paceYield && p.last < shortWait && p.Least == 0:
		idle.Yield{}.Idle(0)
	case waited < paceBriskly:
		nap(min(max(waited/6, minNap, p.Least), maxNap))
	default:
		time.Sleep(lonePoll)
	}
}

var brisk atomic.Int64 // how many goroutines are in pollBriskly

// pollBriskly takes the place of a spin.
func (q *Queue) pollBriskly(try func() bool) bool {
	defer brisk.Add(-1)
	if brisk.Add(1) > maxBrisk {
		return q.spin(try)
	}
	// A goroutine that the caller has just woken waits on this processor, and another would take it only after 50 µs.
	runtime.Gosched()
	defer q.pacer.Idle(1)
	for !try() {
		if q.pacer.Waited() > briskFor {
			return false
		}
		q.pacer.Idle(0)
	}
	return true
}

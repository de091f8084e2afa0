// Package agent runs the driver's duty cycles: it gives them queues to talk through, timers, and a
// way to sleep until a socket, a bell, a queue or a deadline needs them.
package agent

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// yieldInterval bounds how long a runner that always has work keeps other goroutines from its
// processor. The runtime alone would let it run for 10 ms.
const yieldInterval = 500 * time.Microsecond

// Duty is one agent's cycle.
type Duty interface {
	// DoWork does a bounded amount of work without blocking and reports how much.
	DoWork(now clock.Now) int

	// Rest is called before the runner sleeps. It arms whatever must wake the duty, and returns
	// the latest time for the next DoWork. A time that is not after now prevents the sleep.
	// A runner that has an idle strategy, or is stepped by hand, never calls it.
	Rest(now clock.Now) clock.Mono
}

// Idler is an idle strategy: it is told after each cycle how much work was done.
type Idler interface {
	Idle(work int)
}

// Runner runs the duties that share one Poller.
type Runner struct {
	clock   clock.Clock
	poller  *Poller
	duties  []Duty
	stopped atomic.Bool
}

// NewRunner returns a runner of duties, all of which must have been built on p.
func NewRunner(c clock.Clock, p *Poller, duties ...Duty) *Runner {
	return &Runner{clock: c, poller: p, duties: duties}
}

// Step runs one cycle on the caller's goroutine and reports the work done.
func (r *Runner) Step() int { return r.step(r.clock.Now()) }

func (r *Runner) step(now clock.Now) int {
	work := r.poller.dispatch(now)
	for _, d := range r.duties {
		work += d.DoWork(now)
	}
	return work
}

// Run cycles until Stop. With a nil idler it sleeps whenever there is nothing to do.
func (r *Runner) Run(idler Idler) {
	var (
		yieldAt clock.Mono
		policy  yieldPolicy
	)
	for !r.stopped.Load() {
		now := r.clock.Now()
		work := r.step(now)
		switch {
		case idler != nil:
			idler.Idle(work)
		case r.poller.ownsProcessor() && policy.shouldYield(now.Mono, work):
			clock.YieldThread()
		case work == 0:
			r.rest(now)
		}
		if now.Mono >= yieldAt && !r.poller.ownsProcessor() {
			runtime.Gosched()
			yieldAt = now.Mono + clock.Mono(yieldInterval)
		}
	}
}

func (r *Runner) rest(now clock.Now) {
	deadline := clock.Never
	for _, d := range r.duties {
		deadline = min(deadline, d.Rest(now))
	}
	if deadline > now.Mono {
		r.poller.sleep(now.Mono, deadline)
	}
}

// Stop makes Run return after the cycle in progress. It is safe from any goroutine.
func (r *Runner) Stop() {
	r.stopped.Store(true)
	r.poller.Wake()
}

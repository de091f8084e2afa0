// Package idle holds strategies for what a duty cycle does when it finds no
// work. They trade processor time for the delay before new work is noticed.
//
//	strategy := idle.NewBackoff()
//	for ctx.Err() == nil {
//		n, err := sub.Poll(handler, 64)
//		...
//		strategy.Idle(n)
//	}
//
// A program that need not drive its own cycle can block in Send and Receive
// instead, which wake sooner than any sleeping strategy and cost less.
package idle

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// Strategy waits between the turns of one duty cycle.
type Strategy interface {
	// Idle is called after each turn with the amount of work that it did.
	// It returns at once if there was any.
	Idle(work int)
}

// Spin never gives up the processor. It has the lowest latency, and needs a
// core to itself.
type Spin struct{}

// Idle lets some tens of nanoseconds pass if there was no work. Polling any
// sooner would take the cache line away from a writer that is still filling it.
func (Spin) Idle(work int) {
	if work <= 0 {
		clock.Tick()
	}
}

// Yield lets other goroutines and threads run, but never sleeps.
type Yield struct{}

// Idle yields if there was no work.
func (Yield) Idle(work int) {
	if work <= 0 {
		shareProcessor()
		clock.YieldThread()
	}
}

// Sleep sleeps for a fixed period. On Linux that can be shorter than the
// millisecond to which an idle Go runtime rounds its timers.
type Sleep time.Duration

// Idle sleeps if there was no work.
func (s Sleep) Idle(work int) {
	if work <= 0 {
		sleep(time.Duration(s))
	}
}

// Backoff spins, then yields, then sleeps for doubling periods, and starts
// again when there is work. One Backoff serves one goroutine.
type Backoff struct {
	Spins, Yields      int           // turns spent in each of the first two phases
	MinSleep, MaxSleep time.Duration // the first and the longest sleep

	turns  int
	period time.Duration
}

// NewBackoff returns Aeron's usual Backoff: 10 spins, 20 yields, and sleeps
// from a microsecond to a millisecond.
func NewBackoff() *Backoff {
	return &Backoff{Spins: 10, Yields: 20, MinSleep: time.Microsecond, MaxSleep: time.Millisecond}
}

// Idle takes the next step if there was no work.
func (b *Backoff) Idle(work int) {
	switch {
	case work > 0:
		b.turns, b.period = 0, 0
	case b.turns < b.Spins:
		b.turns++
	case b.turns-b.Spins < b.Yields:
		b.turns++
		Yield{}.Idle(0)
	default:
		b.period = min(max(2*b.period, b.MinSleep, 1), b.MaxSleep)
		sleep(b.period)
	}
}

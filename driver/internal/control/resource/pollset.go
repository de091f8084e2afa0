package resource

import (
	"time"

	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/clock"
)

const (
	// An item stops being hot after coolAfter without work. All items are swept in
	// batches of sweepBatch, one batch per sweepInterval.
	coolAfter     = 100 * time.Millisecond
	sweepInterval = 500 * time.Microsecond
	sweepBatch    = 256

	// An item that has just had work is likely to have more before a sleep could end.
	// So the conductor spins for spinTime, and then sleeps for longer and longer: up to
	// longestPause while any item is hot, and for quietPause when none is.
	spinTime     = 20 * time.Microsecond
	longestPause = time.Millisecond
	quietPause   = 10 * time.Millisecond
)

// Pollable is something to poll.
type Pollable interface {
	// Poll reports whether there was anything to do. It may remove its own item.
	Poll(now clock.Now) bool
}

// PollSet polls the streams that cannot wake the conductor: those with one of
// upstream's publishers, and sparse logs that still have to grow. An item that had
// work lately is hot, and is polled in every cycle. The rest are polled a batch at a
// time, so the cost depends on the busy streams only. The zero value is ready to use.
type PollSet struct {
	all, hot orderedset.Set[Pollable]
	activeAt map[Pollable]clock.Mono // when each hot item last had work
	latest   clock.Mono
	cursor   int
	sweepAt  clock.Mono
}

// Add starts polling item.
func (l *PollSet) Add(item Pollable) { l.all.Add(item) }

// Remove stops polling item.
func (l *PollSet) Remove(item Pollable) {
	l.all.Remove(item)
	l.cool(item)
}

// Poll visits the items that are due and returns how many had work.
func (l *PollSet) Poll(now clock.Now) int {
	work := 0
	for item := range l.hot.Backward() {
		if l.visit(item, now) {
			work++
		} else if now.Mono.Sub(l.activeAt[item]) > coolAfter {
			l.cool(item)
		}
	}
	if now.Mono < l.sweepAt {
		return work
	}
	l.sweepAt = now.Mono.Add(sweepInterval)
	for n := min(l.all.Len(), sweepBatch); n > 0 && l.all.Len() > 0; n-- {
		l.cursor = (l.cursor + 1) % l.all.Len()
		if l.visit(l.all.At(l.cursor), now) {
			work++
		}
	}
	return work
}

func (l *PollSet) visit(item Pollable, now clock.Now) bool {
	if !item.Poll(now) {
		return false
	}
	if l.all.Has(item) {
		if l.activeAt == nil {
			l.activeAt = make(map[Pollable]clock.Mono)
		}
		l.hot.Add(item)
		l.activeAt[item], l.latest = now.Mono, now.Mono
	}
	return true
}

func (l *PollSet) cool(item Pollable) {
	l.hot.Remove(item)
	delete(l.activeAt, item)
}

// Due returns the latest time for the next Poll.
func (l *PollSet) Due(now clock.Mono) clock.Mono {
	switch quiet := now.Sub(l.latest); {
	case l.all.Len() == 0:
		return clock.Never
	case l.hot.Len() == 0:
		return now.Add(quietPause)
	case quiet < spinTime:
		return now
	default:
		return now.Add(min(quiet/2, longestPause))
	}
}

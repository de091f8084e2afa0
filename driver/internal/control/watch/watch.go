// Package watch polls the streams that cannot wake the conductor: those with an
// upstream publisher, and sparse logs that still have to grow. A stream that
// has needed attention lately is polled in every cycle, and the rest a few at a
// time, so the cost follows the busy streams.
package watch

import (
	"time"

	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/clock"
)

const (
	coolAfter     = 100 * time.Millisecond
	sweepInterval = 500 * time.Microsecond
	sweepBatch    = 256

	// Just after a stream has needed attention it is likely to do so again, sooner
	// than a sleep would end.
	spinTime     = 20 * time.Microsecond
	longestPause = time.Millisecond
	quietPause   = 10 * time.Millisecond
)

// Item is something to poll.
type Item interface {
	// Poll reports whether there was anything to do. It may remove its own item.
	Poll(now clock.Now) bool
}

// List holds items. The zero value is ready to use.
type List struct {
	all, hot roster.Set[Item]
	activeAt map[Item]clock.Mono // of the hot ones
	latest   clock.Mono
	cursor   int
	sweepAt  clock.Mono
}

// Add starts polling item.
func (l *List) Add(item Item) { l.all.Add(item) }

// Remove stops polling item.
func (l *List) Remove(item Item) {
	l.all.Remove(item)
	l.cool(item)
}

// Poll visits the items that are due and returns how many had work.
func (l *List) Poll(now clock.Now) int {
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

func (l *List) visit(item Item, now clock.Now) bool {
	if !item.Poll(now) {
		return false
	}
	if l.all.Has(item) {
		if l.activeAt == nil {
			l.activeAt = make(map[Item]clock.Mono)
		}
		l.hot.Add(item)
		l.activeAt[item], l.latest = now.Mono, now.Mono
	}
	return true
}

func (l *List) cool(item Item) {
	l.hot.Remove(item)
	delete(l.activeAt, item)
}

// Due returns when Poll is next needed at the latest.
func (l *List) Due(now clock.Mono) clock.Mono {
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

// Package loss finds the gaps in a received stream, and decides when to ask for them.
package loss

import (
	"slices"
	"sort"

	"github.com/aeron/aeron/internal/clock"
)

// MaxGaps is how many separate gaps one stream keeps. Data that would open another is dropped, and
// asked for again with its neighbours.
const MaxGaps = 1024

// Range is the positions from Start up to End.
type Range struct{ Start, End int64 }

type gap struct {
	Range
	counted int64      // bytes before this position have been reported as lost
	since   clock.Mono // when it was found, last asked for, or last shrank
	asked   int32      // requests since then
	draw    float32    // its random share of a group's back-off
}

// Gaps knows which parts of a stream have arrived. It keeps them in its own memory, so it never
// reads the log and does not need the log to be blank.
type Gaps struct {
	timing *Timing
	gaps   []gap // in order, never empty or touching
	high   int64
	due    clock.Mono // nothing is to be asked for before this
}

// NewGaps returns the record of a stream that starts at position.
func NewGaps(position int64, timing *Timing) *Gaps {
	return &Gaps{timing: timing, high: position, due: clock.Never}
}

// HighWaterMark returns the furthest position that the sender is known to have reached.
func (g *Gaps) HighWaterMark() int64 { return g.high }

// Rebuilt returns the position up to which everything has arrived.
func (g *Gaps) Rebuilt() int64 {
	if len(g.gaps) > 0 {
		return g.gaps[0].Start
	}
	return g.high
}

// First returns the oldest gap.
func (g *Gaps) First() (Range, bool) {
	if len(g.gaps) == 0 {
		return Range{}, false
	}
	return g.gaps[0].Range, true
}

// Reach notes that the sender has reached position, so that whatever has not arrived is missing.
func (g *Gaps) Reach(position int64, now clock.Mono) {
	if position <= g.high {
		return
	}
	if n := len(g.gaps); n == 0 || g.gaps[n-1].End != g.high {
		g.gaps = append(g.gaps, gap{Range: Range{Start: g.high}, counted: g.high, since: now, draw: g.timing.draw()})
	}
	last := &g.gaps[len(g.gaps)-1]
	last.End, last.asked, g.high = position, 0, position
	g.due = min(g.due, g.timing.next(last))
}

// Take marks r as arrived, provided that all of it was missing or new. It also reports whether what
// follows r is still to come.
func (g *Gaps) Take(r Range, now clock.Mono) (taken, open bool) {
	if r.Start >= g.high && len(g.gaps) >= MaxGaps {
		g.Reach(r.End, now)
		return false, false
	}
	if r.Start >= g.high {
		g.Reach(r.Start, now)
		g.high = r.End
		return true, true
	}
	i := g.after(r.Start)
	if i == len(g.gaps) {
		return false, false
	}
	found := &g.gaps[i]
	trailing := found.End == g.high
	if r.Start < found.Start || r.End > found.End && !trailing {
		return false, false
	}
	open = r.End < found.End || trailing
	switch left, right := r.Start > found.Start, r.End < found.End; {
	case left && len(g.gaps) >= MaxGaps && open:
		return false, false
	case left && right:
		g.gaps = slices.Insert(g.gaps, i, *found)
		g.gaps[i].End = r.Start
		g.gaps[i+1].shrink(r.End, now)
	case left:
		found.End = r.Start
	case right:
		found.shrink(r.End, now)
	default:
		g.gaps = slices.Delete(g.gaps, i, i+1)
	}
	g.high = max(g.high, r.End)
	return true, open
}

// shrink moves the gap's start. The rest of its repair is probably on the way, so the retry timer
// starts again.
func (g *gap) shrink(start int64, now clock.Mono) {
	g.Start = start
	if g.asked > 0 {
		g.since, g.asked = now, 1
	}
}

// after returns the index of the first gap that ends after position.
func (g *Gaps) after(position int64) int {
	return sort.Search(len(g.gaps), func(i int) bool { return g.gaps[i].End > position })
}

// Wants reports whether any of r is missing or new.
func (g *Gaps) Wants(r Range) bool {
	i := g.after(r.Start)
	return r.End > g.high || i < len(g.gaps) && g.gaps[i].Start < r.End
}

// Deadline returns when Ask is next needed.
func (g *Gaps) Deadline() clock.Mono {
	if len(g.gaps) == 0 {
		return clock.Never
	}
	return g.due
}

// Retime makes the next Ask reconsider every gap. Call it after the timing has changed.
func (g *Gaps) Retime() { g.due = 0 }

// Ask calls ask for the gaps that are due, oldest first and a bounded number at a time. Its second
// argument is how many of the gap's bytes no earlier call has covered. It must not change g.
func (g *Gaps) Ask(now clock.Mono, ask func(r Range, newlyLost int64)) (asked int) {
	if now < g.due {
		return 0
	}
	g.due = clock.Never
	for i := range g.gaps {
		gap := &g.gaps[i]
		if g.timing.next(gap) <= now {
			if asked == askBatch {
				g.due = now.Add(askPause)
				break
			}
			ask(gap.Range, max(0, gap.End-max(gap.Start, gap.counted)))
			gap.counted, gap.since, gap.draw = gap.End, now, g.timing.draw()
			gap.asked = min(gap.asked+1, maxDoublings+1)
			asked++
		}
		g.due = min(g.due, g.timing.next(gap))
	}
	return asked
}

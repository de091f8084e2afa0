package resend

import (
	"slices"
	"sort"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// maxRepairs bounds each of the lists of Backlog. What does not fit is asked for again.
const maxRepairs = 2048

// Backlog holds the ranges of a stream that wait to be sent again, and those whose repair is still on its
// way. Receivers repeat their requests, upstream's every 100 µs, and each repeat would otherwise cost
// another repair. The zero value is empty.
type Backlog struct {
	waiting []Range      // in order, and not overlapping
	sent    []sentRepair // oldest first
}

type sentRepair struct {
	Range
	until clock.Mono // a request that comes before this was made before the repair could arrive
}

// Add takes a request, and returns how many bytes of it are news.
func (q *Backlog) Add(r Range, now clock.Mono) int64 {
	q.expire(now)
	if slices.ContainsFunc(q.sent, func(s sentRepair) bool { return s.Start <= r.Start && r.Start < s.End }) {
		return 0
	}
	i := sort.Search(len(q.waiting), func(i int) bool { return q.waiting[i].End > r.Start })
	if i < len(q.waiting) {
		r.End = min(r.End, q.waiting[i].Start)
	}
	if r.End <= r.Start || len(q.waiting) == maxRepairs {
		return 0
	}
	q.waiting = slices.Insert(q.waiting, i, r)
	return r.End - r.Start
}

// Extend moves the end of r, if that is the last range that waits.
func (q *Backlog) Extend(r Range, end int64) {
	if last := len(q.waiting) - 1; last >= 0 && q.waiting[last] == r {
		q.waiting[last].End = max(r.End, end)
	}
}

func (q *Backlog) expire(now clock.Mono) {
	n := 0
	for n < len(q.sent) && q.sent[n].until <= now {
		n++
	}
	q.sent = slices.Delete(q.sent, 0, n)
}

// First returns the earliest range that waits.
func (q *Backlog) First() (Range, bool) {
	if len(q.waiting) == 0 {
		return Range{}, false
	}
	return q.waiting[0], true
}

// Sent says that the first range has been sent as far as end, on a path with that round trip.
func (q *Backlog) Sent(end int64, rtt time.Duration, now clock.Mono) {
	first := &q.waiting[0]
	if q.expire(now); rtt > 0 && len(q.sent) < maxRepairs {
		q.sent = append(q.sent, sentRepair{Range{Start: first.Start, End: end}, now.Add(rtt)})
	}
	if first.Start = end; end >= first.End {
		q.Drop()
	}
}

// Drop forgets the first range.
func (q *Backlog) Drop() { q.waiting = slices.Delete(q.waiting, 0, 1) }

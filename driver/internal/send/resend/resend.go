// Package resend decides which NAKs a sender answers, and when.
package resend

import (
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// Range is the positions from Start up to End.
type Range struct{ Start, End int64 }

// Queue holds the repairs that are waiting to be sent, and remembers recent ones to suppress repeats.
type Queue struct {
	Delay  time.Duration // before a NAK is answered
	Linger time.Duration // afterwards, NAKs that start in its range are taken for repeats
	Max    int           // ranges remembered
	Group  bool          // otherwise only the latest answer is remembered

	ranges []repair // oldest first; those answered precede those waiting
}

type repair struct {
	Range
	at       clock.Mono // when it is or was to be answered
	answered bool
}

// OnNAK takes a request for r. It reports false if there was no room to remember it.
func (s *Queue) OnNAK(r Range, now clock.Mono) bool {
	s.ranges = slices.DeleteFunc(s.ranges, func(e repair) bool { return e.answered && now.Sub(e.at) >= s.Linger })
	if slices.ContainsFunc(s.ranges, func(e repair) bool { return e.Start <= r.Start && r.Start < e.End }) {
		return true
	}
	if len(s.ranges) > 0 && s.ranges[0].answered {
		// A group's repeats come close behind the first request, so a full queue forgets its
		// oldest answer after a tenth of the linger time.
		if !s.Group || len(s.ranges) >= s.Max && now.Sub(s.ranges[0].at) >= s.Linger/10 {
			s.ranges = slices.Delete(s.ranges, 0, 1)
		}
	}
	if len(s.ranges) >= max(s.Max, 1) {
		return false
	}
	s.ranges = append(s.ranges, repair{Range: r, at: now.Add(s.Delay)})
	return true
}

// Deadline returns when Next will have something.
func (s *Queue) Deadline() clock.Mono {
	if e := s.waiting(); e != nil {
		return e.at
	}
	return clock.Never
}

// Next returns a range that is to be sent again now.
func (s *Queue) Next(now clock.Mono) (Range, bool) {
	e := s.waiting()
	if e == nil || e.at > now {
		return Range{}, false
	}
	e.at, e.answered = now, true
	return e.Range, true
}

func (s *Queue) waiting() *repair {
	for i := range s.ranges {
		if !s.ranges[i].answered {
			return &s.ranges[i]
		}
	}
	return nil
}

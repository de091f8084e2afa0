package agent

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// Alarm is one item's place in a Schedule. The zero value with Item set is ready for use.
type Alarm[T any] struct {
	Item  T
	at    clock.Mono
	index int // in the heap, plus one; 0 when not set
}

// Schedule orders items by when they are next due, so that an agent visits only the streams that
// need it. The zero value is empty. It is a binary heap, written out because container/heap takes
// nearly twice as long for each alarm.
type Schedule[T any] struct {
	heap []*Alarm[T]
}

// NoLaterThan makes a go off at the given time, unless it is set to go off sooner. An early alarm
// is left in place, so that a busy item does not move in the heap each time its deadline is put off.
func (s *Schedule[T]) NoLaterThan(a *Alarm[T], at clock.Mono) {
	if at == clock.Never || a.index != 0 && a.at <= at {
		return
	}
	if a.index == 0 {
		s.heap = append(s.heap, a)
		a.index = len(s.heap)
	}
	a.at = at
	s.sift(a, a.index-1)
}

// Cancel unsets a.
func (s *Schedule[T]) Cancel(a *Alarm[T]) {
	if a.index == 0 {
		return
	}
	end := len(s.heap) - 1
	last := s.heap[end]
	s.heap[end] = nil
	s.heap = s.heap[:end]
	if last != a {
		s.sift(last, a.index-1)
	}
	a.index = 0
}

// Next returns when the first alarm goes off, or clock.Never.
func (s *Schedule[T]) Next() clock.Mono {
	if len(s.heap) == 0 {
		return clock.Never
	}
	return s.heap[0].at
}

// Pop unsets the first alarm and returns its item, if it is due.
func (s *Schedule[T]) Pop(now clock.Mono) (item T, ok bool) {
	if s.Next() > now {
		return item, false
	}
	a := s.heap[0]
	s.Cancel(a)
	return a.Item, true
}

// sift puts a in the heap, starting at the vacant index i and moving up or down.
func (s *Schedule[T]) sift(a *Alarm[T], i int) {
	for i > 0 && s.heap[(i-1)/2].at > a.at {
		i = s.fill(i, (i-1)/2)
	}
	for child := 2*i + 1; child < len(s.heap); child = 2*i + 1 {
		if child+1 < len(s.heap) && s.heap[child+1].at < s.heap[child].at {
			child++
		}
		if s.heap[child].at >= a.at {
			break
		}
		i = s.fill(i, child)
	}
	s.heap[i], a.index = a, i+1
}

func (s *Schedule[T]) fill(vacant, from int) int {
	s.heap[vacant] = s.heap[from]
	s.heap[vacant].index = vacant + 1
	return from
}

// Coarse returns a time at most period after now. Long periods end on a common grid, so that the
// timers of many idle streams share their wake-ups.
func Coarse(now clock.Mono, period time.Duration) clock.Mono {
	const grid = 1 << 23 // about 8 ms
	if period < 8*grid {
		return now.Add(period)
	}
	return now.Add(period) &^ (grid - 1)
}

// The bounds of PollInterval.
const (
	minPollInterval = 20 * time.Microsecond
	MaxPollInterval = time.Millisecond
)

// PollInterval returns how long to wait before polling again for a process that cannot ring a bell,
// such as one of upstream's clients, when it has been inactive for the given time.
func PollInterval(inactive time.Duration) time.Duration {
	return min(max(inactive/2, minPollInterval), MaxPollInterval)
}

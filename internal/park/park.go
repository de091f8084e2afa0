// Package park puts a goroutine to sleep until something in shared memory
// changes. It sleeps on a channel or in Go's poller, so it holds no thread.
package park

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// A wait spins first, which spares a busy stream the cost of sleeping. It spins longer
	// if no wake-up will come, because an idle Go runtime has no timer below 1 ms.
	spin       = 50 * time.Microsecond
	spinUnrung = 200 * time.Microsecond
	// After a spin that fails, up to this many waits go without one.
	maxSkips = 64
	// No attempt, with its reading of the clock, takes less time than this.
	quickestAttempt = 20 * time.Nanosecond

	// A writer can overlook a waiter that has only just armed: see logbuf.Waiters. So a
	// waiter keeps trying for settle after arming, which makes a lost wake-up very rare,
	// and then sleeps for at most lastBackstop, which makes it only a delay.
	settle       = 2 * time.Microsecond
	lastBackstop = 4 * time.Second

	// If no wake-up will come, the waiter polls. Its period grows with the wait and with
	// the number of polling goroutines, which bounds both delay and processor time.
	firstPoll   = time.Millisecond
	lonePoll    = 4 * time.Millisecond
	pollPerPeer = 100 * time.Microsecond
	lastPoll    = 100 * time.Millisecond
)

// Backstop is the first timeout of a goroutine that expects a wake-up. It is a
// variable so that a test can raise it, to show that no wake-up is lost.
var Backstop = 40 * time.Millisecond

var polling atomic.Int64 // how many goroutines are asleep between polls

// Spot is where goroutines wait for one kind of change. They take turns, so a
// change wakes one of them, however many there are.
type Spot struct {
	lot   *Lot
	pause time.Duration
	turn  chan struct{}
	wake  chan struct{}

	// These belong to the holder of the turn.
	timer          *time.Timer
	due            clock.Mono // when the timer fires, or 0
	skips, penalty int
	unrung         bool
}

// Init places the spot in a lot. pause is the least time between two attempts
// while spinning.
func (s *Spot) Init(lot *Lot, pause time.Duration) {
	*s = Spot{lot: lot, pause: pause, turn: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
}

// Notify makes the waiting goroutine try again.
func (s *Spot) Notify() {
	select {
	case s.wake <- struct{}{}:
		s.lot.rouse(s.wake)
	default:
	}
}

// Wait calls try until it succeeds, or returns the context's error. Before each
// sleep it calls arm, which arranges for Notify and reports whether that is
// sure to follow a change; if not, Wait polls.
func (s *Spot) Wait(ctx context.Context, try, arm func() bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.lot.Pump != nil {
		// Pump runs callbacks, which may wait on this spot too. Taking turns would deadlock them.
		own := Spot{lot: s.lot, pause: s.pause, wake: s.wake}
		return own.wait(ctx, try, arm)
	}
	select {
	case s.turn <- struct{}{}:
	default:
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-s.turn }()
	return s.wait(ctx, try, arm)
}

func (s *Spot) wait(ctx context.Context, try, arm func() bool) error {
	start := clock.Tick()
	if s.spin(try) {
		return nil
	}
	for {
		if s.lot.Pump != nil {
			s.lot.Pump()
		}
		s.unrung = !arm() || s.lot.Pump != nil
		if s.keepTrying(try, settle) {
			return nil
		}
		if err := s.sleep(ctx, start); err != nil {
			return err
		}
		if try() {
			return nil
		}
	}
}

func (s *Spot) spin(try func() bool) bool {
	if s.skips > 0 {
		s.skips--
		return try()
	}
	period := spin
	if s.unrung {
		period = spinUnrung
	}
	if s.keepTrying(try, period) {
		s.penalty = 0
		return true
	}
	s.skips, s.penalty = s.penalty, min(2*s.penalty+1, maxSkips)
	return false
}

// keepTrying calls try until it succeeds or period has passed. It also counts
// the attempts, because a coarse clock may not advance for many periods.
func (s *Spot) keepTrying(try func() bool, period time.Duration) bool {
	t := clock.Tick()
	for end, left := t.Add(period), period; !try(); left -= quickestAttempt {
		if t >= end || left <= 0 {
			return false
		}
		t = clock.SpinUntil(t.Add(s.pause))
	}
	return true
}

func (s *Spot) sleep(ctx context.Context, start clock.Mono) error {
	t := clock.Tick()
	period := max(min(4*t.Sub(start), lastBackstop), Backstop)
	if s.unrung {
		peers := polling.Add(1)
		defer polling.Add(-1)
		period = min(max(t.Sub(start)/8, firstPoll), max(lonePoll, time.Duration(peers)*pollPerPeer), lastPoll)
	}
	select {
	case <-s.lot.watch:
		return s.lot.listen(ctx, s.wake, t.Add(period))
	default:
	}
	// A timer that is due soon enough is left running: setting one can cost the
	// wake-up of another thread.
	if s.timer == nil {
		s.timer, s.due = time.NewTimer(period), t.Add(period)
	} else if s.due <= t || s.due > t.Add(period) {
		s.timer.Reset(period)
		s.due = t.Add(period)
	}
	select {
	case <-s.wake:
	case <-s.lot.watch:
		return s.lot.listen(ctx, s.wake, t.Add(period))
	case <-s.timer.C:
		s.due = 0
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

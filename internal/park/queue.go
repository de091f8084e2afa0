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
	spin           = 50 * time.Microsecond
	spinBeforePoll = 200 * time.Microsecond
	// A change that comes through the driver takes a round trip of several threads.
	remoteSpin = 100 * time.Microsecond
	// Whoever makes the change may be waiting for this processor, so a spin yields it after this long, or
	// from the start if the driver has a part in it.
	yieldAfter = 5 * time.Microsecond
	// A yield that lasts longer than slowYield went to a thread that keeps the processor, which a sleeper
	// would have preempted. Spins then do not yield for a while.
	slowYield, yieldBan = time.Millisecond, 100 * time.Millisecond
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
	// A long wait polls on a grid of times, so that one wake-up of the process serves every such waiter.
	// The grid has steps of lonePoll, or of Group.IdlePoll once the wait has lasted for longWait.
	longWait = 2 * time.Second
)

// Backstop is the first timeout of a goroutine that expects a wake-up. It is a
// variable so that a test can raise it, to show that no wake-up is lost.
var Backstop = 40 * time.Millisecond

var polling atomic.Int64 // how many goroutines are asleep between polls

// Queue is a wait queue: goroutines wait on it for one kind of change. They take turns, so a
// change wakes one of them, however many there are.
type Queue struct {
	// Remote says that changes come from the network. It is set before the first wait.
	Remote bool
	// Brisk has a wait that gets no wake-up poll often at first, at some cost in processor time. It is set before the first wait.
	Brisk bool

	group *Group
	pause time.Duration
	turn  chan struct{}
	wake  chan struct{}

	// These belong to the holder of the turn.
	timer          *time.Timer
	due            clock.Mono // when the timer fires, or 0
	skips, penalty int
	polls          bool
	pacer          Pacer
	yieldFrom      clock.Mono // the end of the ban on yielding
}

// Init adds the queue to a group. pause is the least time between two attempts
// while spinning.
func (q *Queue) Init(group *Group, pause time.Duration) {
	*q = Queue{group: group, pause: pause, turn: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
}

// Notify makes the waiting goroutine try again.
func (q *Queue) Notify() {
	select {
	case q.wake <- struct{}{}:
		q.group.interruptIfListening(q.wake)
	default:
	}
}

// Wait calls try until it succeeds, or returns the context's error. Before each
// sleep it calls arm, which arranges for Notify and reports whether that is
// sure to follow a change; if not, Wait polls.
func (q *Queue) Wait(ctx context.Context, try, arm func() bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if q.group.DoWork != nil {
		// DoWork runs callbacks, which may wait on this queue too. Taking turns would deadlock them.
		own := Queue{Remote: q.Remote, group: q.group, pause: q.pause, wake: q.wake}
		return own.wait(ctx, try, arm)
	}
	select {
	case q.turn <- struct{}{}:
	default:
		select {
		case q.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-q.turn }()
	return q.wait(ctx, try, arm)
}

func (q *Queue) wait(ctx context.Context, try, arm func() bool) error {
	start := clock.Tick()
	if q.Brisk && q.polls {
		if q.pollBriskly(try) {
			return nil
		}
	} else if q.spin(try) {
		return nil
	}
	for {
		if q.group.DoWork != nil {
			q.group.DoWork()
		}
		q.polls = !arm() || q.group.DoWork != nil
		if q.keepTrying(try, settle, settle) {
			return nil
		}
		if err := q.sleep(ctx, start); err != nil {
			return err
		}
		if try() {
			return nil
		}
	}
}

func (q *Queue) spin(try func() bool) bool {
	if q.skips > 0 {
		q.skips--
		return try()
	}
	period, yieldAfter := spin, yieldAfter
	if q.Remote {
		period, yieldAfter = remoteSpin, 0
	}
	if q.polls {
		period = spinBeforePoll
	}
	if q.keepTrying(try, period, yieldAfter) {
		q.penalty = 0
		return true
	}
	q.skips, q.penalty = q.penalty, min(2*q.penalty+1, maxSkips)
	return false
}

// keepTrying calls try until it succeeds or period has passed. It also counts
// the attempts, because a coarse clock may not advance for many periods.
func (q *Queue) keepTrying(try func() bool, period, yieldAfter time.Duration) bool {
	t := clock.Tick()
	yieldFrom := max(t.Add(yieldAfter), q.yieldFrom)
	for end, left := t.Add(period), period; !try(); left -= quickestAttempt {
		if t >= end || left <= 0 {
			return false
		}
		before := t
		if before >= yieldFrom {
			clock.YieldThread()
		}
		if t = clock.SpinUntil(t.Add(q.pause)); before >= yieldFrom && t.Sub(before) > slowYield {
			q.yieldFrom = t.Add(yieldBan)
		}
	}
	return true
}

func (g *Group) pollPeriod(t clock.Mono, waited time.Duration, peers int64) time.Duration {
	step := lonePoll
	if waited >= longWait {
		step = min(max(step, g.IdlePoll), lastPoll)
	}
	period := min(max(waited/8, firstPoll), max(step, time.Duration(peers)*pollPerPeer), lastPoll)
	if period >= step {
		period -= t.Add(period).Sub(0) % step
	}
	return period
}

func (q *Queue) sleep(ctx context.Context, start clock.Mono) error {
	t := clock.Tick()
	period := max(min(4*t.Sub(start), lastBackstop), Backstop)
	if q.polls {
		period = q.group.pollPeriod(t, t.Sub(start), polling.Add(1))
		defer polling.Add(-1)
	}
	select {
	case <-q.group.listenerToken:
		return q.group.listen(ctx, q.wake, t.Add(period))
	default:
	}
	// A timer that is due soon enough is left running: setting one can cost the
	// wake-up of another thread.
	if q.timer == nil {
		q.timer, q.due = time.NewTimer(period), t.Add(period)
	} else if q.due <= t || q.due > t.Add(period) {
		q.timer.Reset(period)
		q.due = t.Add(period)
	}
	select {
	case <-q.wake:
	case <-q.group.listenerToken:
		return q.group.listen(ctx, q.wake, t.Add(period))
	case <-q.timer.C:
		q.due = 0
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

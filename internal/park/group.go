package park

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
)

// Group holds what all the [Queue]s of one client share, chiefly the client's bell.
// The zero value has no bell.
//
// One blocked goroutine at a time, the listener, reads the bell on behalf of all.
// In a program with one blocked call, the kernel therefore wakes that goroutine
// directly, at half the cost of a wake-up relayed by another goroutine.
type Group struct {
	// DoWork, if set, is called by every waiting goroutine, every millisecond or so.
	DoWork func()
	// IdlePoll, if it is longer than the usual period, is that of a goroutine which has been polling for long.
	IdlePoll time.Duration

	bell          *bell.Waiter
	listenerToken chan struct{} // holds a token while there is no listener; taking it makes one
	listenerWake  atomic.Value  // the listener's wake channel, while it is blocked on the bell

	due clock.Mono // the bell's deadline, or 0; only the listener uses it

	mu            sync.Mutex
	done          <-chan struct{} // of the context whose end interrupts the listener
	stopAfterFunc func() bool
	closed        bool
}

// Listen gives the group its bell. hear must notify the queues that a token concerns.
func (g *Group) Listen(listener *bell.Listener, hear func(token int64)) {
	g.bell = listener.Waiter(func(token int64) {
		// This runs on the listener, so hear has no need to interrupt it.
		g.listenerWake.Store((chan struct{})(nil))
		hear(token)
	})
	g.listenerToken = make(chan struct{}, 1)
	g.listenerToken <- struct{}{}
}

// listen reads the bell until wake has a signal, ctx ends, or due has passed.
func (g *Group) listen(ctx context.Context, wake chan struct{}, due clock.Mono) error {
	g.interruptWhenDone(ctx)
	var failure error
	for again := true; again; {
		// Setting a deadline is costly, so an earlier one is kept.
		if g.due == 0 || g.due > due {
			g.bell.SetDeadline(due.Time())
			g.due = due
		}
		// An interruption sets the deadline too. Storing this only now keeps the call
		// above from undoing one that the checks below would miss.
		g.listenerWake.Store(wake)
		select {
		case <-wake:
			again = false
		default:
			if again = ctx.Err() == nil; again {
				failure = g.bell.Wait()
			}
		}
		if failure != nil {
			g.due, again = 0, false
		}
	}
	g.listenerWake.Store((chan struct{})(nil))
	if failure == nil || errors.Is(failure, os.ErrDeadlineExceeded) {
		g.listenerToken <- struct{}{} // once the bell is closed, nobody listens again
	}
	return ctx.Err()
}

// interruptIfListening interrupts the listener if wake is its channel.
func (g *Group) interruptIfListening(wake chan struct{}) {
	if g.listenerWake.Load() == any(wake) {
		g.interrupt()
	}
}

func (g *Group) interrupt() { g.bell.SetDeadline(time.Unix(1, 0)) }

// interruptWhenDone registers a callback that interrupts the listener when ctx ends. It stays
// registered, because the next wait usually has the same context and then allocates nothing.
func (g *Group) interruptWhenDone(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if done := ctx.Done(); done != nil && done != g.done && !g.closed {
		if g.stopAfterFunc != nil {
			g.stopAfterFunc()
		}
		g.done, g.stopAfterFunc = done, context.AfterFunc(ctx, g.interrupt)
	}
}

// Close removes the callback from the last context. The caller must have closed the bell.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed = true; g.stopAfterFunc != nil {
		g.stopAfterFunc()
	}
}

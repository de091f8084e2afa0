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

// Lot holds what all the [Spot]s of one client share, chiefly the client's bell.
// The zero value has no bell.
//
// One blocked goroutine at a time, the listener, reads the bell on behalf of all.
// In a program with one blocked call, the kernel therefore wakes that goroutine
// directly, at half the cost of a wake-up relayed by another goroutine.
type Lot struct {
	// Pump, if set, is called by every waiting goroutine, every millisecond or so.
	Pump func()

	bell    *bell.Waiter
	watch   chan struct{} // holds a token while there is no listener; taking it makes one
	watcher atomic.Value  // the listener's wake channel, while it is blocked on the bell

	due clock.Mono // the bell's deadline, or 0; only the listener uses it

	mu      sync.Mutex
	done    <-chan struct{} // of the context whose end interrupts the listener
	unwatch func() bool
	closed  bool
}

// Listen gives the lot its bell. hear must notify the spots that a token concerns.
func (l *Lot) Listen(listener *bell.Listener, hear func(token int64)) {
	l.bell = listener.Waiter(func(token int64) {
		// This runs on the listener, so hear has no need to interrupt it.
		l.watcher.Store((chan struct{})(nil))
		hear(token)
	})
	l.watch = make(chan struct{}, 1)
	l.watch <- struct{}{}
}

// listen reads the bell until wake has a signal, ctx ends, or due has passed.
func (l *Lot) listen(ctx context.Context, wake chan struct{}, due clock.Mono) error {
	l.follow(ctx)
	var failure error
	for again := true; again; {
		// Setting a deadline is costly, so an earlier one is kept.
		if l.due == 0 || l.due > due {
			l.bell.SetDeadline(due.Time())
			l.due = due
		}
		// An interruption sets the deadline too. Storing this only now keeps the call
		// above from undoing one that the checks below would miss.
		l.watcher.Store(wake)
		select {
		case <-wake:
			again = false
		default:
			if again = ctx.Err() == nil; again {
				failure = l.bell.Wait()
			}
		}
		if failure != nil {
			l.due, again = 0, false
		}
	}
	l.watcher.Store((chan struct{})(nil))
	if failure == nil || errors.Is(failure, os.ErrDeadlineExceeded) {
		l.watch <- struct{}{} // once the bell is closed, nobody listens again
	}
	return ctx.Err()
}

// rouse interrupts the listener if wake is its channel.
func (l *Lot) rouse(wake chan struct{}) {
	if l.watcher.Load() == any(wake) {
		l.interrupt()
	}
}

func (l *Lot) interrupt() { l.bell.SetDeadline(time.Unix(1, 0)) }

// follow registers a callback that interrupts the listener when ctx ends. It stays
// registered, because the next wait usually has the same context and then allocates nothing.
func (l *Lot) follow(ctx context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if done := ctx.Done(); done != nil && done != l.done && !l.closed {
		if l.unwatch != nil {
			l.unwatch()
		}
		l.done, l.unwatch = done, context.AfterFunc(ctx, l.interrupt)
	}
}

// Close removes the callback from the last context. The caller must have closed the bell.
func (l *Lot) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.unwatch != nil {
		l.unwatch()
	}
}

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

// Lot is the spots of one client. The zero value has no bell.
//
// One of the sleepers keeps watch: it listens to the bell for all of them. So a
// program with one blocked call is woken by the kernel directly, on one thread,
// at half the cost of passing the word on from another goroutine.
type Lot struct {
	// Pump, if set, is called by every waiting goroutine, every millisecond or so.
	Pump func()

	bell    *bell.Waiter
	watch   chan struct{} // holds the right to listen, while nobody has it
	watcher atomic.Value  // the listener's wake channel, while it needs rousing

	due clock.Mono // the bell's deadline, or 0; the listener's

	mu      sync.Mutex
	done    <-chan struct{} // of the context whose end interrupts the listener
	unwatch func() bool
	closed  bool
}

// Listen gives the lot its bell. hear must notify the spots that a token concerns.
func (l *Lot) Listen(listener *bell.Listener, hear func(token int64)) {
	l.bell = listener.Waiter(func(token int64) {
		l.watcher.Store((chan struct{})(nil)) // it is awake: this is it
		hear(token)
	})
	l.watch = make(chan struct{}, 1)
	l.watch <- struct{}{}
}

// listen keeps watch until wake has a signal, ctx ends, or it is time to look anyway.
func (l *Lot) listen(ctx context.Context, wake chan struct{}, due clock.Mono) error {
	l.follow(ctx)
	var failure error
	for again := true; again; {
		// As with a spot's timer, a deadline that comes soon enough is left alone.
		if l.due == 0 || l.due > due {
			l.bell.SetDeadline(due.Time())
			l.due = due
		}
		// After the deadline is set, so that no interruption is overwritten unseen.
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

// follow has the end of ctx interrupt the listener. The arrangement is kept for
// the next wait, which as a rule has the same context and then allocates nothing.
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

// Close lets go of that context. The caller has closed the listener.
func (l *Lot) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.unwatch != nil {
		l.unwatch()
	}
}

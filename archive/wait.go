package archive

import (
	"context"
	"sync/atomic"
	"time"
)

// turn is a mutex whose waiters can give up. Without contention it costs as little as a sync.Mutex.
type turn struct {
	state    atomic.Int32
	released chan struct{} // wakes one waiter
}

// The states of a turn.
const (
	free = iota
	held
	contended
)

func newTurn() turn { return turn{released: make(chan struct{}, 1)} }

func (t *turn) take(ctx context.Context) error {
	if t.tryTake() {
		return nil
	}
	for t.state.Swap(contended) != free {
		select {
		case <-t.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *turn) tryTake() bool { return t.state.CompareAndSwap(free, held) }

func (t *turn) release() {
	if t.state.Swap(free) == contended {
		select {
		case t.released <- struct{}{}:
		default:
		}
	}
}

// backoff paces the repeats of a query or an attempt, for which the archive offers no wake-up.
type backoff struct{ next time.Duration }

// sleep waits twice as long as it did last time, up to a quarter of a second. It returns the cause if ctx ends.
func (b *backoff) sleep(ctx context.Context) error {
	b.next = min(max(2*b.next, 100*time.Microsecond), 250*time.Millisecond)
	return sleep(ctx, b.next)
}

// sleep returns the cause if ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// within returns a context that ends with ctx, and also when life does, with life's cause.
func within(ctx, life context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(life, func() { cancel(context.Cause(life)) })
	return ctx, func(cause error) {
		detach()
		cancel(cause)
	}
}

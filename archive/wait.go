package archive

import (
	"context"
	"time"
)

// turn is a mutex whose waiters can give up.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	if t.tryTake() { // Done may allocate, so it is called only in order to wait
		return nil
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) tryTake() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t turn) release() { <-t }

// backoff paces the repeats of a query or an attempt, for which the archive offers no wake-up.
type backoff struct{ next time.Duration }

// sleep waits twice as long as it did last time, up to a quarter of a second. It returns the cause if ctx ends.
func (b *backoff) sleep(ctx context.Context) error {
	b.next = min(max(2*b.next, 100*time.Microsecond), 250*time.Millisecond)
	select {
	case <-time.After(b.next):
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

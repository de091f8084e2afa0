package aeron

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/aeron/aeron/internal/client"
)

// Pending is a request that the driver has yet to answer. It is safe for any
// number of goroutines.
type Pending[T any] struct {
	client  *Client
	request *client.Request
	what    string
	value   T
}

// Done is closed when the request has succeeded or failed.
func (p *Pending[T]) Done() <-chan struct{} { return p.request.Done() }

// Poll returns the result if there is one yet, without blocking.
func (p *Pending[T]) Poll() (value T, done bool, err error) {
	select {
	case <-p.Done():
	default:
		return value, false, nil
	}
	if err := p.request.Err(); err != nil {
		return value, true, fmt.Errorf("%s: %w", p.what, err)
	}
	return p.value, true, nil
}

// Wait returns the result. If ctx ends first, the request goes on: wait again,
// or Close it.
func (p *Pending[T]) Wait(ctx context.Context) (T, error) {
	doWork := p.client.conductor.Waiters().DoWork
	var tick <-chan time.Time
	if doWork != nil {
		tick = time.Tick(time.Millisecond)
	}
	for {
		if value, done, err := p.Poll(); done {
			return value, err
		}
		select {
		case <-p.Done():
		case <-tick:
			doWork()
		case <-ctx.Done():
			var zero T
			return zero, fmt.Errorf("%s: %w", p.what, ctx.Err())
		}
	}
}

// Close gives the request up, and closes the handle that it has made or makes later.
func (p *Pending[T]) Close() error {
	p.request.Abandon(ErrClosed)
	if handle, ok := any(p.value).(io.Closer); ok && p.request.Err() == nil {
		return handle.Close()
	}
	return nil
}

// await makes a request and waits for it, unless ctx has already ended. If it
// fails, a handle that the request makes later is closed.
func await[T any](ctx context.Context, request func() *Pending[T]) (T, error) {
	if err := ctx.Err(); err != nil {
		var zero T
		return zero, err
	}
	p := request()
	value, err := p.Wait(ctx)
	if err != nil {
		_ = p.Close() // handles close without error
	}
	return value, err
}

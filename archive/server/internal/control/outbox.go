package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// outbox publishes a session's responses in order, and never blocks its caller.
// What the client has no room for is queued, and a goroutine runs for as long as there is a queue.
type outbox struct {
	life    context.Context
	timeout time.Duration
	fail    func(error) // is told why a response cannot be sent
	sending sync.WaitGroup

	mu      sync.Mutex
	stream  *aeron.ExclusivePublication // nil before open and after close
	scratch []byte
	queue   [][]byte // the goroutine owns the stream while this is not empty
	bytes   int
	drained chan struct{} // closed when the goroutine returns
}

func (o *outbox) open(stream *aeron.ExclusivePublication) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stream = stream
}

// close drops all later responses, and waits until nothing uses the stream. The outbox's context must have ended.
func (o *outbox) close() {
	o.open(nil)
	o.sending.Wait()
}

// send returns an error only for a response that is too long for the stream. The text of an error is cut to fit.
func (o *outbox) send(r *codec.Response) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stream == nil {
		return nil
	}
	o.scratch = r.Append(o.scratch[:0])
	if excess := len(o.scratch) - o.stream.MaxMessageLength(); excess > 0 {
		if r.Template != codec.ControlResponse {
			return fmt.Errorf("the response takes %d bytes, and the term-length of the response channel allows %d",
				len(o.scratch), o.stream.MaxMessageLength())
		}
		r.Text = r.Text[:len(r.Text)-excess]
		o.scratch = r.Append(o.scratch[:0])
	}
	if len(o.queue) == 0 {
		if _, err := o.stream.Offer(o.scratch); err == nil {
			return nil
		} else if err == aeron.ErrNotConnected {
			o.fail(errClientLeft)
			return nil
		}
		stream, drained := o.stream, make(chan struct{})
		o.drained = drained
		o.sending.Go(func() { o.drain(stream, drained) })
	}
	if o.bytes > queueLimit {
		o.fail(fmt.Errorf("it has left more than %d MiB of responses unread", queueLimit>>20))
		return nil
	}
	o.queue, o.bytes = append(o.queue, slices.Clone(o.scratch)), o.bytes+len(o.scratch)
	return nil
}

func (o *outbox) drain(stream *aeron.ExclusivePublication, drained chan struct{}) {
	defer close(drained)
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		message := o.queue[0]
		o.mu.Unlock()
		err := o.publish(stream, message)
		o.mu.Lock()
		if err != nil {
			o.stream, o.queue = nil, nil
			o.fail(err)
			return
		}
		o.queue[0] = nil
		o.queue, o.bytes = o.queue[1:], o.bytes-len(message)
	}
}

func (o *outbox) publish(stream *aeron.ExclusivePublication, message []byte) error {
	ctx, cancel := context.WithTimeout(o.life, o.timeout)
	defer cancel()
	for {
		_, err := stream.Offer(message)
		if err == aeron.ErrBackPressured || err == aeron.ErrAdminAction {
			if err = stream.WaitWritable(ctx, 1); err == nil {
				continue
			}
		}
		switch {
		case errors.Is(err, aeron.ErrNotConnected):
			return errClientLeft
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("it has read no response for %v", o.timeout)
		}
		return err
	}
}

func (o *outbox) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue) == 0
}

// flush waits until what is queued has been published or given up.
func (o *outbox) flush() {
	o.mu.Lock()
	drained := o.drained
	o.mu.Unlock()
	if drained != nil {
		<-drained
	}
}

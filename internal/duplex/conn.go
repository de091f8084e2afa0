package duplex

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
)

// lingerTimeout is how long a closed connection waits for a remote driver to confirm its last messages.
// After that its own driver goes on delivering them.
const lingerTimeout = 250 * time.Millisecond

// Conn is one end of a connection. Any goroutines may send, and one at a time may receive.
type Conn struct {
	// These are set by the handshake.
	Local, Remote Addr
	Limits        Limits

	in     *aeron.Subscription
	image  *aeron.Image
	udp    bool
	vacate func() // frees its place at the listener; nil for a dialer

	ctx    context.Context
	cancel context.CancelCauseFunc
	ended  atomic.Bool
	// farewell is what the peer's last message says. The image can end as soon as that is read, before Poll returns.
	farewell atomic.Pointer[error]

	handler   func([]byte) error // of the Poll in progress
	onMessage func([]byte, *aeron.Header) error

	sender
}

// sender is the state of the outgoing stream.
type sender struct {
	mu              sync.Mutex // never held while waiting
	out             *aeron.ExclusivePublication
	position, limit int64 // the limit is a copy, since reading the real one slows the peer down
	sendErr         error // once a message has failed, no later one may arrive in its place
}

func newConn(r route) *Conn {
	c := &Conn{udp: r.udp()}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.onMessage = c.dispatch
	return c
}

// subscribe adds the incoming stream. The connection ends when its image does.
func (c *Conn) subscribe(ctx context.Context, client *aeron.Client, channel aeron.ChannelURI, streamID int32) error {
	in, err := client.AddSubscriptionWith(ctx, lossless(channel), streamID, aeron.SubscriptionConfig{
		OnUnavailableImage: func(img *aeron.Image) {
			if img.Reason() != aeron.ImageClientLost { // then what has arrived can still be read
				c.end(c.causeOfEnd(img), nil)
			}
		},
	})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.in = in; c.ended.Load() {
		in.Close()
	}
	return c.sendErr
}

// causeOfEnd returns the error for an image that has ended.
func (c *Conn) causeOfEnd(img *aeron.Image) error {
	if err := c.farewell.Load(); err != nil {
		return *err
	}
	if err := img.Subscription().Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	return fmt.Errorf("%w: the peer's stream has stopped: %v", ErrLost, img.Reason())
}

// Context returns a context that ends with the connection.
func (c *Conn) Context() context.Context { return c.ctx }

// Err returns nil, or why the connection has ended: [net.ErrClosed], [ErrPeerClosed], or an error that wraps [ErrLost].
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// Poll passes handler the messages that up to limit fragments complete, and returns the number of fragments.
// A message is borrowed, and starts with a type of at least [FirstType]. An error of the handler aborts the connection.
func (c *Conn) Poll(handler func(message []byte) error, limit int) (int, error) {
	c.handler = handler
	n, err := c.image.TryConsume(c.onMessage, math.MaxInt64, limit)
	switch {
	case err == nil && !c.ended.Load():
		return n, nil
	case err == nil:
	case err == ErrPeerClosed || errors.Is(err, ErrLost):
		c.end(err, nil)
	case c.image.IsClosed():
		c.end(c.causeOfEnd(c.image), nil)
	default:
		c.Abort(err)
	}
	<-c.ctx.Done() // another goroutine may be ending it
	return n, c.Err()
}

func (c *Conn) dispatch(message []byte, _ *aeron.Header) error {
	switch {
	case len(message) == 0:
		return Garbled("an empty message")
	case message[0] >= FirstType:
		if c.ended.Load() { // earlier messages may have been discarded
			return nil
		}
		return c.handler(message)
	case message[0] == typeClose && len(message) == 1:
		return c.onFarewell(ErrPeerClosed)
	case message[0] == typeAbort:
		return c.onFarewell(fmt.Errorf("%w: the peer aborted it: %q", ErrLost, shorten(message[1:])))
	}
	return Garbled("type %d with %d bytes", message[0], len(message))
}

func (c *Conn) onFarewell(err error) error {
	c.farewell.Store(&err)
	return err
}

// Wait sleeps until Poll has a message or an error to give, or ctx ends.
func (c *Conn) Wait(ctx context.Context) {
	_ = c.in.WaitReadable(ctx) // the caller looks at ctx, and Poll reports the rest
}

// Abandoned reports whether the peer has stopped listening, and all that it sent has been read. Over UDP
// that shows sooner than the end of its stream does.
func (c *Conn) Abandoned() bool {
	c.mu.Lock()
	deaf := c.sendErr != nil || !c.out.IsConnected()
	c.mu.Unlock()
	if !deaf {
		return false
	}
	expired, cancel := context.WithCancel(c.ctx)
	cancel()
	return c.in.WaitReadable(expired) != nil
}

// Close ends the connection, and never blocks. The peer gets all that was sent, and then [ErrPeerClosed].
// Every connection must be closed, even one that has ended.
func (c *Conn) Close() {
	if c.vacate != nil {
		c.vacate()
	}
	c.end(net.ErrClosed, []byte{typeClose})
}

// Abort ends the connection with an error at both ends.
func (c *Conn) Abort(cause error) {
	c.end(fmt.Errorf("%w: %w", ErrLost, cause), append([]byte{typeAbort}, shorten(cause.Error())...))
}

// end gives the peer a last message, if there is one, and releases both streams. Only its first call counts.
func (c *Conn) end(cause error, last []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended.Swap(true) {
		return
	}
	told := last != nil && c.image != nil && c.offer(last) == nil
	c.sendErr = cause
	c.cancel(cause)
	if c.udp && last != nil && c.image != nil {
		go c.linger(told)
	} else {
		c.release(told)
	}
}

// linger waits until the remote driver has the last message. Meanwhile it discards what arrives, so that
// when both ends close at once, neither driver reports the other's last message as undelivered.
func (c *Conn) linger(told bool) {
	ctx, cancel := context.WithTimeout(context.Background(), lingerTimeout)
	defer cancel()
	var discarding sync.WaitGroup
	discarding.Go(func() { _ = c.in.Consume(ctx, c.onMessage) }) // its errors no longer matter
	err := c.out.Flush(ctx)
	wanted := err == nil || c.out.IsConnected() || ctx.Err() != nil
	cancel()
	discarding.Wait()
	_ = c.in.Drain(context.Background(), c.onMessage)
	c.release(told && wanted && c.farewell.Load() == nil)
}

// release closes both streams. Unless deliver is set, what is unsent is given up.
func (c *Conn) release(deliver bool) {
	if c.in != nil {
		c.in.Close()
	}
	if c.out != nil {
		closePublication(c.out, c.udp && !deliver)
	}
}

// closePublication closes p, and revokes its stream if asked to. Its logs are then freed at once,
// and the driver does not report unread messages as a loss.
func closePublication(p *aeron.ExclusivePublication, revoke bool) {
	if !revoke || p.Revoke() != nil {
		p.Close()
	}
}

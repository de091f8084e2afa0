package rpc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/duplex"
)

// reconnectWait is how long a call waits for a server that has gone. The attempt to connect outlasts it.
const reconnectWait = 2 * time.Second

// Conn is a connection to a server. It is safe for any number of goroutines.
//
// When the connection is lost, the calls in flight fail, and the next call connects again. If the client has
// lost its driver, the Conn then makes a client of its own in the same directory.
type Conn struct {
	channel  string
	streamID int32
	current  atomic.Pointer[session]

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	// Only the attempt in progress uses these.
	client     *aeron.Client
	ownsClient bool

	mu      sync.Mutex
	attempt *attempt
}

// An attempt to connect again is shared by all the calls that need it.
type attempt struct {
	done chan struct{}
	err  error
}

// Dial connects to the server on the same channel and stream. It waits for one to appear, for ten seconds at
// most. Cancelling ctx afterwards does not affect the connection.
func Dial(ctx context.Context, c *aeron.Client, channel string, streamID int32) (*Conn, error) {
	conn := &Conn{channel: channel, streamID: streamID, client: c}
	conn.ctx, conn.cancel = context.WithCancel(context.Background())
	if err := conn.connect(ctx); err != nil {
		conn.cancel()
		return nil, fmt.Errorf("rpc: dial: %w", err)
	}
	return conn, nil
}

func (c *Conn) connect(ctx context.Context) error {
	link, err := duplex.Dial(ctx, c.client, c.channel, c.streamID, duplex.RPC)
	if err != nil {
		return err
	}
	if err := checkLimits(int64(link.Limits.Calls), int64(link.Limits.MessageLength)); err != nil {
		link.Abort(duplex.Garbled("%v", err))
		return link.Err()
	}
	s := newSession(link)
	c.current.Store(s)
	c.running.Go(func() { s.run(c.ctx) })
	return nil
}

// Call sends request and waits for the reply, which the caller then owns. It does not keep request.
// An error is a [*HandlerError], or wraps [ErrNotRun] or [ErrMayHaveRun] as well as its cause.
//
// If the connection has been lost, Call waits up to two seconds for a new one.
func (c *Conn) Call(ctx context.Context, request []byte) ([]byte, error) {
	metadata, err := outgoingMetadata(ctx)
	if err != nil {
		return nil, notRun(err)
	}
	var giveUp <-chan time.Time
	for {
		if err := ctx.Err(); err != nil {
			return nil, notRun(err)
		}
		s := c.current.Load()
		if reply, err := s.call(ctx, metadata, request); err != errUnsent {
			return reply, err
		}
		if giveUp == nil {
			giveUp = time.After(reconnectWait)
		}
		if err := c.replace(ctx, s, giveUp); err != nil {
			return nil, notRun(err)
		}
	}
}

// replace waits until a session that takes no more calls is no longer the current one.
func (c *Conn) replace(ctx context.Context, old *session, giveUp <-chan time.Time) error {
	c.mu.Lock()
	if c.attempt == nil && c.current.Load() == old && c.ctx.Err() == nil {
		c.attempt = &attempt{done: make(chan struct{})}
		c.running.Go(c.reconnect)
	}
	a := c.attempt
	c.mu.Unlock()
	var err error
	if a != nil {
		select {
		case <-a.done:
			err = a.err
		case <-giveUp:
			err = fmt.Errorf("no server has answered on stream %d of %s for %v", c.streamID, c.channel, reconnectWait)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrConnectionLost, ctx.Err())
		}
	}
	switch {
	case c.ctx.Err() != nil:
		return ErrClosed
	case errors.Is(err, context.DeadlineExceeded): // the attempt's, which may have begun long before this call
		return nil
	case err != nil:
		return fmt.Errorf("%w: %w", ErrConnectionLost, err)
	}
	return nil
}

func (c *Conn) reconnect() {
	err := c.renewClient()
	if err == nil {
		err = c.connect(c.ctx)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attempt.err = err
	close(c.attempt.done)
	c.attempt = nil
}

// renewClient replaces a client that has lost its driver.
func (c *Conn) renewClient() error {
	if err := c.client.Err(); !errors.Is(err, aeron.ErrDriverLost) && !errors.Is(err, aeron.ErrClientTimeout) {
		return err
	}
	client, err := aeron.Connect(c.ctx, aeron.Config{Dir: c.client.Dir()})
	if err != nil {
		return err
	}
	c.closeOwnClient()
	c.client, c.ownsClient = client, true
	return nil
}

func (c *Conn) closeOwnClient() {
	if c.ownsClient {
		c.client.Close()
	}
}

// Close closes the connection. Calls in flight fail with [ErrClosed], and their handlers' contexts end.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.running.Wait()
	c.closeOwnClient()
	return nil
}

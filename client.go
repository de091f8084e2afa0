package aeron

import (
	"context"
	"errors"

	"github.com/aeron/aeron/internal/client"
	"github.com/aeron/aeron/internal/command"
)

// Client is a connection to a media driver. It is safe for any number of
// goroutines, and most programs need only one.
type Client struct {
	conductor *client.Conductor
	dir       string
	invoker   bool
}

// Connect makes a client of the driver in cfg.Dir. It waits for a driver that
// is starting, for as long as ctx and cfg.DriverTimeout allow, and then fails
// with [ErrNoDriver]. Cancelling ctx afterwards does not affect the client.
func Connect(ctx context.Context, cfg Config) (*Client, error) {
	resolved, err := cfg.resolve()
	if err != nil {
		return nil, err
	}
	conductor, err := client.Connect(ctx, resolved)
	if err != nil {
		return nil, err
	}
	return &Client{conductor, resolved.Dir, resolved.UseInvoker}, nil
}

// Run connects, calls fn, closes the client, and returns what fn returned.
//
// If the client stops with [ErrDriverLost] or [ErrClientTimeout], fn's context
// is cancelled with that cause. Once fn has returned, whatever it returns, Run
// waits for a driver until ctx ends, and calls fn again with a new client. Only
// the first connection can fail with [ErrNoDriver].
func Run(ctx context.Context, cfg Config, fn func(context.Context, *Client) error) error {
	c, err := Connect(ctx, cfg)
	for err == nil {
		var lost bool
		if lost, err = c.serve(ctx, fn); !lost || ctx.Err() != nil {
			break
		}
		for c, err = Connect(ctx, cfg); errors.Is(err, ErrNoDriver) && ctx.Err() == nil; {
			c, err = Connect(ctx, cfg)
		}
	}
	return err
}

// serve runs fn and closes c, and reports whether c was lost before fn returned.
func (c *Client) serve(ctx context.Context, fn func(context.Context, *Client) error) (lost bool, err error) {
	defer c.conductor.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-c.Done():
			cancel(c.Err())
		case <-ctx.Done():
		}
	}()
	err = fn(ctx, c)
	return c.Err() != nil && !errors.Is(c.Err(), ErrClosed), err
}

// ID returns the client's id in its driver.
func (c *Client) ID() int64 { return c.conductor.ID() }

// Dir returns the driver's directory.
func (c *Client) Dir() string { return c.dir }

// NextCorrelationID returns a number that no other caller on this driver gets.
// It means nothing once the client is closed.
func (c *Client) NextCorrelationID() int64 { return c.conductor.File().ToDriver.NextCorrelationID() }

// NextSessionID returns a session id that no publication of streamID has, for
// the session-id of a channel. It is not reserved.
func (c *Client) NextSessionID(ctx context.Context, streamID int32) (int32, error) {
	return await(ctx, func() *Pending[int32] {
		p := &Pending[int32]{client: c, what: "get a session id"}
		p.request = c.conductor.Ask(command.Command{Type: command.NextSessionID, StreamID: streamID},
			func(e *command.Event) { p.value = e.SessionID })
		return p
	})
}

// DoWork runs one turn of the client's duty cycle and returns the amount of work
// done, or why the client has stopped. It is for [Config.UseInvoker]. Blocking
// calls run it themselves while they wait.
func (c *Client) DoWork() (int, error) { return c.conductor.DoWork(), c.Err() }

// Done is closed when the client has stopped.
func (c *Client) Done() <-chan struct{} { return c.conductor.Done() }

// Err returns nil, or why the client has stopped: [ErrClosed], [ErrDriverLost]
// or [ErrClientTimeout]. Its handles fail with the same error.
func (c *Client) Err() error { return c.conductor.Err() }

// Close closes the client and all its handles; call it even on a client that has
// stopped. The driver still delivers the messages that publications have
// accepted. To know that they have arrived, call Flush first.
func (c *Client) Close() error {
	c.conductor.Close()
	return nil
}

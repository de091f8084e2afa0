package duplex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/aeron/aeron"
)

// HandshakeTimeout is how long either end waits for the other to complete a connection.
const HandshakeTimeout = 10 * time.Second

var errPeerLeft = errors.New("the peer left during the handshake")

// while returns a context that ends with errPeerLeft soon after present turns false.
func while(ctx context.Context, present func() bool) (context.Context, func()) {
	const interval = 50 * time.Millisecond
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(interval); present(); {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
		cancel(errPeerLeft)
	}()
	return ctx, func() { cancel(nil) }
}

// awaitSocket waits until a UDP subscription has its address, which on upstream's driver can follow the add.
func awaitSocket(ctx context.Context, s *aeron.Subscription) error {
	for len(s.LocalAddresses()) == 0 {
		if err := cmp.Or(ctx.Err(), s.Err()); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

// publish adds the outgoing stream.
func (c *Conn) publish(ctx context.Context, client *aeron.Client, channel aeron.ChannelURI, streamID int32) error {
	out, err := client.AddExclusivePublication(ctx, channel.String(), streamID)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended.Load() {
		out.Close()
		return c.sendErr
	}
	c.out = out
	return nil
}

// greet sends the first message of the outgoing stream, once the peer has subscribed.
func (c *Conn) greet(ctx context.Context, g greeting) error {
	if err := c.out.WaitConnected(ctx); err != nil {
		return err
	}
	return c.Send(ctx, nil, g.encode())
}

// awaitGreeting reads the first message of the incoming stream, which must have the token.
func (c *Conn) awaitGreeting(ctx context.Context, token uint64) (g greeting, err error) {
	parse := func(message []byte, _ *aeron.Header) (err error) {
		if g, err = parseGreeting(message); err == nil && g.token != token {
			err = Garbled("an answer to another handshake")
		}
		return err
	}
	for {
		if err := c.in.WaitReadable(ctx); err != nil {
			if c.ended.Load() {
				return g, fmt.Errorf("%w: %w", errPeerLeft, err)
			}
			return g, err
		}
		for img := range c.in.Images() {
			if _, err := img.TryConsume(parse, math.MaxInt64, 1); err != nil {
				return g, err
			}
			if g.kind != 0 {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.image, c.Remote.SessionID = img, img.SessionID()
				if c.udp {
					c.Remote.Name = img.PeerName()
				}
				return g, nil
			}
		}
	}
}

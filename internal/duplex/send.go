package duplex

import (
	"context"
	"errors"
	"fmt"

	"github.com/aeron/aeron"
)

// reserve is the part of the window that [Conn.Send] leaves free, so that the messages which end a
// connection never have to wait.
const reserve = 256

// MaxMessage returns the length of the longest message that should be sent.
func (c *Conn) MaxMessage() int { return frameLength(c.out.TermLength()) - aeron.HeaderLength }

// Send sends one message that is gathered from parts, waiting for room. If it fails, it has sent nothing: it
// returns the error of ctx, or else one that every later call returns too.
//
// If commit is not nil, it is called just before the message is published, and must not block.
func (c *Conn) Send(ctx context.Context, commit func(), parts ...[]byte) error {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	for {
		need, err := c.trySend(length, commit, parts)
		if need == 0 {
			return err
		}
		if err := c.out.WaitWritable(ctx, need); err != nil {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.failSend(err)
		}
	}
}

// trySend returns the window that it needs if there is too little, and otherwise 0.
func (c *Conn) trySend(length int, commit func(), parts [][]byte) (need int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sendErr != nil {
		return 0, c.sendErr
	}
	need = c.span(length) + reserve
	if c.position+int64(need) > c.limit {
		if c.limit = c.out.PositionLimit(); c.position+int64(need) > c.limit {
			return need, nil
		}
	}
	if commit != nil {
		commit()
	}
	return 0, c.offer(parts...)
}

// span returns how far a message of length bytes can move the stream on, with the padding that ends a term.
func (c *Conn) span(length int) int {
	frames := (length-1)/c.out.MaxPayloadLength() + 1
	span := length + (frames+1)*aeron.HeaderLength
	if term := c.out.TermLength(); int(c.position)&(term-1)+span > term {
		return 2 * span
	}
	return span
}

// SendLast sends a message of a few bytes from the reserve, so it never waits. Only Close or Abort may follow.
func (c *Conn) SendLast(message []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.offer(message)
}

func (c *Conn) offer(parts ...[]byte) error {
	for c.sendErr == nil {
		position, err := c.out.OfferV(parts...)
		if err == nil {
			c.position = position
			return nil
		} else if err != aeron.ErrAdminAction {
			return c.failSend(err)
		}
	}
	return c.sendErr
}

func (c *Conn) failSend(err error) error {
	if errors.Is(err, aeron.ErrNotConnected) || errors.Is(err, aeron.ErrBackPressured) { // the limit only falls on a disconnection
		err = errors.New("the peer has stopped listening")
	}
	if c.sendErr == nil {
		c.sendErr = fmt.Errorf("%w: %w", ErrLost, err)
	}
	return c.sendErr
}

// Backlog returns how much has been sent, and whether the peer is so far behind that a long message would have to wait.
func (c *Conn) Backlog() (sent int64, full bool) {
	return c.out.Position(), c.out.AvailableWindow() < int64(3*frameLength(c.out.TermLength()))
}

// Flush waits until the peer, or over UDP its driver, has all that was sent.
func (c *Conn) Flush(ctx context.Context) error { return c.out.Flush(ctx) }

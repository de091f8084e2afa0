package aeronnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/duplex"
)

const (
	typeData   = duplex.FirstType + iota // the bytes follow
	typeFinish                           // no more will
)

var (
	dataHeader     = []byte{typeData}
	errWriteClosed = errors.New("the connection is closed for writing")
)

type conn struct {
	link   *duplex.Conn
	closed atomic.Bool

	readDeadline, writeDeadline deadline

	readMu    sync.Mutex
	reader    reader
	onMessage func([]byte) error

	writeMu    sync.Mutex // keeps the bytes of one Write together
	finished   atomic.Bool
	stopWrites context.CancelFunc
}

func newConn(link *duplex.Conn) *conn {
	c := &conn{link: link}
	c.onMessage = c.reader.onMessage
	c.readDeadline.init(link.Context())
	var sending context.Context
	sending, c.stopWrites = context.WithCancel(link.Context())
	c.writeDeadline.init(sending)
	return c
}

// A reader copies messages into the buffer of the Read in progress, and keeps what does not fit.
type reader struct {
	space    []byte // what is left of that buffer
	rest     []byte // of the last message; it lies in storage
	storage  []byte
	finished bool
}

func (r *reader) onMessage(message []byte) error {
	switch {
	case message[0] == typeData:
		n := copy(r.space, message[1:])
		r.space = r.space[n:]
		r.storage = append(r.storage[:0], message[1+n:]...)
		r.rest = r.storage
	case message[0] == typeFinish && len(message) == 1:
		r.finished = true
	default:
		return duplex.Garbled("type %d with %d bytes", message[0], len(message))
	}
	return nil
}

func (c *conn) Read(p []byte) (int, error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	r, ctx := &c.reader, c.readDeadline.context()
	for {
		// When the connection ends, so does ctx, but what had arrived is still read.
		if c.closed.Load() || ctx.Err() != nil && c.link.Err() == nil {
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		}
		n := copy(p, r.rest)
		r.rest, r.space = r.rest[n:], p[n:]
		var err error
		for fragments := 1; fragments > 0 && len(r.space) > 0 && !r.finished && err == nil; {
			fragments, err = c.link.Poll(c.onMessage, 1)
		}
		n, r.space = len(p)-len(r.space), nil
		switch {
		case n > 0 || len(p) == 0:
			return n, nil // the next call meets any error again
		case r.finished || err == duplex.ErrPeerClosed:
			return 0, io.EOF
		case err != nil:
			return 0, c.failure("read", err)
		}
		c.link.Wait(ctx)
	}
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	ctx, longest := c.writeDeadline.context(), c.link.MaxMessage()-len(dataHeader)
	for err = ctx.Err(); n < len(p) && err == nil; {
		part := p[n:min(len(p), n+longest)]
		if err = c.link.Send(ctx, nil, dataHeader, part); err == nil {
			if n += len(part); n < len(p) {
				err = ctx.Err()
			}
		}
	}
	switch ended := c.link.Err(); {
	case err == nil:
		return n, nil
	case ended == duplex.ErrPeerClosed:
		err = fmt.Errorf("%w: %w", ErrConnectionLost, ended)
	case ended != nil:
		err = ended
	case c.finished.Load():
		err = errWriteClosed
	case err == context.Canceled:
		err = os.ErrDeadlineExceeded
	}
	return n, c.failure("write", err)
}

// CloseWrite ends this direction. The peer reads all that was written, and then [io.EOF].
func (c *conn) CloseWrite() error {
	if c.closed.Load() {
		return c.failure("close", net.ErrClosed)
	} else if c.finished.Swap(true) {
		return nil
	}
	c.stopWrites()
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if err := c.link.SendLast([]byte{typeFinish}); err != nil && err != duplex.ErrPeerClosed {
		return c.failure("close", err)
	}
	return nil
}

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return c.failure("close", net.ErrClosed)
	}
	c.link.Close()
	c.readDeadline.set(time.Time{}) // to stop the timers
	c.writeDeadline.set(time.Time{})
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.link.Local }
func (c *conn) RemoteAddr() net.Addr { return c.link.Remote }

func (c *conn) SetDeadline(t time.Time) error {
	return c.setDeadlines(t, &c.readDeadline, &c.writeDeadline)
}
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.readDeadline) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writeDeadline) }

func (c *conn) setDeadlines(t time.Time, deadlines ...*deadline) error {
	if c.closed.Load() {
		return c.failure("set", net.ErrClosed)
	}
	for _, d := range deadlines {
		d.set(t)
	}
	return nil
}

// failure wraps err as package net does. After Close, every error is [net.ErrClosed].
func (c *conn) failure(op string, err error) error {
	if c.closed.Load() {
		err = net.ErrClosed
	}
	return &net.OpError{Op: op, Net: Addr{}.Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

package rpc

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// A serverCall is a call at the server, and its handler's context. The channel and the timer of a real
// context would cost more than the rest of the call, so one is made only if the handler asks for it.
type serverCall struct {
	conn              *serverConn
	id                uint64
	length            int
	deadline          time.Time
	metadata, request []byte
	accepted          bool // otherwise it is answered without being run

	mu       sync.Mutex
	ctx      context.Context
	stop     context.CancelFunc
	canceled bool
}

func (c *serverCall) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }
func (c *serverCall) Done() <-chan struct{}       { return c.context().Done() }
func (c *serverCall) Err() error                  { return c.context().Err() }

func (c *serverCall) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.context().Value(key)
}

func (c *serverCall) context() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx != nil {
		return c.ctx
	}
	if c.deadline.IsZero() {
		c.ctx, c.stop = context.WithCancel(c.conn.values)
	} else {
		c.ctx, c.stop = context.WithDeadline(c.conn.values, c.deadline)
	}
	if c.canceled {
		c.stop()
	}
	return c.ctx
}

func (c *serverCall) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.canceled = true; c.stop != nil {
		c.stop()
	}
}

// run calls the handler, and sends exactly one reply, however the handler ends.
func (c *serverCall) run() {
	if !c.accepted {
		c.reply(statusNotRun, nil)
		return
	}
	status, payload := uint8(statusPanic), []byte(nil)
	defer func() {
		if status == statusPanic {
			payload = c.reportPanic(recover())
		}
		c.cancel()
		c.reply(status, payload)
		c.conn.accepted.Done()
	}()
	reply, err := c.conn.handler(c, c.request)
	if longest := c.conn.link.Limits.MessageLength; err == nil && int64(len(reply)) > int64(longest) {
		err = fmt.Errorf("a reply of %d bytes is over the server's limit of %d", len(reply), longest)
	}
	if err != nil {
		status, payload = statusError, []byte(err.Error())
	} else {
		status, payload = statusOK, reply
	}
}

func (c *serverCall) reportPanic(value any) []byte {
	text := "runtime.Goexit was called"
	if value != nil {
		text = fmt.Sprint(value)
	}
	c.conn.logger.Error("rpc: a handler panicked", "caller", c.conn.link.Remote.String(), "panic", text, "stack", string(debug.Stack()))
	return []byte(text)
}

func (c *serverCall) reply(status uint8, payload []byte) {
	if status != statusOK {
		payload = payload[:min(len(payload), maxTextLength)]
	}
	link, e := c.conn.link, envelope{kind: typeReply, status: status, id: c.id}
	if _, err := e.send(link.Context(), link, nil, payload, func() { c.conn.release(c) }); err != nil {
		link.Abort(err) // or the caller would wait for ever
	}
}

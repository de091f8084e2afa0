package rpc

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aeron/aeron/internal/duplex"
)

// A serverConn is the server's side of one connection.
type serverConn struct {
	*server
	link       *duplex.Conn
	dispatcher dispatcher
	parts      assembler // belongs to the goroutine that is reading

	mu       sync.Mutex
	calls    map[uint64]*serverCall // from the first part of the request to the last of the reply
	budget   budget
	stopping bool
	accepted sync.WaitGroup // is added to only until stopping is set
}

func newServerConn(s *server, link *duplex.Conn) *serverConn {
	return &serverConn{server: s, link: link, parts: assembler{}, calls: map[uint64]*serverCall{}, budget: budget{Limits: link.Limits}}
}

// serve returns once the connection or ctx has ended, and all its handlers have returned.
func (c *serverConn) serve(ctx context.Context) {
	defer c.link.Close()
	c.dispatcher.start(c.link, c.onMessage)
	select {
	case <-ctx.Done():
	case <-c.link.Context().Done():
	}
	c.mu.Lock()
	c.stopping = true
	c.mu.Unlock()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		_, _ = envelope{kind: typeStopping}.send(c.link.Context(), c.link, nil, nil, nil) // it fails only with the connection
		c.accepted.Wait()
	}()
	if !c.drain(finished) {
		c.cancelAll()
		<-finished
	} else if c.link.Remote.Endpoint != "" {
		// A remote caller takes a server that has stopped listening for dead, so the replies must arrive first.
		flushing, cancel := context.WithTimeout(c.link.Context(), c.stallTimeout)
		defer cancel()
		_ = c.link.Flush(flushing) // its calls fail if they do not
	}
}

// drain waits for finished, and reports whether that came before the end of the connection.
func (c *serverConn) drain(finished <-chan struct{}) bool {
	const checks = 5
	for ticks, stalled := time.Tick(c.stallTimeout/checks), 0; ; {
		before, _ := c.link.Backlog()
		select {
		case <-finished:
			return true
		case <-c.link.Context().Done():
			return false
		case <-ticks:
		}
		if sent, full := c.link.Backlog(); !full || sent != before {
			stalled = 0
		} else if stalled++; stalled == checks {
			c.link.Abort(errors.New("the server is stopping, and the caller reads no replies"))
		}
	}
}

func (c *serverConn) cancelAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		call.cancel()
	}
}

func (c *serverConn) onMessage(message []byte) error {
	var e envelope
	if err := e.parse(message, c.link.Limits.MessageLength); err != nil {
		return err
	}
	switch e.kind {
	case typeCancel:
		c.onCancel(e.id)
		return nil
	case typeRequest:
		if err := c.admit(&e); err != nil {
			return err
		}
	case typeMore:
	default:
		return duplex.Garbled("type %d from a caller", e.kind)
	}
	if whole, err := c.parts.add(&e); !whole {
		return err
	}
	return c.accept(&e)
}

// admit counts a call whose request has begun to arrive.
func (c *serverConn) admit(e *envelope) error {
	call := &serverCall{conn: c, id: e.id, length: e.payloadLength}
	if e.timeout > 0 {
		call.deadline = time.Now().Add(time.Duration(e.timeout))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.calls[e.id] != nil {
		return duplex.Garbled("call %d is in flight already", e.id)
	} else if !c.budget.take(call.length) {
		return duplex.Garbled("call %d is past the limit on work in flight", e.id)
	}
	c.calls[e.id] = call
	return nil
}

// accept queues a call whose request is whole.
func (c *serverConn) accept(e *envelope) error {
	metadata, request := e.body[:e.metadataLength], e.body[e.metadataLength:]
	if err := parseMetadata(metadata, nil); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[e.id]
	if call.metadata, call.request, call.accepted = metadata, request, !c.stopping; call.accepted {
		c.accepted.Add(1)
	}
	c.dispatcher.add(call)
	return nil
}

func (c *serverConn) onCancel(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.calls[id]
	if call == nil {
		return // its reply is on the way
	}
	if call.cancel(); c.parts[id] != nil {
		delete(c.parts, id)
		c.dispatcher.add(call) // to be answered, without having been accepted
	}
}

// release frees a call's place, before the caller can learn that it may use it again.
func (c *serverConn) release(call *serverCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, call.id)
	c.budget.give(call.length)
}

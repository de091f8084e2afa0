package rpc

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/duplex"
)

// errUnsent means that a session takes no more calls, and has sent no part of this one.
var errUnsent = errors.New("rpc: the session is over")

// A session is the caller's side of one connection. Call ids belong to it, and it has streams of its own,
// so no reply can reach a call of another session. replies.go has how replies are read.
type session struct {
	link *duplex.Conn

	mu        sync.Mutex
	pending   map[uint64]*call // until the reply has come, even if the caller has given up
	lastID    uint64
	budget    budget
	waiting   list.List // of the calls that the budget has no room for
	retired   bool      // it takes no more calls
	reading   bool      // somebody has the job of reading
	watching  bool      // the timer is set
	timer     *time.Timer
	watchedID uint64 // lastID when the timer last fired

	handOver chan struct{} // gives the job of reading to the session's goroutine
	reader   replyReader
}

// A call is a request in flight. The session's mutex guards it.
type call struct {
	id       uint64
	length   int
	wake     chan struct{}
	asleep   bool // the caller waits for wake
	finished bool
	reply    []byte
	err      error
}

var calls = sync.Pool{New: func() any { return &call{wake: make(chan struct{}, 1)} }}

// result returns the outcome of a finished call, and frees it.
func (c *call) result() ([]byte, error) {
	reply, err := c.reply, c.err
	*c = call{wake: c.wake}
	calls.Put(c)
	return reply, err
}

// rouse wakes the caller if it is asleep, and reports whether it was.
func (c *call) rouse() bool {
	if !c.asleep {
		return false
	}
	c.asleep = false
	c.wake <- struct{}{}
	return true
}

func newSession(link *duplex.Conn) *session {
	s := &session{link: link, pending: map[uint64]*call{}, budget: budget{Limits: link.Limits}, handOver: make(chan struct{}, 1)}
	s.reader = replyReader{parts: assembler{}, onMessage: s.onMessage}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watching, s.timer = true, time.AfterFunc(watchInterval, s.watch)
	return s
}

func (s *session) call(ctx context.Context, metadata, request []byte) ([]byte, error) {
	if longest := s.link.Limits.MessageLength; int64(len(request)) > int64(longest) && s.link.Err() == nil {
		return nil, notRun(fmt.Errorf("%w: a request of %d bytes, where the server's limit is %d", ErrTooLong, len(request), longest))
	}
	c := calls.Get().(*call)
	c.length = len(request)
	if err := s.admit(ctx, c); err != nil {
		return nil, err
	}
	e := envelope{kind: typeRequest, id: c.id}
	deadline, timed := ctx.Deadline()
	if timed {
		e.timeout = max(1, int64(time.Until(deadline)))
	}
	if begun, err := e.send(ctx, s.link, metadata, request, nil); err != nil {
		return nil, s.withdraw(c, begun, err)
	}
	if !s.await(ctx, c) {
		if ctx.Err() != context.DeadlineExceeded || !timed { // the handler has the deadline already
			go s.cancel(e.id)
		}
		return nil, mayHaveRun(ctx.Err())
	}
	reply, err := c.result()
	if _, failed := err.(*HandlerError); failed && timed && time.Until(deadline) <= 0 { //nolint:errorlint // it comes bare
		return nil, mayHaveRun(context.DeadlineExceeded) // the server's timer was quicker than ours
	}
	return reply, err
}

// admit waits until the budget has room for c, and gives it an id.
func (s *session) admit(ctx context.Context, c *call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retired {
		return errUnsent
	} else if s.register(c) {
		return nil
	}
	place := s.waiting.PushBack(c)
	s.sleep(ctx, c)
	s.waiting.Remove(place)
	switch {
	case c.id != 0:
		return nil
	case s.retired:
		return errUnsent
	}
	return notRun(ctx.Err())
}

func (s *session) register(c *call) bool {
	if !s.budget.take(c.length) {
		return false
	}
	s.lastID++
	c.id, s.pending[s.lastID] = s.lastID, c
	if !s.watching {
		s.watching = true
		s.timer.Reset(watchInterval)
	}
	return true
}

// sleep releases the mutex until c is roused or ctx ends.
func (s *session) sleep(ctx context.Context, c *call) {
	c.asleep = true
	s.mu.Unlock()
	roused := true
	if done := ctx.Done(); done == nil {
		<-c.wake
	} else {
		select {
		case <-c.wake:
		case <-done:
			roused = false
		}
	}
	if s.mu.Lock(); !roused && !c.asleep {
		<-c.wake
	}
	c.asleep = false
}

// finish ends a pending call, and admits those that then fit.
func (s *session) finish(c *call, reply []byte, err error) {
	delete(s.pending, c.id)
	s.budget.give(c.length)
	c.finished, c.reply, c.err = true, reply, err
	for place := s.waiting.Front(); place != nil && !s.budget.full(); {
		next, waiter := place.Next(), place.Value.(*call)
		if s.register(waiter) {
			s.waiting.Remove(place)
			waiter.rouse()
		}
		place = next
	}
}

// withdraw gives up a call whose request could not be sent whole.
func (s *session) withdraw(c *call, begun bool, cause error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	broken := cause != context.Canceled && cause != context.DeadlineExceeded
	if broken {
		s.retire()
	}
	switch {
	case errors.Is(cause, aeron.ErrClientTimeout): // the only failure after which a message may have arrived
		return mayHaveRun(cause)
	case begun:
		go s.cancel(c.id)
		return notRun(explain(cause))
	case !c.finished:
		s.finish(c, nil, nil)
	}
	if broken {
		return errUnsent
	}
	return notRun(cause)
}

func (s *session) cancel(id uint64) {
	_, _ = envelope{kind: typeCancel, id: id}.send(s.link.Context(), s.link, nil, nil, nil) // it fails only with the connection
}

// retire makes new and waiting calls look for another session.
func (s *session) retire() {
	s.retired = true
	for s.waiting.Len() > 0 {
		s.waiting.Remove(s.waiting.Front()).(*call).rouse()
	}
}

// end fails the pending calls of a connection that has ended.
func (s *session) end() {
	cause := s.link.Err()
	err := mayHaveRun(explain(cause))
	if cause == duplex.ErrPeerClosed { // a server closes only after it has answered every call that it accepted
		err = notRun(errStopped)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retire()
	s.timer.Stop()
	for _, c := range s.pending {
		s.finish(c, nil, err)
		c.rouse()
	}
}

var errStopped = fmt.Errorf("%w: the server is stopping", ErrConnectionLost)

// explain turns the error of a connection into this package's terms.
func explain(cause error) error {
	switch cause {
	case net.ErrClosed:
		return ErrClosed
	case duplex.ErrPeerClosed:
		return errStopped
	}
	return cause
}

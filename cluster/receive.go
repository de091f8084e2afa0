package cluster

import (
	"context"
	"errors"

	"github.com/aeron/aeron"
)

var (
	errSecondReader = errors.New("cluster: another call is reading the session's replies")
	errNoHandler    = errors.New("cluster: the handler is nil")
)

// Poll passes handler up to limit whole replies, and returns how many. It never waits or allocates. A reply is
// borrowed until handler returns, and counts as read even if handler fails or panics. A handler may send.
//
// Poll stops at the handler's error or a [*LeaderChange], and returns that; call it again to carry on.
// Once the session has ended, Poll delivers the replies that came before the end, and then fails.
func (s *Session) Poll(handler func(reply []byte) error, limit int) (n int, err error) {
	if handler == nil {
		return 0, errNoHandler
	}
	if !s.reading.CompareAndSwap(false, true) {
		return 0, errSecondReader
	}
	defer s.reading.Store(false)
	if s.batch.empty() {
		s.egress.mu.Lock()
		err = s.takeBatch()
		s.egress.mu.Unlock()
	}
	for ; err == nil && n < limit && !s.batch.empty(); n++ {
		var reply []byte
		if reply, err = s.next(); err != nil {
			break
		}
		err = handler(reply)
	}
	return n, err
}

// Consume is Poll without a limit, that sleeps while there is no reply. It returns the handler's error,
// a [*LeaderChange], or why the context or the session has ended; never nil.
func (s *Session) Consume(ctx context.Context, handler func(reply []byte) error) error {
	if handler == nil {
		return errNoHandler
	}
	if !s.reading.CompareAndSwap(false, true) {
		return errSecondReader
	}
	defer s.reading.Store(false)
	for {
		reply, err := s.await(ctx)
		if err == nil {
			err = handler(reply)
		}
		if err != nil {
			return err
		}
	}
}

// Receive waits for the next reply and returns a copy, in the storage of buffer if it fits. It fails as Consume does.
func (s *Session) Receive(ctx context.Context, buffer []byte) ([]byte, error) {
	if !s.reading.CompareAndSwap(false, true) {
		return buffer[:0], errSecondReader
	}
	defer s.reading.Store(false)
	reply, err := s.await(ctx)
	return append(buffer[:0], reply...), err
}

// await is next that waits for a batch.
func (s *Session) await(ctx context.Context) ([]byte, error) {
	err := ctx.Err()
	if err == nil && s.batch.empty() {
		err = s.awaitBatch(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.next()
}

// next takes an entry from a batch that is not empty.
func (s *Session) next() ([]byte, error) {
	if err := s.Err(); err == aeron.ErrClosed {
		return nil, err
	}
	reply, change := s.batch.pop()
	if change != nil {
		return nil, change
	}
	return reply, nil
}

// awaitBatch sleeps with the lock held, so that the supervisor cannot take the message that was to wake it.
func (s *Session) awaitBatch(ctx context.Context) error {
	s.egress.mu.Lock()
	defer s.egress.mu.Unlock()
	for {
		if err := s.takeBatch(); err != nil || !s.batch.empty() {
			return err
		}
		// The subscription is closed, which ends this wait, when the session ends.
		err := s.egress.subscription.WaitReadable(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			s.lose(err)
		}
	}
}

// takeBatch swaps the empty batch for the inbox. It fails if the session has ended and has nothing left. The caller holds s.egress.mu.
func (s *Session) takeBatch() error {
	e := &s.egress
	if e.attended = true; e.inbox.empty() {
		s.readEgress()
	}
	if e.inbox.empty() {
		return s.Err()
	}
	s.batch.clear()
	s.batch, e.inbox = e.inbox, s.batch
	return nil
}

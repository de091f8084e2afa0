package archive

import (
	"context"
	"errors"
	"iter"
	"math"

	"github.com/aeron/aeron"
)

// batch is how many fragments are read before the context is checked.
const batch = 128

// Consume passes each whole message to handler, as [aeron.Subscription.Consume] does, but never reports a gap. It returns the
// handler's error, or why the context or the subscription has ended. A message counts as consumed even if handler fails.
func (s *Subscription) Consume(ctx context.Context, handler func(data []byte, h *aeron.Header) error) error {
	if handler == nil {
		return errors.New("archive: Consume needs a handler")
	}
	return s.consumeTo(ctx, handler, math.MaxInt64)
}

// Drain passes handler the messages that were recorded before the call, and then closes the subscription. Later ones are
// left, so a busy publisher cannot prolong it. End any other call that reads first. The subscription is closed in every case.
func (s *Subscription) Drain(ctx context.Context, handler func(data []byte, h *aeron.Header) error) error {
	defer s.Close()
	if handler == nil {
		return errors.New("archive: Drain needs a handler")
	}
	for pause := (backoff{}); ; {
		end, err := s.supervisor.latest.Load().RecordedPosition(ctx, s.cfg.RecordingID)
		if err == nil {
			return s.consumeTo(ctx, handler, end)
		} else if stopped := s.Err(); stopped != nil {
			return stopped
		} else if _, refused := errors.AsType[*Error](err); refused {
			return err
		} else if pause.sleep(ctx) != nil { // the archive is away
			return s.supervisor.explain(ctx.Err())
		}
	}
}

// consumeTo is Consume that returns nil once it has read up to end.
func (s *Subscription) consumeTo(ctx context.Context, handler func([]byte, *aeron.Header) error, end int64) error {
	if err := s.reading.take(ctx); err != nil {
		return err
	}
	defer s.reading.release()
	for s.scanned < end {
		f, err := s.supervisor.await(ctx)
		if err != nil {
			return err
		}
		n, err := s.deliver(f, handler, end, batch)
		if n == 0 && err == nil && s.scanned < end {
			err = s.sleep(ctx, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Poll passes up to limit whole messages to handler, and returns how many. It never blocks or allocates.
// It finds none while another goroutine is reading, or while the archive or the driver is away.
func (s *Subscription) Poll(handler aeron.FragmentHandler, limit int) (n int, err error) {
	f, err := s.tryBegin()
	if f == nil {
		return 0, err
	}
	defer s.reading.release()
	_, err = s.deliver(f, func(data []byte, h *aeron.Header) error {
		n++
		handler(data, h)
		return nil
	}, math.MaxInt64, limit)
	return n, err
}

// Receive waits for the next whole message and copies it into m, reusing the storage of m.Data.
func (s *Subscription) Receive(ctx context.Context, m *aeron.Message) error {
	if err := s.reading.take(ctx); err != nil {
		return err
	}
	defer s.reading.release()
	for {
		f, err := s.supervisor.await(ctx)
		if err != nil {
			return err
		}
		if ok, err := s.take(f, m); ok || err != nil {
			return err
		}
		if err := s.sleep(ctx, f); err != nil {
			return err
		}
	}
}

// TryReceive is Receive without the wait: it reports whether it has put a message in m.
func (s *Subscription) TryReceive(m *aeron.Message) (ok bool, err error) {
	f, err := s.tryBegin()
	if f == nil {
		return false, err
	}
	defer s.reading.release()
	return s.take(f, m)
}

// WaitReadable sleeps until Poll or TryReceive may find a message, and reads nothing. It is for a loop that polls.
func (s *Subscription) WaitReadable(ctx context.Context) error {
	f, err := s.supervisor.await(ctx)
	if err != nil {
		return err
	}
	return s.sleep(ctx, f)
}

// Messages yields what Receive returns, and the caller owns each Data. An error is the last thing that it yields.
func (s *Subscription) Messages(ctx context.Context) iter.Seq2[aeron.Message, error] {
	return func(yield func(aeron.Message, error) bool) {
		for {
			var m aeron.Message
			if err := s.Receive(ctx, &m); err != nil {
				yield(aeron.Message{}, err)
				return
			} else if !yield(m, nil) {
				return
			}
		}
	}
}

// tryBegin takes the turn to read and returns the current feed, if it can have both at once.
func (s *Subscription) tryBegin() (*feed, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	if !s.reading.tryTake() {
		return nil, nil
	}
	f := s.supervisor.current.Load()
	if f == nil {
		s.reading.release()
	}
	return f, nil
}

// deliver passes handler the new messages in up to limit fragments of a feed that start below
// bound, and returns the number of fragments. Its errors are those that the program must see.
func (s *Subscription) deliver(f *feed, handler func([]byte, *aeron.Header) error, bound int64, limit int) (int, error) {
	var failure error // tells the handler's error from the feed's own
	n, err := f.image.TryConsume(func(data []byte, h *aeron.Header) error {
		if fresh, err := s.admit(f, data, h.Position()); !fresh {
			return err
		}
		failure = handler(data, h)
		return failure
	}, min(bound, f.bound()), limit)
	overwritten := err == aeron.ErrOverwritten && failure != aeron.ErrOverwritten
	s.report(f, err == nil || failure != nil && !overwritten)
	switch {
	case overwritten:
		s.supervisor.stop(err) // the handler may have been given wrong bytes
	case err != nil && failure == nil:
		err = s.settle(f, err)
	}
	return n, err
}

// take copies the feed's next new message into m, if there is one. A copy that was overwritten meanwhile is left for a replay.
func (s *Subscription) take(f *feed, m *aeron.Message) (ok bool, err error) {
	for n := 1; n > 0 && !ok && err == nil; {
		whole := false
		n, err = f.image.TryConsume(func(data []byte, h *aeron.Header) error {
			m.Data, m.SessionID, m.Position, m.ReservedValue, whole = append(m.Data[:0], data...), h.SessionID(), h.Position(), h.ReservedValue(), true
			return nil
		}, f.bound(), 1)
		if whole && err == nil {
			ok, err = s.admit(f, m.Data, m.Position)
		}
	}
	if s.report(f, err == nil); err != nil {
		err = s.settle(f, err)
	}
	return ok, err
}

// sleep waits until a feed has more to read, or is no longer the current one.
func (s *Subscription) sleep(ctx context.Context, f *feed) error {
	if s.supervisor.current.Load() != f {
		return nil
	}
	err := f.wait(ctx)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.settle(f, err)
}

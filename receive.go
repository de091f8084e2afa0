package aeron

import (
	"context"
	"errors"
	"iter"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/logbuf"
)

// Message is a whole message, copied out of the stream.
type Message struct {
	Data          []byte
	SessionID     int32 // tells its publisher from others
	Position      int64 // in that publisher's stream, just after the message
	ReservedValue int64
}

// Receive waits for the next whole message and copies it into m, reusing the
// storage of m.Data. It returns a [*GapError] where data was missed; call it
// again to carry on. After [ErrDriverLost], it delivers what has already
// arrived and then fails.
func (s *Subscription) Receive(ctx context.Context, m *Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if r := s.lone.Load(); r != nil && !s.gaps.waiting.Load() {
		if r.TakeQuickly((*logbuf.Message)(m)) {
			return nil
		}
	}
	return s.receiveWhenReady(ctx, m)
}

func (s *Subscription) receiveWhenReady(ctx context.Context, m *Message) (err error) {
	if ok, err := s.TryReceive(m); ok || err != nil {
		return err
	}
	try := func() (ok bool) {
		ok, err = s.TryReceive(m)
		return ok || err != nil
	}
	if err := s.data.Wait(ctx, try, s.arm); err != nil {
		return err
	}
	return err
}

// TryReceive is [Subscription.Receive] without the wait: it reports whether it
// has put a message in m. It lets a reader finish a batch, such as by flushing
// its output, before it blocks.
func (s *Subscription) TryReceive(m *Message) (ok bool, err error) {
	images := *s.images.Load()
	if err := s.takeGap(); err != nil {
		return false, err
	}
	for i, left := s.first(len(images)), len(images); left > 0; i, left = following(i, len(images)), left-1 {
		img := images[i]
		if !img.reader.Ready() {
			continue
		}
		ok, lost, failure := img.reader.Take((*logbuf.Message)(m))
		switch {
		case ok:
			if len(images) > 1 {
				s.next.Store(int64(i)) // the next call starts just past this image
			}
			return true, nil
		case lost > 0:
			return false, &GapError{img.SessionID(), lost}
		}
		err = img.explain(failure, err)
	}
	if err == nil {
		err = s.exhausted()
	}
	return false, err
}

// takeGap returns the oldest gap that has yet to be reported, or nil.
func (s *Subscription) takeGap() error {
	if !s.gaps.waiting.Load() || errors.Is(s.Err(), ErrClosed) {
		return nil
	}
	return s.gaps.take()
}

// arm registers for a wake-up from every image, and reports whether new data is sure to cause one.
func (s *Subscription) arm() bool {
	sure := s.client.conductor.Slot() != bell.None
	for _, img := range *s.images.Load() {
		sure = img.arm() && sure
	}
	return sure
}

// slabLength is the size of the blocks that Messages carves small messages
// from, to spare each an allocation.
const slabLength = 4 << 10

// Messages yields what Receive returns, and the caller owns each Data. It
// carries on after a [*GapError]; any other error is the last thing it yields,
// the context's included.
func (s *Subscription) Messages(ctx context.Context) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		var (
			slab []byte
			m    Message
		)
		for {
			if cap(slab) < slabLength/16 {
				slab = make([]byte, 0, slabLength)
			}
			m.Data = slab
			if err := s.Receive(ctx, &m); err != nil {
				if _, gap := errors.AsType[*GapError](err); !yield(Message{}, err) || !gap {
					return
				}
				continue
			}
			data := m.Data
			if n := len(data); n <= cap(slab) {
				data, slab = data[:n:n], data[n:n]
			}
			// Copying m whole would stall the processor: a wide load cannot be forwarded from the narrow stores that filled it.
			if !yield(Message{data, m.SessionID, m.Position, m.ReservedValue}, nil) {
				return
			}
		}
	}
}

package aeron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/park"
)

// consumeBatch is how many fragments of one image are handled before the other images
// get a turn, the context is checked, and the publisher is given the space back.
const consumeBatch = 128

// Consume passes each whole message to handler, and sleeps while there is none. It is as
// fast as [Subscription.Poll], and allocates nothing. data and h are borrowed until handler
// returns. A message that came in one frame is the shared log itself, so do not write to it.
//
// Consume returns the handler's error, a [*GapError] where data was missed, or why the context
// or the subscription has ended; never nil. After either of the first two, call it again to
// carry on with the next message. It notices the end of the context between batches of messages.
// After [ErrDriverLost], it delivers what has already arrived and then fails.
func (s *Subscription) Consume(ctx context.Context, handler func(data []byte, h *Header) error) error {
	_, err := consume(ctx, &s.data, []Consumer{{s, handler}})
	return err
}

// Consumer is a subscription and the handler of its messages.
type Consumer struct {
	Subscription *Subscription
	Handler      func(data []byte, h *Header) error
}

// ConsumerError is an error of one of the consumers given to [Client.Consume].
type ConsumerError struct {
	Subscription *Subscription
	Err          error
}

func (e *ConsumerError) Error() string {
	return fmt.Sprintf("stream %d of %s: %v", e.Subscription.StreamID(), e.Subscription.Channel(), e.Err)
}

// Unwrap returns Err.
func (e *ConsumerError) Unwrap() error { return e.Err }

// Consume is [Subscription.Consume] for several of the client's subscriptions on one goroutine,
// so their handlers need no locks. They take turns, and none is starved. Any error but the
// context's comes as a [*ConsumerError], which says whose it is.
func (c *Client) Consume(ctx context.Context, consumers ...Consumer) error {
	if len(consumers) == 0 {
		return errors.New("aeron: Consume needs at least one consumer")
	}
	queue := new(park.Queue)
	queue.Init(c.conductor.Waiters(), 0)
	for i, each := range consumers {
		if each.Subscription == nil || each.Handler == nil || each.Subscription.client != c {
			return fmt.Errorf("aeron: consumer %d needs a handler, and a subscription of this client", i)
		}
		each.Subscription.watchers.add(queue)
		defer each.Subscription.watchers.remove(queue)
	}
	s, err := consume(ctx, queue, consumers)
	if s != nil {
		return &ConsumerError{s, err}
	}
	return err
}

// consume runs until there is an error, and returns the subscription that it came from, if any.
func consume(ctx context.Context, queue *park.Queue, consumers []Consumer) (*Subscription, error) {
	client := consumers[0].Subscription.client
	ready := func() bool {
		return slices.ContainsFunc(consumers, func(c Consumer) bool { return c.Subscription.consumable() })
	}
	arm := func() bool {
		sure := true
		for _, c := range consumers {
			sure = c.Subscription.arm() && sure
		}
		return sure
	}
	// A call starts with the consumer after the one whose error ended the last.
	first := slices.IndexFunc(consumers, func(c Consumer) bool { return c.Subscription.interrupted.Swap(false) }) + 1
	for ; ctx.Err() == nil; first = 0 {
		work := first
		for _, c := range consumers[first:] {
			n, err := c.Subscription.consumeOnce(c.Handler)
			if work += n; err != nil {
				c.Subscription.interrupted.Store(true)
				return c.Subscription, err
			}
		}
		if work == 0 {
			if err := queue.Wait(ctx, ready, arm); err != nil {
				return nil, err
			}
		} else if client.invoker {
			client.conductor.DoWork() // nobody else can, while messages keep coming
		}
	}
	return nil, ctx.Err()
}

// consumeOnce handles a batch from each image, and returns the number of fragments.
func (s *Subscription) consumeOnce(handler func([]byte, *Header) error) (n int, err error) {
	images := *s.images.Load()
	if err := s.takeGap(); err != nil {
		return 0, err
	}
	for i, left := s.first(len(images)), len(images); left > 0; i, left = following(i, len(images)), left-1 {
		if img := images[i]; img.reader.Ready() {
			read, err := img.consume(handler, math.MaxInt64)
			if n += read; err != nil {
				s.next.Store(int64(i)) // the next call starts just past this image
				return n, err
			}
		}
	}
	if n == 0 {
		return 0, s.exhausted()
	}
	return n, nil
}

// consume handles a batch of the fragments that start below bound.
func (img *Image) consume(handler func([]byte, *Header) error, bound int64) (int, error) {
	n, err := logbuf.Consume(img.reader, handler, consumeBatch, bound)
	switch err := err.(type) { //nolint:errorlint // logbuf returns these two bare, and a handler's error may wrap anything
	case nil:
		return n, nil
	case logbuf.HandlerError:
		return n, err.Err
	case logbuf.LostError:
		return n, &GapError{img.SessionID(), int64(err)}
	}
	if err = img.explain(err, nil); err == nil {
		img.lapped.Store(true)
	}
	return n, err
}

// consumable reports whether consumeOnce has anything to do.
func (s *Subscription) consumable() bool {
	return slices.ContainsFunc(*s.images.Load(), func(img *Image) bool { return img.readable() && !img.reader.Busy() }) ||
		s.gaps.waiting.Load() || s.stopped.Load() != nil
}

// Drain passes handler the messages that have already arrived, and then closes the subscription.
// It is for a service that is shutting down: end the context of [Subscription.Consume], then call
// Drain with a new one. Messages that arrive meanwhile are left, so a busy publisher cannot prolong it.
//
// It carries on past gaps, and returns the first as a [*GapError]. The end of ctx or an error of
// handler stops it early. The subscription is closed in every case.
func (s *Subscription) Drain(ctx context.Context, handler func(data []byte, h *Header) error) error {
	defer s.Close()
	if err := s.Err(); err != nil && !errors.Is(err, ErrDriverLost) {
		return err
	}
	images := *s.images.Load()
	ends := make([]int64, len(images))
	for i, img := range images {
		ends[i] = img.reader.Arrived()
	}
	var gap, failure error
	checked := func(data []byte, h *Header) error {
		failure = handler(data, h)
		return failure
	}
	for i, img := range images {
		for img.Position() < ends[i] && !img.reader.Stopped() && !img.lapped.Load() {
			if err := ctx.Err(); err != nil {
				return err
			}
			n, err := img.consume(checked, ends[i])
			if _, missed := errors.AsType[*GapError](err); missed && failure == nil {
				gap = cmp.Or(gap, err)
			} else if err != nil {
				return err
			} else if n == 0 {
				runtime.Gosched() // another goroutine is reading the image
			}
		}
		if img.Position() < ends[i] {
			gap = cmp.Or[error](gap, s.Err(), &GapError{img.SessionID(), ends[i] - img.Position()})
		}
	}
	return cmp.Or(gap, s.takeGap())
}

// watchers are the queues of the [Client.Consume] calls that include a subscription.
type watchers struct {
	mu     sync.Mutex
	queues []*park.Queue
}

func (w *watchers) add(q *park.Queue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queues = append(w.queues, q)
}

func (w *watchers) remove(q *park.Queue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queues = slices.DeleteFunc(w.queues, func(other *park.Queue) bool { return other == q })
}

func (w *watchers) notify() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, q := range w.queues {
		q.Notify()
	}
}

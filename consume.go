package aeron

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/park"
)

// consumeBatch is how many fragments of one image are handled before the other images
// get a turn, the context is checked, and the publisher is given the space back.
const consumeBatch = 128

// Consume passes each whole message to handler, and sleeps while there is none. It reads in batches,
// as [Subscription.Poll] does, and allocates nothing for a message. data and h are borrowed until handler
// returns. A message that came in one frame is the shared log itself, so do not write to it.
//
// Consume returns the handler's error, a [*GapError] where data was missed, or why the context
// or the subscription has ended; never nil. After either of the first two, call it again to
// carry on with the next message. A message counts as consumed even if handler fails or panics.
//
// It notices the end of the context between batches, of up to 128 messages; a slow handler can
// stop sooner by returning ctx.Err(). After [ErrDriverLost], it delivers what has already arrived
// and then fails. Like Poll, it can fail with [ErrOverwritten], which takes the place of the handler's error.
func (s *Subscription) Consume(ctx context.Context, handler func(data []byte, h *Header) error) error {
	if handler == nil {
		return errors.New("aeron: Consume needs a handler")
	}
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
		if slices.ContainsFunc(consumers[:i], func(other Consumer) bool { return other.Subscription == each.Subscription }) {
			return fmt.Errorf("aeron: consumer %d repeats the subscription of an earlier one", i)
		}
	}
	for _, each := range consumers {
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
		return slices.ContainsFunc(consumers, func(c Consumer) bool {
			return c.Subscription.deliverable() || c.Subscription.exhausted() != nil
		})
	}
	arm := func() bool {
		sure := true
		for _, c := range consumers {
			sure = c.Subscription.arm() && sure
		}
		return sure
	}
	// A call starts with the consumer after the one at which the last one ended.
	first := slices.IndexFunc(consumers, func(c Consumer) bool { return c.Subscription.interrupted.Swap(false) }) + 1
	for ; ctx.Err() == nil; first = 0 {
		work := first
		for _, c := range consumers[first:] {
			n, err := c.Subscription.consumeOnce(ctx, c.Handler)
			if n == 0 && err == nil {
				err = c.Subscription.exhaustedAmong(consumers)
			}
			if work += n; err != nil {
				c.Subscription.interrupted.Store(true)
				return c.Subscription, err
			} else if n > 0 && ctx.Err() != nil {
				c.Subscription.interrupted.Store(true)
				return nil, ctx.Err()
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

// exhaustedAmong is exhausted, except that a lost driver waits until no consumer has anything left to deliver.
func (s *Subscription) exhaustedAmong(consumers []Consumer) error {
	err := s.exhausted()
	if err != nil && errors.Is(err, ErrDriverLost) &&
		slices.ContainsFunc(consumers, func(c Consumer) bool { return c.Subscription.deliverable() }) {
		return nil
	}
	return err
}

// consumeOnce handles a batch from each image, unless ctx ends first, and returns the number of fragments.
func (s *Subscription) consumeOnce(ctx context.Context, handler func([]byte, *Header) error) (n int, err error) {
	images := *s.images.Load()
	if err := s.takeGap(); err != nil {
		return 0, err
	}
	for i, left := s.first(len(images)), len(images); left > 0; i, left = following(i, len(images)), left-1 {
		if img := images[i]; img.reader.Ready() {
			read, err := img.consume(handler, math.MaxInt64, consumeBatch)
			if n += read; err != nil || left > 1 && read > 0 && ctx.Err() != nil {
				s.next.Store(int64(i)) // the next call starts just past this image
				return n, err
			}
		}
	}
	return n, nil
}

// consume handles up to limit of the fragments that start below bound.
func (img *Image) consume(handler func([]byte, *Header) error, bound int64, limit int) (int, error) {
	// A batch must not hold much of a small log, or a handler that sends to its own stream would wait for ever.
	bound = min(bound, img.Position()+int64(img.TermLength()/8))
	n, err := logbuf.Consume(img.reader, handler, limit, bound)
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

// deliverable reports whether there is a gap to report, or a frame that no other goroutine is in the way of.
func (s *Subscription) deliverable() bool {
	return slices.ContainsFunc(*s.images.Load(), func(img *Image) bool { return img.readable() && !img.reader.Busy() }) ||
		s.gaps.waiting.Load()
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

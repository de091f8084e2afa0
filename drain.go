package aeron

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Drain passes handler the messages that have already arrived, and then closes the subscription.
// It is for a service that is shutting down: end the context of [Subscription.Consume], then call
// Drain with a new one. Messages that arrive meanwhile are left, so a busy publisher cannot prolong it.
// It waits for the subscription's other handlers to return, so do not call it from one.
//
// It carries on past gaps, and returns the first as a [*GapError]. The end of ctx or any other error,
// such as handler's, stops it early. The subscription is closed in every case.
func (s *Subscription) Drain(ctx context.Context, handler func(data []byte, h *Header) error) error {
	defer s.Close()
	if handler == nil {
		return errors.New("aeron: Drain needs a handler")
	}
	images, ends := s.arrived()
	if err := s.Err(); err != nil && !errors.Is(err, ErrDriverLost) {
		return err
	}
	first := s.takeGap()
	for i, img := range images {
		gap, err := img.drain(ctx, handler, ends[i])
		if err != nil {
			return err
		}
		first = cmp.Or(first, gap)
	}
	s.Close() // which settles the gaps of sessions that have yet to rejoin
	return cmp.Or(first, s.gaps.take())
}

// Arrived returns each image with the position after what has already arrived in it, which is how far
// [Subscription.Drain] would read. It includes a new publisher that OnAvailableImage has yet to be told of.
func (s *Subscription) Arrived() map[*Image]int64 {
	images, ends := s.arrived()
	arrived := make(map[*Image]int64, len(images))
	for i, img := range images {
		arrived[img] = ends[i]
	}
	return arrived
}

func (s *Subscription) arrived() (images []*Image, ends []int64) {
	s.client.conductor.CatchUp() // a new publisher's messages can arrive before its image
	images = *s.images.Load()
	for _, img := range images {
		ends = append(ends, img.arrived())
	}
	return images, ends
}

// arrived returns the position after what has arrived. That includes what a subscriber
// which has been cut off can no longer read.
func (img *Image) arrived() int64 {
	end := img.reader.Arrived()
	if !img.remote() && img.reader.CutOff() {
		return max(end, img.reader.Log().ProducerPosition())
	}
	return end
}

// drain handles the messages below end. It returns the first gap, and the error that stopped it early.
func (img *Image) drain(ctx context.Context, handler func([]byte, *Header) error, end int64) (gap, err error) {
	var failure error // tells a GapError of the handler's from the image's own
	checked := func(data []byte, h *Header) error {
		failure = handler(data, h)
		return failure
	}
	for img.Position() < end && (img.readable() || img.reader.Busy()) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		n, err := img.consume(checked, end, consumeBatch)
		if _, missed := errors.AsType[*GapError](err); missed && failure == nil {
			gap = cmp.Or(gap, err)
		} else if err != nil {
			return nil, err
		} else if n == 0 && img.reader.Busy() {
			time.Sleep(time.Millisecond) // another goroutine is reading the image
		}
	}
	if missed := end - img.Position(); missed > 0 {
		if err := img.subscription.Err(); err != nil && !errors.Is(err, ErrDriverLost) {
			return nil, err
		}
		gap = cmp.Or[error](gap, &GapError{img.SessionID(), missed})
	}
	return gap, nil
}

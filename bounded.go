package aeron

import (
	"context"
	"errors"
)

// TryConsume is [Subscription.Consume] for this image alone, without the wait. It reads up to limit fragments
// that start below limitPosition, passes handler each message that they complete, and returns the number of fragments.
// Once the image has ended, it fails as [Image.Poll] does.
func (img *Image) TryConsume(handler func(data []byte, h *Header) error, limitPosition int64, limit int) (int, error) {
	if handler == nil {
		return 0, errors.New("aeron: TryConsume needs a handler")
	}
	if !img.readable() {
		return 0, img.over()
	}
	return img.consume(handler, limitPosition, limit)
}

// WaitReadable sleeps until an image has a frame to read, and reads nothing. It is for a loop that polls.
// It fails when the context ends, or once the subscription has stopped and has nothing left.
func (s *Subscription) WaitReadable(ctx context.Context) error {
	try := func() bool { return s.ready() || s.Err() != nil }
	if !try() {
		if err := s.data.Wait(ctx, try, s.arm); err != nil {
			return err
		}
	}
	return s.exhausted()
}

// WaitWritable sleeps until the publication has a subscriber and room, and publishes nothing. It is for a loop that
// offers or claims. It fails as [Publication.Send] does when the context ends, or once the publication has stopped.
func (p *publication) WaitWritable(ctx context.Context) error {
	try := func() bool { return p.AvailableWindow() > 0 || p.Err() != nil }
	if !try() {
		if err := p.waits.room.Wait(ctx, try, func() bool { return p.arm(p.record.Writer.RoomAt()) }); err != nil {
			return p.unsent(err)
		}
	}
	return p.Err()
}

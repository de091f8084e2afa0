package aeron

import (
	"context"
	"errors"
	"fmt"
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

// WaitWritable sleeps until [Publication.AvailableWindow] is at least bytes, and publishes nothing. It is for a loop that
// offers or claims, where 1 byte lets the next message start. Unlike Send it does not wait for a subscriber: with none,
// it fails with [ErrNotConnected]. It fails at once if the window can never be that wide.
func (p *publication) WaitWritable(ctx context.Context, bytes int) error {
	need, window := int64(max(bytes, 1)), int64(p.log().Window())
	if need > 1 && need > window && p.Err() == nil {
		return fmt.Errorf("aeron: cannot wait for %d bytes of a window of %d", need, window)
	}
	connected := false
	try := func() bool {
		connected = p.IsConnected()
		return !connected || p.AvailableWindow() >= need
	}
	if !try() {
		arm := func() bool { return p.arm(max(p.record.Writer.RoomAt(), p.Position()+need-window)) }
		if err := p.waits.window.Wait(ctx, try, arm); err != nil {
			return p.stuck(err)
		}
	}
	if connected {
		return nil
	}
	if err := p.cause(); !errors.Is(err, ErrBackPressured) {
		return err
	}
	return ErrNotConnected // another subscriber has come since
}

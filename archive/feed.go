package archive

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/aeron/aeron"
)

// feed is a replay or the live stream, as the source of a Subscription's messages.
type feed struct {
	image    *aeron.Image
	live     bool
	recorded *watermark // the bound of reading; nil if there is none
	life     context.Context
	end      context.CancelCauseFunc
	read     int64 // how far whole messages have been read; guarded by Subscription.mu
}

// bound returns the position below which the feed may be read.
func (f *feed) bound() int64 {
	if f.recorded == nil {
		return math.MaxInt64
	}
	return f.recorded.get()
}

// wait sleeps until the feed may have more to read.
func (f *feed) wait(ctx context.Context) error {
	if position := f.image.Position(); position >= f.bound() {
		return f.recorded.await(ctx, f.life, position+1)
	}
	return f.image.Subscription().WaitReadable(ctx)
}

// scan passes handler the messages in up to limit fragments of a feed that start below bound. It returns the number of fragments.
func (s *Subscription) scan(f *feed, handler func([]byte, *aeron.Header) error, bound int64, limit int) (int, error) {
	n, err := f.image.TryConsume(handler, min(bound, f.bound()), limit)
	if position := f.image.Position(); err == nil {
		s.scanned.Store(position)
		if position >= f.bound() {
			f.recorded.demand()
		}
	}
	return n, err
}

// settle deals with an error of a feed. It returns nil if the subscription carries on.
func (s *Subscription) settle(f *feed, err error) error {
	_, gap := errors.AsType[*aeron.GapError](err)
	switch {
	case errors.Is(err, ErrHistoryLost):
		s.supervisor.stop(err)
		return err
	case gap && !f.live:
		// The recording itself lacks those bytes.
	default:
		s.supervisor.withdraw(f)
		f.end(err)
	}
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// admit reports whether a message is new, and if so counts it as delivered. A replay repeats the last
// message that was delivered, which shows whether the recording still agrees with what the program has seen.
func (s *Subscription) admit(f *feed, data []byte, position int64) (fresh bool, err error) {
	checksum := crc32.Checksum(data, castagnoli)
	s.mu.Lock()
	defer s.mu.Unlock()
	differs := position == s.position && s.previous < s.position && checksum != s.checksum
	if differs || position > s.position && f.read < s.position {
		return false, fmt.Errorf("%w: recording %d does not hold the message that was delivered at position %d", ErrHistoryLost, s.cfg.RecordingID, s.position)
	}
	if f.read = max(f.read, position); position <= s.position {
		return false, nil
	}
	s.previous, s.position, s.checksum = s.position, position, checksum
	s.supervisor.progressed()
	return true, nil
}

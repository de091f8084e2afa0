package archive

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"sync/atomic"

	"github.com/aeron/aeron"
)

// feed is a replay or the live stream, as the source of a Subscription's messages.
type feed struct {
	image    *aeron.Image
	live     bool
	recorded *watermark // the bound of reading; nil if there is none
	life     context.Context
	end      context.CancelCauseFunc
	read     int64        // how far whole messages have been read; guarded by Subscription.reading
	reached  atomic.Int64 // read, as of the last batch
}

// bound returns the position below which the feed may be read.
func (f *feed) bound() int64 {
	if f.recorded == nil {
		return math.MaxInt64
	} else if bound := f.recorded.get(); f.image.Position() < bound {
		return bound
	}
	return f.recorded.refresh()
}

// wait sleeps until the feed may have more to read.
func (f *feed) wait(ctx context.Context) error {
	if position := f.image.Position(); position >= f.bound() {
		return f.recorded.await(ctx, f.life, position+1)
	}
	return f.image.Subscription().WaitReadable(ctx)
}

// report notes how far a batch has got. It stores only what has changed, so that an empty poll is cheap.
func (s *Subscription) report(f *feed, sound bool) {
	if sound {
		s.scanned = f.image.Position()
	}
	if f.reached.Load() != f.read {
		s.resume.Store(s.previous)
		f.reached.Store(f.read)
	}
}

// settle deals with an error of a feed. It returns nil if the subscription carries on.
func (s *Subscription) settle(f *feed, err error) error {
	if errors.Is(err, ErrHistoryLost) {
		s.supervisor.stop(err)
		return err
	}
	if err == aeron.ErrClosed && f.image.IsClosed() {
		err = endOf(f.image)
	}
	s.supervisor.withdraw(f)
	f.end(err)
	return nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// admit reports whether a message is new, and if so counts it as delivered. A replay repeats the last
// message that was delivered, which shows whether the recording still agrees with what the program has seen.
func (s *Subscription) admit(f *feed, data []byte, position int64) (fresh bool, err error) {
	last := s.Position()
	if position > last && f.read >= last {
		f.read, s.previous, s.checksum = position, last, crc32.Checksum(data, castagnoli)
		s.position.Store(position)
		return true, nil
	}
	if position > last || position == last && s.previous < last && crc32.Checksum(data, castagnoli) != s.checksum {
		return false, fmt.Errorf("%w: recording %d does not hold the message that was delivered at position %d", ErrHistoryLost, s.cfg.RecordingID, last)
	}
	f.read = max(f.read, position)
	return false, nil
}

package workload

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/aeron/aeron"
)

// A sharedClock is the monotonic clock, set by the wall clock so that it reads the same in every process.
type sharedClock struct {
	base time.Time
	wall int64 // of base
}

// newSharedClock keeps the reading of time.Now whose wall and monotonic halves were taken closest together.
func newSharedClock() sharedClock {
	base := time.Now()
	for range 100 {
		if t := time.Now(); t.UnixNano()-base.UnixNano() > int64(t.Sub(base)) {
			base = t
		}
	}
	return sharedClock{base, base.UnixNano()}
}

func (c sharedClock) now() int64 { return c.wall + int64(time.Since(c.base)) }

func (s *server) feed(ctx context.Context, args arguments) ([]int64, error) {
	sender, bursts, pauses := newSender(s.outlets[0], args), args.list("bursts"), args.list("pauses")
	count, clock := uint64(args.int("count")), newSharedClock()
	for i, sequence := 0, uint64(0); sequence < count; i = (i + 1) % len(bursts) {
		end := min(sequence+uint64(bursts[i]), count)
		binary.LittleEndian.PutUint64(sender.buffer[SequenceLength:], uint64(clock.now()))
		if err := sender.offers(ctx, sequence, end); err != nil {
			return nil, err
		}
		sequence = end
		for resume := clock.now() + int64(pauses[i]); clock.now() < resume; {
		}
	}
	return nil, nil
}

func (s *server) listen(ctx context.Context, args arguments) (_ []int64, err error) {
	t, sub, samples, received := newTally(), s.subs[0], newSamples(args.int("count")), 0
	t.whole = true
	clock := newSharedClock()
	onMessage := func(data []byte, _ *aeron.Header) {
		t.see(data)
		t.read(data)
		samples[received] = clock.now() - int64(binary.LittleEndian.Uint64(data[SequenceLength:]))
		received++
	}
	if args["api"] == "consume" {
		err = untilEnded(sub.Consume(ctx, func(data []byte, h *aeron.Header) error {
			if onMessage(data, h); received == len(samples) {
				return errEnded
			}
			return nil
		}))
	}
	for wait := args.idle(); received < len(samples) && err == nil; {
		var n int
		n, err = sub.Poll(onMessage, fragmentLimit)
		wait.Idle(n)
	}
	if err == nil {
		_, err = t.result()
	}
	return samples, err
}

package workload

import (
	"context"
	"encoding/binary"
	_ "unsafe" // for go:linkname

	"github.com/aeron/aeron"
)

// nanotime reads the monotonic clock. Unlike package time, it counts from the same moment in every process.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64

func (s *server) feed(ctx context.Context, args arguments) ([]int64, error) {
	sender, bursts, pauses := newSender(s.outlets[0], args), args.list("bursts"), args.list("pauses")
	count := uint64(args.int("count"))
	for i, sequence := 0, uint64(0); sequence < count; i = (i + 1) % len(bursts) {
		end := min(sequence+uint64(bursts[i]), count)
		binary.LittleEndian.PutUint64(sender.buffer[SequenceLength:], uint64(nanotime()))
		if err := sender.offers(ctx, sequence, end); err != nil {
			return nil, err
		}
		sequence = end
		for resume := nanotime() + int64(pauses[i]); nanotime() < resume; {
		}
	}
	return nil, nil
}

func (s *server) listen(ctx context.Context, args arguments) (_ []int64, err error) {
	t, sub, samples, received := newTally(), s.subs[0], newSamples(args.int("count")), 0
	t.whole = true
	onMessage := func(data []byte, _ *aeron.Header) {
		t.see(data)
		t.read(data)
		samples[received] = nanotime() - int64(binary.LittleEndian.Uint64(data[SequenceLength:]))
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

package workload

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/idle"
)

// A pinger sends messages and times their return.
type pinger struct {
	out     *outlet
	in      *aeron.Subscription
	wait    idle.Strategy
	msg     []byte
	tally   *tally
	handler aeron.FragmentHandler
	samples []int64
}

func (s *server) ping(ctx context.Context, args arguments) ([]int64, error) {
	t, size := newTally(), args.int("size")
	p := &pinger{
		out: s.outlets[0], in: s.subs[0], wait: args.idle(), tally: t,
		msg:     make([]byte, size, max(size, SequenceLength)),
		samples: newSamples(args.int("count")),
	}
	t.whole = args["whole"] == "true"
	p.handler = func(data []byte, _ *aeron.Header) {
		t.see(data)
		t.read(data)
	}
	if size > p.out.MaxPayloadLength() {
		p.handler = aeron.NewFragmentAssembler(p.handler).OnFragment
	}
	var err error
	if interval := args.duration("interval"); interval > 0 {
		err = p.atFixedRate(interval)
	} else {
		err = p.backToBack(ctx, args.duration("time"), args["api"] == "receive")
	}
	if err != nil {
		return nil, err
	}
	n, err := t.result()
	if err != nil {
		return nil, err
	}
	return p.samples[:n], p.out.put(nil, p.wait)
}

// newSamples returns room for times, with its page faults already taken.
func newSamples(count int) []int64 { return slices.Repeat([]int64{-1}, count) }

func (p *pinger) backToBack(ctx context.Context, limit time.Duration, blocking bool) (err error) {
	var reply aeron.Message
	start := time.Now()
	for i := range p.samples {
		binary.LittleEndian.PutUint64(p.msg[:SequenceLength], uint64(i))
		sent := time.Since(start)
		if blocking {
			if _, err = p.out.Send(ctx, p.msg); err == nil {
				err = p.in.Receive(ctx, &reply)
				p.tally.see(reply.Data)
				p.tally.read(reply.Data)
			}
		} else {
			err = p.out.put(p.msg, p.wait)
			for p.tally.next[0] == uint64(i) && err == nil {
				var n int
				n, err = p.in.Poll(p.handler, 1)
				p.wait.Idle(n)
			}
		}
		now := time.Since(start)
		p.samples[i] = int64(now - sent)
		if err != nil || now > limit {
			break
		}
	}
	return err
}

// atFixedRate times each reply from when its message was due, so that a stall counts against
// every message that it delays.
func (p *pinger) atFixedRate(interval time.Duration) error {
	start := time.Now()
	for sent, received := 0, 0; received < len(p.samples); {
		if sent < len(p.samples) && time.Since(start) >= time.Duration(sent)*interval {
			binary.LittleEndian.PutUint64(p.msg[:SequenceLength], uint64(sent))
			if _, err := p.out.Offer(p.msg); err == nil {
				sent++
			} else if !aeron.Retryable(err) {
				return err
			}
		}
		n, err := p.in.Poll(p.handler, 1)
		if err != nil {
			return err
		}
		if p.tally.next[0] > uint64(received) {
			p.samples[received] = int64(time.Since(start) - time.Duration(received)*interval)
			received++
		}
		p.wait.Idle(n)
	}
	return nil
}

func (s *server) echo(ctx context.Context, args arguments) (_ []int64, err error) {
	out, in, wait, garbage := s.outlets[0], s.subs[0], args.idle(), args.int("garbage")
	ended := false
	onMessage := func(data []byte, _ *aeron.Header) {
		if ended = len(data) == 0; !ended {
			if err = out.put(data, wait); garbage > 0 {
				s.heap.drop(garbage)
			}
		}
	}
	var m aeron.Message
	onFragment := onMessage
	if args.int("size") > out.MaxPayloadLength() {
		onFragment = aeron.NewFragmentAssembler(onMessage).OnFragment
	}
	for blocking := args["api"] == "receive"; !ended && err == nil; {
		if blocking {
			if err = in.Receive(ctx, &m); err == nil {
				onMessage(m.Data, nil)
			}
			continue
		}
		n, pollErr := in.Poll(onFragment, 1)
		if pollErr != nil {
			return nil, pollErr
		}
		wait.Idle(n)
	}
	return nil, err
}

// litter stands for an application that allocates: it keeps its newest objects, full of pointers, alive.
type litter struct {
	live [][]*byte
	next int
}

func (l *litter) drop(bytes int) {
	const pointerSize, kept = 8, 1 << 15
	if l.live == nil {
		l.live = make([][]*byte, kept)
	}
	l.live[l.next%kept] = make([]*byte, bytes/pointerSize)
	l.next++
}

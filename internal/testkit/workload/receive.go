package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/idle"
)

const (
	maxSenders    = 8
	fragmentLimit = 256
	blockLimit    = 16 << 10
)

// A tally checks and counts the messages of one subscription.
type tally struct {
	next      [maxSenders]uint64 // each sender's next sequence number
	ended     int                // senders that have finished
	misplaced int
	whole     bool      // every byte is to be read
	sum       uint64    // of what was read, so that the reading is not optimized away
	_         [128]byte // keeps the tallies of different threads off each other's cache lines
}

func newTally() *tally {
	t := &tally{}
	for i := range t.next {
		t.next[i] = uint64(i) << senderShift
	}
	return t
}

func (t *tally) see(data []byte) {
	switch {
	case len(data) >= SequenceLength:
		sequence := binary.LittleEndian.Uint64(data)
		next := &t.next[sequence>>senderShift%maxSenders]
		if sequence != *next {
			t.misplaced++
		}
		*next = sequence + 1
	case len(data) > 0:
		if data[0] != byte(t.next[0]) {
			t.misplaced++
		}
		t.next[0]++
	default:
		t.ended++
	}
}

// read goes through every byte of a message, if the run asks for that. It is apart from see so that both are inlined.
func (t *tally) read(data []byte) {
	if t.whole {
		t.sum += sumWords(data)
	}
}

// sumWords adds up the 64-bit words of data. A last, partial word is read together with the bytes before it.
func sumWords(data []byte) (sum uint64) {
	le := binary.LittleEndian
	if len(data) < 8 {
		return 0
	}
	sum = le.Uint64(data[len(data)-8:])
	for ; len(data) > 32; data = data[32:] {
		sum += le.Uint64(data) + le.Uint64(data[8:]) + le.Uint64(data[16:]) + le.Uint64(data[24:])
	}
	for ; len(data) > 8; data = data[8:] {
		sum += le.Uint64(data)
	}
	return sum
}

func (t *tally) seeBlock(block []byte) {
	const headerLength, alignment, typeOffset, typeData = 32, 32, 6, 1
	for len(block) >= headerLength {
		length := int(binary.LittleEndian.Uint32(block))
		if binary.LittleEndian.Uint16(block[typeOffset:]) != typeData {
			return // padding, which ends a block
		}
		t.see(block[headerLength:length])
		t.read(block[headerLength:length])
		block = block[(length+alignment-1)&^(alignment-1):]
	}
}

func (t *tally) result() (messages int64, err error) {
	if t.misplaced > 0 {
		return 0, fmt.Errorf("%d messages were out of sequence", t.misplaced)
	}
	for i, next := range t.next {
		messages += int64(next - uint64(i)<<senderShift)
	}
	return messages, nil
}

func (s *server) receive(ctx context.Context, args arguments) ([]int64, error) {
	return inParallel(len(s.subs), func(i int) (int64, error) {
		t := newTally()
		t.whole = args["whole"] == "true"
		if err := t.drain(ctx, s.subs[i], args["api"], args.int("senders"), args.idle()); err != nil {
			return 0, err
		}
		return t.result()
	})
}

// errEnded is how a handler stops Consume at the end of a run.
var errEnded = errors.New("the run has ended")

func untilEnded(err error) error {
	if errors.Is(err, errEnded) {
		return nil
	}
	return err
}

// drain receives until every sender has finished.
func (t *tally) drain(ctx context.Context, sub *aeron.Subscription, api string, senders int, wait idle.Strategy) error {
	switch api {
	case "consume":
		return untilEnded(sub.Consume(ctx, func(data []byte, _ *aeron.Header) error {
			t.see(data)
			if t.read(data); t.ended == senders {
				return errEnded
			}
			return nil
		}))
	case "receive":
		for m := new(aeron.Message); t.ended < senders; t.see(m.Data) {
			if err := sub.Receive(ctx, m); err != nil {
				return err
			}
			t.read(m.Data)
		}
	case "messages":
		for m, err := range sub.Messages(ctx) {
			if err != nil {
				return err
			}
			t.read(m.Data)
			if t.see(m.Data); t.ended == senders {
				break
			}
		}
	default:
		poll := t.poller(sub, api)
		if poll == nil {
			return fmt.Errorf("unknown API %q", api)
		}
		for t.ended < senders {
			n, err := poll()
			if err != nil {
				return err
			}
			wait.Idle(n)
		}
	}
	return nil
}

// poller returns a function that polls once through the named API, or nil if there is no such API.
// Were it inlined, the compiler would not inline see into the handlers.
//
//go:noinline
func (t *tally) poller(sub *aeron.Subscription, api string) func() (int, error) {
	var image *aeron.Image
	for image = range sub.Images() {
		break
	}
	plain := func(data []byte, _ *aeron.Header) {
		t.see(data)
		t.read(data)
	}
	controlled := func(data []byte, _ *aeron.Header) aeron.Action {
		t.see(data)
		t.read(data)
		return aeron.Continue
	}
	block := func(block []byte, _, _ int32) { t.seeBlock(block) }
	switch api {
	case "assembler":
		plain, api = aeron.NewFragmentAssembler(plain).OnFragment, "poll"
	case "controlled-assembler":
		controlled, api = aeron.NewControlledFragmentAssembler(controlled).OnFragment, "controlled"
	}
	return map[string]func() (int, error){
		"poll":               func() (int, error) { return sub.Poll(plain, fragmentLimit) },
		"controlled":         func() (int, error) { return sub.ControlledPoll(controlled, fragmentLimit) },
		"image":              func() (int, error) { return image.Poll(plain, fragmentLimit) },
		"bounded":            func() (int, error) { return image.BoundedPoll(plain, math.MaxInt64, fragmentLimit) },
		"bounded-controlled": func() (int, error) { return image.BoundedControlledPoll(controlled, math.MaxInt64, fragmentLimit) },
		"block":              func() (int, error) { return image.BlockPoll(block, blockLimit) },
	}[api]
}

package workload

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/idle"
)

// SequenceLength is the length of the shortest message that names its sender.
const SequenceLength = 8

const (
	senderShift = 56   // the sender's index is the top byte of a sequence number
	sizeCycle   = 1024 // sizes repeat after this many messages
	batchLength = 32   // messages in one OfferBatch
)

// publication is what both kinds of publication have.
type publication interface {
	Offer(msg []byte) (int64, error)
	OfferBatch(msgs [][]byte) (int, int64, error)
	Send(ctx context.Context, msg []byte) (int64, error)
	WaitConnected(ctx context.Context) error
	MaxPayloadLength() int
	Close() error
}

// An outlet is a publication of either kind. The timed loops call the concrete type, as a program would.
type outlet struct {
	publication

	exclusive  *aeron.ExclusivePublication
	concurrent *aeron.Publication
}

// put offers a message until it is taken.
func (o *outlet) put(msg []byte, wait idle.Strategy) (err error) {
	for first := true; ; first = false {
		if o.exclusive != nil {
			_, err = o.exclusive.Offer(msg)
		} else {
			_, err = o.concurrent.Offer(msg)
		}
		if err == nil || !aeron.Retryable(err) {
			return err
		}
		if first {
			wait.Idle(1)
		}
		wait.Idle(0)
	}
}

// A sender numbers messages and sends them through one API.
type sender struct {
	*outlet

	wait        idle.Strategy
	sizes       [sizeCycle]int32
	lastRefused uint64
	buffer      []byte
	batch       [batchLength][]byte
	_           [128]byte // keeps the senders of different threads off each other's cache lines
}

// senders send the messages with numbers from sequence up to end. Each API has a loop of its own, as it would in a program.
var senders = map[string]func(s *sender, ctx context.Context, sequence, end uint64) error{
	"offer": (*sender).offers, "offerv": (*sender).gathers, "claim": (*sender).claims, "send": (*sender).sends, "batch": (*sender).batches,
}

func newSender(o *outlet, args arguments) *sender {
	s := &sender{outlet: o, wait: args.idle()}
	sizes := args.sizes()
	for i := range s.sizes {
		s.sizes[i] = int32(sizes[i%len(sizes)])
	}
	room := max(slices.Max(sizes), SequenceLength)
	s.buffer = make([]byte, room, room+128)
	if args["api"] == "batch" {
		for i := range s.batch {
			s.batch[i] = make([]byte, room)
		}
	}
	return s
}

func (s *server) send(ctx context.Context, args arguments) ([]int64, error) {
	send, ok := senders[args["api"]]
	if !ok {
		return nil, fmt.Errorf("unknown API %q", args["api"])
	}
	deadline, burst := time.Now().Add(args.duration("time")), uint64(args.int("burst"))
	return inParallel(len(s.outlets), func(i int) (int64, error) {
		sender, first := newSender(s.outlets[i], args), uint64(i)<<senderShift
		sequence := first
		for more := true; more; more = time.Until(deadline) > 0 {
			if err := send(sender, ctx, sequence, sequence+burst); err != nil {
				return 0, err
			}
			sequence += burst
		}
		return int64(sequence - first), sender.put(nil, sender.wait)
	})
}

// message returns the message with the given number.
func (s *sender) message(sequence uint64) []byte {
	binary.LittleEndian.PutUint64(s.buffer, sequence)
	return s.buffer[:s.sizes[sequence%sizeCycle]]
}

// refused waits if the message can be offered again, and otherwise returns err.
func (s *sender) refused(err error, sequence uint64) error {
	if !aeron.Retryable(err) {
		return err
	}
	if sequence != s.lastRefused {
		s.lastRefused = sequence
		s.wait.Idle(1) // there has been work since the last wait
	}
	s.wait.Idle(0)
	return nil
}

func (s *sender) offers(_ context.Context, sequence, end uint64) (err error) {
	for sequence < end {
		if msg := s.message(sequence); s.exclusive != nil {
			_, err = s.exclusive.Offer(msg)
		} else {
			_, err = s.concurrent.Offer(msg)
		}
		if err == nil {
			sequence++
		} else if s.refused(err, sequence) != nil {
			return err
		}
	}
	return nil
}

func (s *sender) gathers(_ context.Context, sequence, end uint64) (err error) {
	for sequence < end {
		msg := s.message(sequence)
		if cut := min(len(msg), SequenceLength); s.exclusive != nil {
			_, err = s.exclusive.OfferV(msg[:cut], msg[cut:])
		} else {
			_, err = s.concurrent.OfferV(msg[:cut], msg[cut:])
		}
		if err == nil {
			sequence++
		} else if s.refused(err, sequence) != nil {
			return err
		}
	}
	return nil
}

func (s *sender) claims(_ context.Context, sequence, end uint64) (err error) {
	for sequence < end {
		var claim aeron.Claim
		if size := int(s.sizes[sequence%sizeCycle]); s.exclusive != nil {
			claim, err = s.exclusive.TryClaim(size)
		} else {
			claim, err = s.concurrent.TryClaim(size)
		}
		if err == nil {
			if msg := claim.Bytes(); len(msg) >= SequenceLength {
				binary.LittleEndian.PutUint64(msg, sequence)
			} else {
				msg[0] = byte(sequence)
			}
			err = claim.Commit()
		}
		if err == nil {
			sequence++
		} else if s.refused(err, sequence) != nil {
			return err
		}
	}
	return nil
}

func (s *sender) sends(ctx context.Context, sequence, end uint64) (err error) {
	for ; sequence < end && err == nil; sequence++ {
		if msg := s.message(sequence); s.exclusive != nil {
			_, err = s.exclusive.Send(ctx, msg)
		} else {
			_, err = s.concurrent.Send(ctx, msg)
		}
	}
	return err
}

func (s *sender) batches(_ context.Context, sequence, end uint64) error {
	for sequence < end {
		batch := s.batch[:min(batchLength, end-sequence)]
		for i, msg := range batch {
			binary.LittleEndian.PutUint64(msg[:SequenceLength], sequence)
			batch[i] = msg[:s.sizes[sequence%sizeCycle]]
			sequence++
		}
		for rest := batch; len(rest) > 0; {
			n, _, err := s.OfferBatch(rest)
			if err != nil && !aeron.Retryable(err) {
				return err
			}
			rest = rest[n:]
			s.wait.Idle(n)
		}
	}
	return nil
}

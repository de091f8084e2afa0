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

const (
	sequenceLength = 8
	senderShift    = 56   // the sender's index is the top byte of a sequence number
	sizeCycle      = 1024 // sizes repeat after this many messages
	batchLength    = 32   // messages in one OfferBatch
)

// publication is what both kinds of publication have.
type publication interface {
	Offer(msg []byte) (int64, error)
	OfferBatch(msgs [][]byte) (int, int64, error)
	Send(ctx context.Context, msg []byte) (int64, error)
	WaitConnected(ctx context.Context) error
	Close() error
}

// An outlet is a publication of either kind. The timed loops call the concrete type, as a program would.
type outlet struct {
	publication

	exclusive  *aeron.ExclusivePublication
	concurrent *aeron.Publication
}

// put offers a message until it is taken.
func (o *outlet) put(msg []byte, wait idle.Strategy) error {
	for {
		if _, err := o.Offer(msg); !aeron.Retryable(err) {
			return err
		}
		wait.Idle(0)
	}
}

type sendAPI int

const (
	offerConcurrent sendAPI = iota
	offerExclusive
	offerVConcurrent
	offerVExclusive
	claimConcurrent
	claimExclusive
	sendBlocking
	sendBatch
)

// A sender numbers messages and sends them through one API.
type sender struct {
	*outlet

	api      sendAPI
	wait     idle.Strategy
	sizes    [sizeCycle]int32
	buffer   []byte
	batch    [batchLength][]byte
	sequence uint64
}

func newSender(o *outlet, index int, args arguments) (*sender, error) {
	kind := offerConcurrent
	if o.exclusive != nil {
		kind = offerExclusive
	}
	api, ok := map[string]sendAPI{
		"offer": kind, "offerv": offerVConcurrent + kind, "claim": claimConcurrent + kind, "send": sendBlocking, "batch": sendBatch,
	}[args["api"]]
	if !ok {
		return nil, fmt.Errorf("unknown API %q", args["api"])
	}
	s := &sender{outlet: o, api: api, wait: args.idle(), sequence: uint64(index) << senderShift}
	sizes := args.sizes()
	for i := range s.sizes {
		s.sizes[i] = int32(sizes[i%len(sizes)])
	}
	room := max(slices.Max(sizes), sequenceLength)
	s.buffer = make([]byte, room)
	if api == sendBatch {
		for i := range s.batch {
			s.batch[i] = make([]byte, room)
		}
	}
	return s, nil
}

func (s *server) send(ctx context.Context, args arguments) ([]int64, error) {
	deadline, burst := time.Now().Add(args.duration("time")), args.int("burst")
	return inParallel(len(s.outlets), func(i int) (int64, error) {
		sender, err := newSender(s.outlets[i], i, args)
		if err != nil {
			return 0, err
		}
		first := sender.sequence
		for more := true; more; more = time.Until(deadline) > 0 {
			if sender.api == sendBatch {
				err = sender.batches(burst)
			} else {
				err = sender.singles(ctx, burst)
			}
			if err != nil {
				return 0, err
			}
		}
		return int64(sender.sequence - first), sender.put(nil, sender.wait)
	})
}

func (s *sender) singles(ctx context.Context, count int) error {
	sequence, buffer := s.sequence, s.buffer
	for end := sequence + uint64(count); sequence < end; {
		binary.LittleEndian.PutUint64(buffer, sequence)
		msg := buffer[:s.sizes[sequence%sizeCycle]]
		var err error
		switch s.api {
		case offerExclusive:
			_, err = s.exclusive.Offer(msg)
		case offerConcurrent:
			_, err = s.concurrent.Offer(msg)
		case offerVExclusive:
			_, err = s.exclusive.OfferV(msg[:sequenceLength], msg[sequenceLength:])
		case offerVConcurrent:
			_, err = s.concurrent.OfferV(msg[:sequenceLength], msg[sequenceLength:])
		case claimExclusive:
			var claim aeron.Claim
			if claim, err = s.exclusive.TryClaim(len(msg)); err == nil {
				binary.LittleEndian.PutUint64(claim.Bytes(), sequence)
				err = claim.Commit()
			}
		case claimConcurrent:
			var claim aeron.Claim
			if claim, err = s.concurrent.TryClaim(len(msg)); err == nil {
				binary.LittleEndian.PutUint64(claim.Bytes(), sequence)
				err = claim.Commit()
			}
		default:
			_, err = s.Send(ctx, msg)
		}
		switch {
		case err == nil:
			sequence++
		case aeron.Retryable(err):
			s.wait.Idle(0)
		default:
			return err
		}
	}
	s.sequence = sequence
	return nil
}

func (s *sender) batches(count int) error {
	for ; count > 0; count -= batchLength {
		sequence := s.sequence
		for i, msg := range &s.batch {
			binary.LittleEndian.PutUint64(msg[:sequenceLength], sequence)
			s.batch[i] = msg[:s.sizes[sequence%sizeCycle]]
			sequence++
		}
		s.sequence = sequence
		for rest := s.batch[:]; len(rest) > 0; {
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

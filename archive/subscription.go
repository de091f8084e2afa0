package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"sync"

	"github.com/aeron/aeron"
)

// The special values of SubscriptionConfig.Position.
const (
	FromStart = 0  // the first message that the recording holds
	FromLive  = -1 // the first message that has yet to be recorded
)

// SubscriptionConfig configures a [Subscription].
type SubscriptionConfig struct {
	// Driver and Archive say how to connect. The subscription has connections of its own, so that it can replace them.
	Driver  aeron.Config
	Archive Config
	// Name and StreamID select the recording of a [Publication]. Without a Name, RecordingID selects any recording.
	Name        string
	StreamID    int32
	RecordingID int64
	// Position is where to start: FromStart, FromLive, or the position of the last message that was handled.
	Position int64
	// LiveChannel is where to receive the publisher's stream after catching up.
	// If it is empty, every message comes through the archive, once it is recorded.
	LiveChannel string
	// ReplayChannel and ReplayStreamID are where the archive sends replays: see [ReplayConfig].
	ReplayChannel  string
	ReplayStreamID int32
}

// Subscription is a durable subscription: it delivers each message of a recording once and in order.
// It replays until it has caught up, and then reads the live stream. After a gap, or a restart of the publisher,
// the archive or the driver, it goes back to replay by itself. At the end of a stopped recording it waits for more.
//
// It is safe for any goroutines; one reads at a time. A message's session id and
// stream id are those of the replay or the live stream that it came from.
type Subscription struct {
	supervisor supervisor[feed]
	cfg        SubscriptionConfig
	live       aeron.ChannelURI
	reading    turn

	// Only the supervisor's goroutine uses these, once it has started.
	recording Recording // as first described
	exhausted int64     // a stop position up to which a replay found no further whole message

	mu       sync.Mutex
	position int64  // after the last message delivered
	previous int64  // before that message, or position if there has been none
	checksum uint32 // of that message
}

// feed is a replay or the live stream.
type feed struct {
	sub   *aeron.Subscription
	image *aeron.Image
	live  bool
	end   context.CancelCauseFunc
	read  int64 // how far whole messages have been read; guarded by Subscription.mu
}

// OpenSubscription finds the recording and starts to read it. It fails with [CodeUnknownRecording] if there is none, and with
// [ErrHistoryLost] if the position is outside it. Cancelling ctx afterwards does not affect the subscription.
func OpenSubscription(ctx context.Context, cfg SubscriptionConfig) (s *Subscription, err error) {
	s = &Subscription{cfg: cfg, reading: newTurn()}
	if cfg.Position != FromLive && (cfg.Position < 0 || cfg.Position%aeron.HeaderLength != 0) {
		return nil, fmt.Errorf("archive: %d is not the position of a message", cfg.Position)
	}
	replay, err := parseChannel("ReplayChannel", cmp.Or(cfg.ReplayChannel, "aeron:ipc"))
	if err != nil {
		return nil, err
	}
	if s.live, err = parseChannel("LiveChannel", cmp.Or(cfg.LiveChannel, "aeron:ipc")); err != nil {
		return nil, err
	}
	if s.live.Get("reliable") == "false" || replay.Get("reliable") == "false" {
		return nil, errors.New("archive: a durable subscription cannot use reliable=false, which hides loss")
	}
	s.supervisor.init(cfg.Driver, cfg.Archive)
	if err := s.supervisor.start(ctx, s.locate, s.follow); err != nil {
		return nil, err
	}
	return s, nil
}

// Consume passes each whole message to handler, as [aeron.Subscription.Consume] does, but never reports a gap. It returns the
// handler's error, or why the context or the subscription has ended. A message counts as consumed even if handler fails.
func (s *Subscription) Consume(ctx context.Context, handler func(data []byte, h *aeron.Header) error) error {
	if handler == nil {
		return errors.New("archive: Consume needs a handler")
	}
	return s.read(ctx, func(f *feed) (done bool, err error) {
		err = f.sub.Consume(ctx, func(data []byte, h *aeron.Header) error {
			if fresh, err := s.admit(f, data, h.Position()); !fresh {
				return err
			}
			err := handler(data, h)
			done = err != nil
			return err
		})
		return done, err
	})
}

// Receive waits for the next whole message and copies it into m, reusing the storage of m.Data.
func (s *Subscription) Receive(ctx context.Context, m *aeron.Message) error {
	return s.read(ctx, func(f *feed) (fresh bool, err error) {
		for !fresh && err == nil {
			if err = f.sub.Receive(ctx, m); err == nil {
				fresh, err = s.admit(f, m.Data, m.Position)
			}
		}
		return fresh, err
	})
}

// Messages yields what Receive returns, and the caller owns each Data. An error is the last thing that it yields.
func (s *Subscription) Messages(ctx context.Context) iter.Seq2[aeron.Message, error] {
	return func(yield func(aeron.Message, error) bool) {
		for {
			var m aeron.Message
			if err := s.Receive(ctx, &m); err != nil {
				yield(aeron.Message{}, err)
				return
			} else if !yield(m, nil) {
				return
			}
		}
	}
}

// read calls from with one feed after another, until it says that it is done, or ctx or the subscription ends.
func (s *Subscription) read(ctx context.Context, from func(*feed) (done bool, err error)) error {
	if err := s.reading.take(ctx); err != nil {
		return err
	}
	defer s.reading.release()
	for {
		f, err := s.supervisor.await(ctx)
		if err != nil {
			return err
		}
		done, err := from(f)
		_, gap := errors.AsType[*aeron.GapError](err)
		switch {
		case errors.Is(err, aeron.ErrOverwritten), !done && errors.Is(err, ErrHistoryLost):
			s.supervisor.stop(err)
			return err
		case done, ctx.Err() != nil && errors.Is(err, ctx.Err()):
			return err
		case gap && !f.live && !f.image.IsClosed():
			// The recording holds only part of a message, whose publisher died while writing it.
		default:
			s.supervisor.withdraw(f)
			f.end(err)
		}
	}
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

// Position returns the position of the last message delivered, from which another subscription can carry on.
func (s *Subscription) Position() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position
}

// RecordingID returns the id of the recording.
func (s *Subscription) RecordingID() int64 { return s.cfg.RecordingID }

// IsLive reports whether messages now come from the live stream.
func (s *Subscription) IsLive() bool {
	f := s.supervisor.current.Load()
	return f != nil && f.live
}

// Err returns nil, or why the subscription has stopped.
func (s *Subscription) Err() error { return s.supervisor.err() }

// Close closes the subscription and its connections. It may be called more than once, and from a handler.
func (s *Subscription) Close() error {
	s.supervisor.close()
	return nil
}

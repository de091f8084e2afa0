package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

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
	// Such a position belongs to one recording, so store [Subscription.RecordingID] with it and give both, even with a Name.
	Position int64
	// LiveChannel is where to receive the publisher's stream after catching up.
	// If it is empty, every message comes through the archive.
	LiveChannel string
	// ReplayChannel and ReplayStreamID are where the archive sends replays: see [ReplayConfig].
	ReplayChannel  string
	ReplayStreamID int32
}

// Subscription is a durable subscription: it delivers each message of a recording once and in order.
// It replays until it has caught up, and then reads the live stream. After a gap, or a restart of the publisher,
// the archive or the driver, it goes back to replay by itself. At the end of a stopped recording it waits for more.
// A live message is delivered once it is recorded, so every position that a program sees is safe to store.
//
// It is safe for any goroutines; one reads at a time. A message's session id and
// stream id are those of the replay or the live stream that it came from.
type Subscription struct {
	supervisor supervisor[feed]
	cfg        SubscriptionConfig
	live       aeron.ChannelURI
	reading    turn
	recording  Recording // as first described

	// The holder of reading writes these.
	position atomic.Int64 // after the last message delivered
	previous int64        // before that message, or position if there has been none
	checksum uint32       // of that message
	resume   atomic.Int64 // previous, as of the last batch: where the next replay starts
	scanned  int64        // how far the latest feed has been read: past position if padding or part of a message follows that

	exhausted Recording // as it was when a replay found no further whole message in it; only for the supervisor's goroutine
}

// OpenSubscription finds the recording and starts to read it. It fails with [CodeUnknownRecording] if there is none, and with
// [ErrHistoryLost] if the position is not in it. Cancelling ctx afterwards does not affect the subscription.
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
	s.supervisor.init(cfg.Driver, cfg.Archive, s.Position)
	if err := s.supervisor.start(ctx, s.locate, s.follow); err != nil {
		return nil, err
	}
	return s, nil
}

// Position returns the position of the last message delivered, from which another subscription can carry on.
func (s *Subscription) Position() int64 { return s.position.Load() }

// RecordingID returns the id of the recording.
func (s *Subscription) RecordingID() int64 { return s.cfg.RecordingID }

// IsConnected reports whether the subscription has a replay or the live stream to read.
func (s *Subscription) IsConnected() bool { return s.supervisor.current.Load() != nil }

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

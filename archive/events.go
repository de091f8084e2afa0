package archive

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// EventKind says what an [Event] reports.
type EventKind int

// The kinds of event.
const (
	EventStart    EventKind = iota // a recording has started, or been extended
	EventProgress                  // it has grown
	EventStop                      // it has stopped
)

func (k EventKind) String() string {
	return nameOf([]string{"start", "progress", "stop"}, "event", int64(k))
}

// Event is what an archive publishes about each recording, if it is configured with an events channel.
type Event struct {
	Kind          EventKind
	RecordingID   int64
	StartPosition int64 // where the archive joined the stream
	Position      int64 // how far it has recorded

	// These are set only for EventStart.
	Channel, SourceIdentity string
	StreamID, SessionID     int32
}

// Events yields the events that come on a subscription to an archive's events channel, whose stream id is 30 by default.
// The archive drops the events that a subscriber is too slow for. An error is the last thing that Events yields.
func Events(ctx context.Context, sub *aeron.Subscription) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var m aeron.Message
		for {
			var r codec.Response
			err := sub.Receive(ctx, &m)
			if err == nil {
				if r, err = codec.DecodeResponse(m.Data); err != nil {
					err = fmt.Errorf("archive: an event: %w", err)
				}
			}
			if _, gap := errors.AsType[*aeron.GapError](err); err != nil && !gap && !errors.Is(err, codec.ErrUnknown) {
				yield(Event{}, err)
				return
			}
			if err != nil || r.Template < codec.RecordingStarted || r.Template > codec.RecordingStopped {
				continue
			}
			event := Event{EventKind(r.Template - codec.RecordingStarted), r.RecordingID, r.StartPosition, max(r.Position, r.StartPosition),
				r.Channel, r.SourceIdentity, r.StreamID, r.SessionID}
			if !yield(event, nil) {
				return
			}
		}
	}
}

package server

import (
	"context"
	"fmt"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// maxEvents is how many events may wait for a slow subscriber. Later ones are dropped.
const maxEvents = 1 << 13

// events publishes the start, progress and end of recordings, without ever holding one up. A nil one does nothing.
type events struct {
	stream *aeron.ExclusivePublication
	queue  chan event
}

type event struct {
	template codec.Template
	recorder *recorder
}

func openEvents(ctx context.Context, client *aeron.Client, channel string, streamID int32) (*events, error) {
	stream, err := client.AddExclusivePublication(ctx, channel, streamID)
	if err != nil {
		return nil, fmt.Errorf("publishing recording events on %s: %w", channel, err)
	}
	return &events{stream, make(chan event, maxEvents)}, nil
}

// add queues an event. A recording has one progress event in the queue at most, which takes its position when it is sent.
func (e *events) add(template codec.Template, r *recorder) {
	if e == nil || template == codec.RecordingProgress && r.eventPending.Swap(true) {
		return
	}
	select {
	case e.queue <- event{template, r}:
	default:
		r.eventPending.Store(false)
	}
}

// publish sends events until ctx ends. It drops one that has no subscriber, or finds no room within patience.
func (e *events) publish(ctx context.Context, patience time.Duration) {
	var message []byte
	for ctx.Err() == nil || len(e.queue) > 0 {
		select {
		case next := <-e.queue:
			message = next.append(message[:0])
			if _, err := e.stream.Offer(message); aeron.Retryable(err) && err != aeron.ErrNotConnected {
				limited, cancel := context.WithTimeout(ctx, patience)
				_, _ = e.stream.Send(limited, message)
				cancel()
			}
		case <-ctx.Done():
		}
	}
}

func (e event) append(dst []byte) []byte {
	r := e.recorder
	if e.template == codec.RecordingProgress {
		r.eventPending.Store(false)
	}
	message := codec.Response{
		Template: e.template, RecordingID: r.id, StartPosition: r.image.JoinPosition(), Position: r.position.Load(),
		SessionID: r.image.SessionID(), StreamID: r.sub.request.StreamID, Channel: r.sub.request.Channel, SourceIdentity: r.image.SourceIdentity(),
	}
	return message.Append(dst)
}

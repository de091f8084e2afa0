package archive

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// Recording describes the stored copy of one publisher's stream.
type Recording struct {
	ID                          int64
	StartTime, StopTime         time.Time // StopTime is zero while the recording is active
	StartPosition, StopPosition int64     // StopPosition is -1 while the recording is active
	Channel                     string    // as given to StartRecording
	StrippedChannel             string    // with only the parameters that the archive subscribed with
	SourceIdentity              string
	StreamID                    int32
	SessionID                   int32 // of the latest publisher
	InitialTermID               int32
	TermLength, MTU             int
	SegmentLength               int
}

// Active reports whether the archive was writing to the recording when it described it.
func (r Recording) Active() bool { return r.StopPosition == codec.None }

// RecordingSubscription describes a subscription that the archive records from.
type RecordingSubscription struct {
	ID       int64
	Channel  string
	StreamID int32
}

// Recording describes one recording, or fails with [CodeUnknownRecording].
func (c *Client) Recording(ctx context.Context, recordingID int64) (Recording, error) {
	found, err := c.recordings(ctx, codec.Request{Template: codec.ListRecording, RecordingID: recordingID})
	if err != nil {
		return Recording{}, err
	} else if len(found) == 0 {
		return Recording{}, unknownRecording(recordingID)
	}
	return found[0], nil
}

// RecordingByName describes the latest recording of a stream id whose channel has name
// as its alias, as that of a [Publication] does. It fails with [CodeUnknownRecording] if there is none.
func (c *Client) RecordingByName(ctx context.Context, name string, streamID int32) (Recording, error) {
	found, err := c.recordingsNamed(ctx, name, streamID)
	if err != nil {
		return Recording{}, err
	}
	return found[len(found)-1], nil
}

// recordingsNamed describes the recordings of a name, oldest first. It fails if there is none.
func (c *Client) recordingsNamed(ctx context.Context, name string, streamID int32) ([]Recording, error) {
	found, err := c.ListRecordingsOf(ctx, "alias="+name, streamID, 0, math.MaxInt32)
	found = slices.DeleteFunc(found, func(r Recording) bool {
		channel, err := aeron.ParseChannelURI(r.Channel)
		return err != nil || channel.Get("alias") != name
	})
	if err == nil && len(found) == 0 {
		err = &Error{CodeUnknownRecording, fmt.Sprintf("stream %d has no recording named %q", streamID, name), codec.None}
	}
	return found, err
}

// ListRecordings describes up to limit recordings in order of id, starting at fromID.
func (c *Client) ListRecordings(ctx context.Context, fromID int64, limit int) ([]Recording, error) {
	return c.page(ctx, limit, codec.Request{Template: codec.ListRecordings, RecordingID: fromID})
}

// ListRecordingsOf is ListRecordings for the recordings of a stream id whose channel contains channelPart.
func (c *Client) ListRecordingsOf(ctx context.Context, channelPart string, streamID int32, fromID int64, limit int) ([]Recording, error) {
	return c.page(ctx, limit, codec.Request{Template: codec.ListRecordingsForURI, RecordingID: fromID, Channel: channelPart, StreamID: streamID})
}

func (c *Client) page(ctx context.Context, limit int, request codec.Request) ([]Recording, error) {
	if limit <= 0 {
		return nil, fmt.Errorf("archive: the limit of a listing is %d, but must be positive", limit)
	}
	request.Count = int32(min(limit, math.MaxInt32))
	return c.recordings(ctx, request)
}

func (c *Client) recordings(ctx context.Context, request codec.Request) (found []Recording, err error) {
	descriptors, err := c.list(ctx, request)
	for _, d := range descriptors {
		r := Recording{
			ID: d.RecordingID, StartTime: time.UnixMilli(d.StartTime), StartPosition: d.StartPosition, StopPosition: d.StopPosition,
			Channel: d.Channel, StrippedChannel: d.StrippedChannel, SourceIdentity: d.SourceIdentity, StreamID: d.StreamID, SessionID: d.SessionID,
			InitialTermID: d.InitialTermID, TermLength: int(d.TermLength), MTU: int(d.MTU), SegmentLength: int(d.SegmentLength),
		}
		if d.StopTime != codec.None {
			r.StopTime = time.UnixMilli(d.StopTime)
		}
		found = append(found, r)
	}
	return found, err
}

// FindRecording returns the id of the latest recording of a session whose channel contains channelPart, or -1.
func (c *Client) FindRecording(ctx context.Context, channelPart string, streamID, sessionID int32) (int64, error) {
	return c.ask(ctx, codec.Request{Template: codec.FindLastMatchingRecording, Channel: channelPart, StreamID: streamID, SessionID: sessionID})
}

// ListSubscriptions describes the archive's subscriptions whose channel contains channelPart.
func (c *Client) ListSubscriptions(ctx context.Context, channelPart string) (found []RecordingSubscription, err error) {
	descriptors, err := c.list(ctx, codec.Request{Template: codec.ListRecordingSubscriptions, Channel: channelPart, Count: math.MaxInt32})
	for _, d := range descriptors {
		found = append(found, RecordingSubscription{d.SubscriptionID, d.Channel, d.StreamID})
	}
	return found, err
}

// StartPosition returns where a recording starts.
func (c *Client) StartPosition(ctx context.Context, recordingID int64) (int64, error) {
	return c.ask(ctx, codec.Request{Template: codec.StartPosition, RecordingID: recordingID})
}

// StopPosition returns where a recording stopped, or -1 if it is active.
func (c *Client) StopPosition(ctx context.Context, recordingID int64) (int64, error) {
	return c.ask(ctx, codec.Request{Template: codec.StopPosition, RecordingID: recordingID})
}

// ActivePosition returns how far an active recording has been written, or -1 if it has stopped.
func (c *Client) ActivePosition(ctx context.Context, recordingID int64) (int64, error) {
	return c.ask(ctx, codec.Request{Template: codec.RecordingPosition, RecordingID: recordingID})
}

// RecordedPosition returns how far a recording has been written, whether it is active or has stopped.
func (c *Client) RecordedPosition(ctx context.Context, recordingID int64) (int64, error) {
	return c.ask(ctx, codec.Request{Template: codec.MaxRecordedPosition, RecordingID: recordingID})
}

// UpdateChannel replaces the channel in a recording's description. Older archives, such as 1.47, do not answer it.
func (c *Client) UpdateChannel(ctx context.Context, recordingID int64, channel string) error {
	_, err := c.list(ctx, codec.Request{Template: codec.UpdateChannel, RecordingID: recordingID, Channel: channel})
	return err
}

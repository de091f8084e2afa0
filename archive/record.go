package archive

import (
	"context"

	"github.com/aeron/aeron/archive/internal/codec"
)

// Source is a stream for the archive to record.
type Source struct {
	// Channel records every publisher, each as a recording of its own, unless it has a session-id.
	Channel  string
	StreamID int32
	// Remote has the archive receive a UDP channel from the network. Otherwise the
	// publisher must use the archive's driver, and the archive reads its log as a spy.
	Remote bool
	// AutoStop ends the archive's subscription when one of its recordings stops.
	AutoStop bool
}

func (s Source) request(template codec.Template, recordingID int64) codec.Request {
	return codec.Request{Template: template, RecordingID: recordingID, Channel: s.Channel, StreamID: s.StreamID, Remote: s.Remote, AutoStop: s.AutoStop}
}

// StartRecording has the archive subscribe to a stream, and returns the id of its subscription.
// A [SignalStart] gives the id of each recording that follows.
func (c *Client) StartRecording(ctx context.Context, source Source) (subscriptionID int64, err error) {
	return c.ask(ctx, source.request(codec.StartRecording2, codec.None))
}

// ExtendRecording is StartRecording that adds to a stopped recording. The stream must start at the recording's stop position,
// with its initial term id, term length and MTU. A [SignalExtend] follows, or else an error with [CodeInvalidExtension].
func (c *Client) ExtendRecording(ctx context.Context, recordingID int64, source Source) (subscriptionID int64, err error) {
	return c.ask(ctx, source.request(codec.ExtendRecording2, recordingID))
}

// StopRecording stops a recording, and reports whether it was active. The archive does not
// first record what has already been published: see [Client.RecordedPosition].
func (c *Client) StopRecording(ctx context.Context, recordingID int64) (wasActive bool, err error) {
	n, err := c.ask(ctx, codec.Request{Template: codec.StopRecordingByIdentity, RecordingID: recordingID})
	return n != 0, err
}

// StopSubscription ends one of the archive's subscriptions, and stops its recordings.
func (c *Client) StopSubscription(ctx context.Context, subscriptionID int64) error {
	return c.do(ctx, codec.Request{Template: codec.StopRecordingSubscription, ID: subscriptionID})
}

// StopChannel is StopSubscription for the subscription that was started with a channel and stream id.
func (c *Client) StopChannel(ctx context.Context, channel string, streamID int32) error {
	return c.do(ctx, codec.Request{Template: codec.StopRecording, Channel: channel, StreamID: streamID})
}

package archive

import (
	"context"

	"github.com/aeron/aeron/archive/internal/codec"
)

// SegmentStart returns the position at which the segment file that holds a position starts.
func (r Recording) SegmentStart(position int64) int64 {
	base := r.StartPosition &^ int64(r.TermLength-1)
	return base + (position-base)&^int64(r.SegmentLength-1)
}

// TruncateRecording cuts a stopped recording off at a position, and stops its replays.
// It returns how many files the archive will delete; a [SignalDelete] follows.
func (c *Client) TruncateRecording(ctx context.Context, recordingID, position int64) (files int64, err error) {
	return c.ask(ctx, codec.Request{Template: codec.TruncateRecording, RecordingID: recordingID, Position: position})
}

// PurgeRecording deletes a recording that is neither active nor being replayed. A [SignalDelete] follows.
func (c *Client) PurgeRecording(ctx context.Context, recordingID int64) (files int64, err error) {
	return c.ask(ctx, codec.Request{Template: codec.PurgeRecording, RecordingID: recordingID})
}

// DetachSegments moves a recording's start forward to a [Recording.SegmentStart], and leaves the earlier files on disk.
func (c *Client) DetachSegments(ctx context.Context, recordingID, newStart int64) error {
	return c.do(ctx, codec.Request{Template: codec.DetachSegments, RecordingID: recordingID, Position: newStart})
}

// DeleteDetachedSegments deletes the files before a recording's start. A [SignalDelete] follows.
func (c *Client) DeleteDetachedSegments(ctx context.Context, recordingID int64) (files int64, err error) {
	return c.ask(ctx, codec.Request{Template: codec.DeleteDetachedSegments, RecordingID: recordingID})
}

// PurgeSegments is DetachSegments followed by DeleteDetachedSegments.
func (c *Client) PurgeSegments(ctx context.Context, recordingID, newStart int64) (files int64, err error) {
	return c.ask(ctx, codec.Request{Template: codec.PurgeSegments, RecordingID: recordingID, Position: newStart})
}

// AttachSegments moves a recording's start back over the detached files that precede it.
func (c *Client) AttachSegments(ctx context.Context, recordingID int64) (files int64, err error) {
	return c.ask(ctx, codec.Request{Template: codec.AttachSegments, RecordingID: recordingID})
}

// MigrateSegments moves the files of a stopped recording to another recording of
// the same stream. The two must meet at the start of a segment.
func (c *Client) MigrateSegments(ctx context.Context, sourceID, destinationID int64) (files int64, err error) {
	return c.ask(ctx, codec.Request{Template: codec.MigrateSegments, RecordingID: sourceID, DestinationID: destinationID})
}

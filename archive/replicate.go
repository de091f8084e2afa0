package archive

import (
	"cmp"
	"context"

	"github.com/aeron/aeron/archive/internal/codec"
)

// Replication asks an archive to copy a recording from another, the source.
type Replication struct {
	// RecordingID is the recording's id in the source.
	RecordingID int64
	// Source says how this archive reaches the source. Only RequestChannel, RequestStreamID,
	// ResponseChannel and Credentials apply. Without a ResponseChannel the archive uses its own setting.
	Source Config
	// Extend adds to the stopped recording DestinationID of this archive, instead of making a new one.
	Extend        bool
	DestinationID int64
	// StopPosition is where to stop. With 0, the copy follows the recording until that stops.
	StopPosition int64
	// LiveDestination, if set, is the live stream to join and record once the copy has caught up.
	LiveDestination string
	// Channel is where this archive receives the copy. The default is its own setting.
	Channel string
	// The rest are optional: the tags of the archive's subscription, the session id
	// of the copy, and the most bytes that the source reads at once.
	ChannelTag, SubscriptionTag int64
	SessionID, FileIOMaxLength  int32
}

// Replicate starts a replication and returns its id. Signals report its progress,
// ending with [SignalReplicateEnd], and Config.OnError its failure.
func (c *Client) Replicate(ctx context.Context, r Replication) (replicationID int64, err error) {
	if !r.Extend {
		r.DestinationID = codec.None
	}
	source := r.Source.withDefaults()
	return c.ask(ctx, codec.Request{
		Template: codec.Replicate2, RecordingID: r.RecordingID, DestinationID: r.DestinationID, Position: cmp.Or(r.StopPosition, codec.None),
		Channel: source.RequestChannel, StreamID: source.RequestStreamID, SourceResponseChannel: source.ResponseChannel,
		Credentials: string(source.Credentials), LiveDestination: r.LiveDestination, ReplicationChannel: r.Channel,
		ChannelTag: cmp.Or(r.ChannelTag, codec.None), SubscriptionTag: cmp.Or(r.SubscriptionTag, codec.None),
		SessionID: cmp.Or(r.SessionID, codec.None), FileIOMaxLength: cmp.Or(r.FileIOMaxLength, codec.None),
	})
}

// StopReplication stops a replication.
func (c *Client) StopReplication(ctx context.Context, replicationID int64) error {
	return c.do(ctx, codec.Request{Template: codec.StopReplication, ID: replicationID})
}

package codec

import "github.com/aeron/aeron/internal/sbe"

// The templates of requests. Connect, Replicate and TaggedReplicate come only from old clients.
const (
	Connect                    Template = 2
	CloseSession               Template = 3
	StartRecording             Template = 4
	StopRecording              Template = 5
	Replay                     Template = 6
	StopReplay                 Template = 7
	ListRecordings             Template = 8
	ListRecordingsForURI       Template = 9
	ListRecording              Template = 10
	ExtendRecording            Template = 11
	RecordingPosition          Template = 12
	TruncateRecording          Template = 13
	StopRecordingSubscription  Template = 14
	StopPosition               Template = 15
	FindLastMatchingRecording  Template = 16
	ListRecordingSubscriptions Template = 17
	BoundedReplay              Template = 18
	StopAllReplays             Template = 19
	Replicate                  Template = 50
	StopReplication            Template = 51
	StartPosition              Template = 52
	DetachSegments             Template = 53
	DeleteDetachedSegments     Template = 54
	PurgeSegments              Template = 55
	AttachSegments             Template = 56
	MigrateSegments            Template = 57
	AuthConnect                Template = 58
	ChallengeResponse          Template = 60
	KeepAlive                  Template = 61
	TaggedReplicate            Template = 62
	StartRecording2            Template = 63
	ExtendRecording2           Template = 64
	StopRecordingByIdentity    Template = 65
	Replicate2                 Template = 66
	MaxRecordedPosition        Template = 67
	ArchiveID                  Template = 68
	PurgeRecording             Template = 104
	ReplayToken                Template = 105
	UpdateChannel              Template = 107
)

// AwaitPosition is a request of our own, far from upstream's ids. Its answer is RecordingPosition's, but waits for up to
// Length milliseconds until that has reached Position. It is -1 unless session SessionID is being recorded.
// A client sends it only to an archive whose answer to ArchiveID has the text [HasAwaitPosition].
const AwaitPosition Template = 30001

// HasAwaitPosition announces AwaitPosition. Upstream's clients ignore the text of an answer that is not an error.
const HasAwaitPosition = "await-position"

// Request is any message from a client to an archive. Its template says which fields it has.
type Request struct {
	Template                        Template
	ControlSessionID, CorrelationID int64

	RecordingID   int64 // or the first to list, or the source of a migration or replication
	DestinationID int64 // the recording that a migration or replication adds to
	ID            int64 // of the subscription, replay or replication to stop
	Position      int64 // for a replication, where to stop
	Length        int64
	Token         int64

	// Channel and StreamID are what to record, match or replay to. To connect they are
	// the response stream, and to replicate they are the source's request stream.
	Channel  string
	StreamID int32

	SessionID, Version, LimitCounterID, FileIOMaxLength int32
	Skip, Count                                         int32
	Remote, AutoStop, MatchStream                       bool
	Credentials, ClientInfo                             string

	ChannelTag, SubscriptionTag                                int64
	LiveDestination, ReplicationChannel, SourceResponseChannel string
}

// Append appends the encoded request to dst. Its template must be a request's.
func (r *Request) Append(dst []byte) []byte {
	c := schema.Encoder(dst, r.Template)
	return c.Encoded(r.layout(&c))
}

// DecodeRequest decodes a request. The result does not refer to data.
func DecodeRequest(data []byte) (r Request, err error) {
	c := schema.Decoder(data)
	r.Template = c.Template()
	err = c.Decoded(r.layout(&c))
	return r, err
}

func (r *Request) layout(c *sbe.Cursor) bool {
	switch r.Template {
	case Connect, AuthConnect:
		r.connectLayout(c)
		return true
	case CloseSession:
		c.I64(&r.ControlSessionID)
		return true
	}
	c.I64(&r.ControlSessionID, &r.CorrelationID)
	switch r.Template {
	case KeepAlive, ArchiveID:
	case ChallengeResponse:
		c.Text(&r.Credentials)
	case StartRecording, StartRecording2, ExtendRecording, ExtendRecording2:
		r.recordLayout(c)
	case StopRecording:
		c.I32(&r.StreamID)
		c.Text(&r.Channel)
	case StopRecordingSubscription, StopReplay, StopReplication:
		c.I64(&r.ID)
	case StopRecordingByIdentity, ListRecording, StartPosition, StopPosition, RecordingPosition, MaxRecordedPosition,
		ReplayToken, StopAllReplays, PurgeRecording, DeleteDetachedSegments, AttachSegments:
		c.I64(&r.RecordingID)
	case TruncateRecording, DetachSegments, PurgeSegments:
		c.I64(&r.RecordingID, &r.Position)
	case AwaitPosition:
		c.I64(&r.RecordingID, &r.Position, &r.Length)
		c.I32(&r.SessionID)
	case MigrateSegments:
		c.I64(&r.RecordingID, &r.DestinationID)
	case UpdateChannel:
		c.I64(&r.RecordingID)
		c.Text(&r.Channel)
	case ListRecordings:
		c.I64(&r.RecordingID)
		c.I32(&r.Count)
	case ListRecordingsForURI:
		c.I64(&r.RecordingID)
		c.I32(&r.Count, &r.StreamID)
		c.Text(&r.Channel)
	case FindLastMatchingRecording:
		c.I64(&r.RecordingID)
		c.I32(&r.SessionID, &r.StreamID)
		c.Text(&r.Channel)
	case ListRecordingSubscriptions:
		c.I32(&r.Skip, &r.Count)
		c.Flag(&r.MatchStream)
		c.I32(&r.StreamID)
		c.Text(&r.Channel)
	case Replay, BoundedReplay:
		r.replayLayout(c)
	case Replicate, TaggedReplicate, Replicate2:
		r.replicateLayout(c)
	default:
		return false
	}
	return true
}

func (r *Request) connectLayout(c *sbe.Cursor) {
	c.I64(&r.CorrelationID)
	c.I32(&r.StreamID)
	c.I32Since(2, &r.Version, 0)
	c.Text(&r.Channel)
	if r.Template == AuthConnect {
		c.Text(&r.Credentials)
		if c.Since(12) {
			c.Text(&r.ClientInfo)
		}
	}
}

func (r *Request) recordLayout(c *sbe.Cursor) {
	if r.Template == ExtendRecording || r.Template == ExtendRecording2 {
		c.I64(&r.RecordingID)
	}
	c.I32(&r.StreamID)
	c.Flag(&r.Remote)
	if r.Template == StartRecording2 || r.Template == ExtendRecording2 {
		c.Flag(&r.AutoStop)
	}
	c.Text(&r.Channel)
}

func (r *Request) replayLayout(c *sbe.Cursor) {
	c.I64(&r.RecordingID, &r.Position, &r.Length)
	if r.Template == BoundedReplay {
		c.I32(&r.LimitCounterID)
	}
	c.I32(&r.StreamID)
	c.I32Since(7, &r.FileIOMaxLength, None)
	c.I64Since(10, &r.Token, None)
	c.Text(&r.Channel)
}

func (r *Request) replicateLayout(c *sbe.Cursor) {
	c.I64(&r.RecordingID, &r.DestinationID)
	if r.Template == Replicate2 {
		c.I64(&r.Position)
	}
	if r.Template != Replicate {
		c.I64(&r.ChannelTag, &r.SubscriptionTag)
	}
	c.I32(&r.StreamID)
	c.Text(&r.Channel, &r.LiveDestination)
	if r.Template != Replicate2 {
		return
	}
	c.I32Since(7, &r.FileIOMaxLength, None)
	c.I32Since(8, &r.SessionID, None)
	c.Text(&r.ReplicationChannel)
	if c.Since(8) {
		c.Text(&r.Credentials)
	}
	if c.Since(10) {
		c.Text(&r.SourceResponseChannel)
	}
}

package codec

import "github.com/aeron/aeron/internal/sbe"

// The templates of an archive's messages. RecordingStarted, RecordingProgress and RecordingStopped
// go to its events channel, and the others to a client's response channel.
const (
	ControlResponse                 Template = 1
	RecordingDescriptor             Template = 22
	RecordingSubscriptionDescriptor Template = 23
	RecordingSignal                 Template = 24
	Challenge                       Template = 59
	RecordingStarted                Template = 101
	RecordingProgress               Template = 102
	RecordingStopped                Template = 103
	Ping                            Template = 106
)

// The codes of a ControlResponse. The two for unknown things also end a listing that is shorter than its count.
const (
	CodeOK = iota
	CodeError
	CodeRecordingUnknown
	CodeSubscriptionUnknown
)

// Response is any message from an archive. Its template says which fields it has.
type Response struct {
	Template                        Template
	ControlSessionID, CorrelationID int64

	Result                int64 // what was asked for, or the error code if Code is CodeError
	Code, Version, Signal int32
	Text                  string // of an error or a challenge

	RecordingID, SubscriptionID           int64
	StartTime, StopTime                   int64 // in milliseconds since 1970
	StartPosition, StopPosition, Position int64

	InitialTermID, SegmentLength, TermLength, MTU, SessionID, StreamID int32
	StrippedChannel, Channel, SourceIdentity                           string
}

// Append appends the encoded response to dst. Its template must be a response's.
func (r *Response) Append(dst []byte) []byte {
	c := schema.Encoder(dst, r.Template)
	return c.Encoded(r.layout(&c))
}

// DecodeResponse decodes a response. The result does not refer to data.
func DecodeResponse(data []byte) (r Response, err error) {
	c := schema.Decoder(data)
	r.Template = c.Template()
	err = c.Decoded(r.layout(&c))
	return r, err
}

func (r *Response) layout(c *sbe.Cursor) bool {
	switch r.Template {
	case ControlResponse:
		c.I64(&r.ControlSessionID, &r.CorrelationID, &r.Result)
		c.I32(&r.Code)
		c.I32Since(4, &r.Version, 0)
		c.Text(&r.Text)
	case Challenge:
		c.I64(&r.ControlSessionID, &r.CorrelationID)
		c.I32(&r.Version)
		c.Text(&r.Text)
	case Ping:
		c.I64(&r.ControlSessionID)
	case RecordingDescriptor:
		c.I64(&r.ControlSessionID, &r.CorrelationID, &r.RecordingID, &r.StartTime, &r.StopTime, &r.StartPosition, &r.StopPosition)
		c.I32(&r.InitialTermID, &r.SegmentLength, &r.TermLength, &r.MTU, &r.SessionID, &r.StreamID)
		c.Text(&r.StrippedChannel, &r.Channel, &r.SourceIdentity)
	case RecordingSubscriptionDescriptor:
		c.I64(&r.ControlSessionID, &r.CorrelationID, &r.SubscriptionID)
		c.I32(&r.StreamID)
		c.Text(&r.Channel)
	case RecordingSignal:
		c.I64(&r.ControlSessionID, &r.CorrelationID, &r.RecordingID, &r.SubscriptionID, &r.Position)
		c.I32(&r.Signal)
	case RecordingStarted:
		c.I64(&r.RecordingID, &r.StartPosition)
		c.I32(&r.SessionID, &r.StreamID)
		c.Text(&r.Channel, &r.SourceIdentity)
	case RecordingProgress, RecordingStopped:
		c.I64(&r.RecordingID, &r.StartPosition, &r.Position)
	default:
		return false
	}
	return true
}

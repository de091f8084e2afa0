package codec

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
func (r *Response) Append(dst []byte) []byte { return encode(dst, r.Template, r.layout) }

// DecodeResponse decodes a response. The result does not refer to data.
func DecodeResponse(data []byte) (r Response, err error) {
	err = decode(data, &r.Template, r.layout)
	return r, err
}

func (r *Response) layout(c *cursor) bool {
	switch r.Template {
	case ControlResponse:
		c.i64(&r.ControlSessionID, &r.CorrelationID, &r.Result)
		c.i32(&r.Code)
		optional(c, 4, c.i32, &r.Version, 0)
		c.text(&r.Text)
	case Challenge:
		c.i64(&r.ControlSessionID, &r.CorrelationID)
		c.i32(&r.Version)
		c.text(&r.Text)
	case Ping:
		c.i64(&r.ControlSessionID)
	case RecordingDescriptor:
		c.i64(&r.ControlSessionID, &r.CorrelationID, &r.RecordingID, &r.StartTime, &r.StopTime, &r.StartPosition, &r.StopPosition)
		c.i32(&r.InitialTermID, &r.SegmentLength, &r.TermLength, &r.MTU, &r.SessionID, &r.StreamID)
		c.text(&r.StrippedChannel, &r.Channel, &r.SourceIdentity)
	case RecordingSubscriptionDescriptor:
		c.i64(&r.ControlSessionID, &r.CorrelationID, &r.SubscriptionID)
		c.i32(&r.StreamID)
		c.text(&r.Channel)
	case RecordingSignal:
		c.i64(&r.ControlSessionID, &r.CorrelationID, &r.RecordingID, &r.SubscriptionID, &r.Position)
		c.i32(&r.Signal)
	case RecordingStarted:
		c.i64(&r.RecordingID, &r.StartPosition)
		c.i32(&r.SessionID, &r.StreamID)
		c.text(&r.Channel, &r.SourceIdentity)
	case RecordingProgress, RecordingStopped:
		c.i64(&r.RecordingID, &r.StartPosition, &r.Position)
	default:
		return false
	}
	return true
}

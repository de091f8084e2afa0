package codec

import "github.com/aeron/aeron/internal/sbe"

// The templates of a client's requests, which go to the ingress channel.
const (
	SessionConnectRequest Template = 3
	SessionCloseRequest   Template = 4
	SessionKeepAlive      Template = 5
	ChallengeResponse     Template = 8
	AdminRequest          Template = 26
)

// The templates of the cluster's messages to a client, which go to its egress channel.
const (
	SessionEvent   Template = 2
	NewLeaderEvent Template = 6
	Challenge      Template = 7
	AdminResponse  Template = 27
)

// The codes of a SessionEvent.
const (
	EventOK = iota
	EventError
	EventRedirect
	EventAuthenticationRejected
	EventClosed
)

// The codes of an AdminResponse.
const (
	AdminOK = iota
	AdminError
	AdminUnauthorised
)

// AdminSnapshot is the type of the admin request that asks for a snapshot.
const AdminSnapshot = 0

// ClientMessage is any message between a client and the consensus module, except an application's.
// Its template says which fields it has.
type ClientMessage struct {
	Template                         Template
	TermID, SessionID, CorrelationID int64

	LeaderID, Code, AdminType, Version int32
	HeartbeatTimeout                   int64 // the leader's, in nanoseconds; not positive if absent

	ResponseStreamID            int32
	ResponseChannel, ClientInfo string

	Detail  string // of an event or an admin response; in a redirect and a NewLeaderEvent, the ingress endpoints
	Payload string // credentials, a challenge, or that of an admin request or response
}

// Append appends the encoded message to dst. Its template must be one of those above.
func (m *ClientMessage) Append(dst []byte) []byte {
	c := schema.Encoder(dst, m.Template)
	return c.Encoded(m.layout(&c))
}

// DecodeClientMessage decodes a message. The result does not refer to data.
func DecodeClientMessage(data []byte) (m ClientMessage, err error) {
	c := schema.Decoder(data)
	m.Template = c.Template()
	err = c.Decoded(m.layout(&c))
	return m, err
}

func (m *ClientMessage) layout(c *sbe.Cursor) bool {
	switch m.Template {
	case SessionConnectRequest:
		c.I64(&m.CorrelationID)
		c.I32(&m.ResponseStreamID)
		c.I32Since(2, &m.Version, 0)
		c.Text(&m.ResponseChannel, &m.Payload)
		if c.Since(14) {
			c.Text(&m.ClientInfo)
		}
	case Challenge, ChallengeResponse:
		c.I64(&m.CorrelationID, &m.SessionID)
		c.Text(&m.Payload)
	case SessionKeepAlive, SessionCloseRequest:
		c.I64(&m.TermID, &m.SessionID)
	case AdminRequest:
		c.I64(&m.TermID, &m.SessionID, &m.CorrelationID)
		c.I32(&m.AdminType)
		c.Text(&m.Payload)
	case SessionEvent:
		c.I64(&m.SessionID, &m.CorrelationID, &m.TermID)
		c.I32(&m.LeaderID, &m.Code)
		c.I32Since(6, &m.Version, 0)
		c.I64Since(13, &m.HeartbeatTimeout, 0)
		c.Text(&m.Detail)
	case NewLeaderEvent:
		c.I64(&m.TermID, &m.SessionID)
		c.I32(&m.LeaderID)
		c.Text(&m.Detail)
	case AdminResponse:
		c.I64(&m.SessionID, &m.CorrelationID)
		c.I32(&m.AdminType, &m.Code)
		c.Text(&m.Detail, &m.Payload)
	default:
		return false
	}
	return true
}

package codec

import (
	"math"

	"github.com/aeron/aeron/internal/sbe"
)

// The templates of the log's events, other than [SessionMessage].
const (
	TimerEvent             Template = 20
	SessionOpenEvent       Template = 21
	SessionCloseEvent      Template = 22
	ClusterActionRequest   Template = 23
	NewLeadershipTermEvent Template = 24
)

// The templates of a service's requests to its consensus module.
const (
	CloseSession  Template = 30
	ScheduleTimer Template = 31
	CancelTimer   Template = 32
	ServiceAck    Template = 33
)

// The templates of the consensus module's commands to its services.
const (
	JoinLog                    Template = 40
	ServiceTerminationPosition Template = 42
	RequestServiceAck          Template = 108
)

// The templates that start a service's snapshot.
const (
	SnapshotMarker Template = 100
	ClientSession  Template = 102
)

const (
	// ActionSnapshot is the code of the ClusterActionRequest that asks for a snapshot.
	ActionSnapshot = 2
	// FlagStandbySnapshot marks such a request as meant for standby nodes alone.
	FlagStandbySnapshot = 1
	// ServiceSnapshot is the type of a service's snapshot.
	ServiceSnapshot = 2
	// MarkBegin is the code of the SnapshotMarker before the sessions.
	MarkBegin = 0
	// MarkEnd is the code of the one after them.
	MarkEnd = 2
)

// ServiceMessage is any message that a service reads or writes, except an application's.
// Its template says which fields it has.
type ServiceMessage struct {
	Template                          Template
	TermID, Position, Time, SessionID int64
	// ID is that of a timer, of an ack, or of the request that opened a session; or the type of a snapshot.
	ID int64
	// Code is a close reason, an action, a role or a mark.
	Code int32

	TermBasePosition, MaxPosition, RelevantID int64
	MemberID, ServiceID, LogSessionID, Flags  int32
	TimeUnit, AppVersion                      int32
	IsStartup, IsStandby, AckRequired         bool

	StreamID           int32 // of a session's responses, or of a log
	Channel, Principal string
}

// Append appends the encoded message to dst. Its template must be one of those above.
func (m *ServiceMessage) Append(dst []byte) []byte {
	c := schema.Encoder(dst, m.Template)
	return c.Encoded(m.layout(&c))
}

// Decode replaces m with the message in data, to which it does not refer afterwards.
func (m *ServiceMessage) Decode(data []byte) error {
	c := schema.Decoder(data)
	*m = ServiceMessage{Template: c.Template(), AckRequired: c.Template() == ServiceTerminationPosition}
	err := c.Decoded(m.layout(&c))
	for _, optional := range [...]*int32{&m.Flags, &m.TimeUnit, &m.AppVersion} {
		if *optional == math.MinInt32 { // SBE's null
			*optional = 0
		}
	}
	return err
}

func (m *ServiceMessage) layout(c *sbe.Cursor) bool {
	switch m.Template {
	case TimerEvent:
		c.I64(&m.TermID, &m.ID, &m.Time)
	case SessionOpenEvent:
		c.I64(&m.TermID, &m.ID, &m.SessionID, &m.Time)
		c.I32(&m.StreamID)
		c.Text(&m.Channel, &m.Principal)
	case SessionCloseEvent:
		c.I64(&m.TermID, &m.SessionID, &m.Time)
		c.I32(&m.Code)
	case ClusterActionRequest:
		c.I64(&m.TermID, &m.Position, &m.Time)
		c.I32(&m.Code)
		c.I32Since(11, &m.Flags, 0)
	case NewLeadershipTermEvent:
		c.I64(&m.TermID, &m.Position, &m.Time, &m.TermBasePosition)
		c.I32(&m.MemberID, &m.LogSessionID)
		m.unitAndVersion(c)
	case CloseSession:
		c.I64(&m.SessionID)
	case ScheduleTimer:
		c.I64(&m.ID, &m.Time)
	case CancelTimer:
		c.I64(&m.ID)
	case ServiceAck:
		c.I64(&m.Position, &m.Time, &m.ID, &m.RelevantID)
		c.I32(&m.ServiceID)
	case JoinLog:
		c.I64(&m.Position, &m.MaxPosition)
		c.I32(&m.MemberID, &m.LogSessionID, &m.StreamID)
		c.Flag(&m.IsStartup)
		c.I32(&m.Code)
		if c.Since(16) {
			c.Flag(&m.IsStandby)
		}
		c.Text(&m.Channel)
	case ServiceTerminationPosition:
		c.I64(&m.Position)
		if c.Since(17) {
			c.Flag(&m.AckRequired)
		}
	case RequestServiceAck:
		c.I64(&m.Position)
	case SnapshotMarker:
		var index int32
		c.I64(&m.ID, &m.Position, &m.TermID)
		c.I32(&index, &m.Code)
		m.unitAndVersion(c)
	case ClientSession:
		c.I64(&m.SessionID)
		c.I32(&m.StreamID)
		c.Text(&m.Channel, &m.Principal)
	default:
		return false
	}
	return true
}

func (m *ServiceMessage) unitAndVersion(c *sbe.Cursor) {
	if c.Since(4) {
		c.I32(&m.TimeUnit, &m.AppVersion)
	}
}

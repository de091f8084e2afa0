package command

import "fmt"

// Type is the kind of a command, carried in the type field of its ring record.
type Type int32

// The commands, each with the fields of Command that it uses besides ClientID and CorrelationID.
const (
	AddPublication          Type = 0x01 // StreamID, Channel
	RemovePublication       Type = 0x02 // RegistrationID, Revoke
	AddExclusivePublication Type = 0x03 // StreamID, Channel
	AddSubscription         Type = 0x04 // StreamID, Channel
	RemoveSubscription      Type = 0x05 // RegistrationID
	ClientKeepalive         Type = 0x06
	AddDestination          Type = 0x07 // RegistrationID of the publication, Channel
	RemoveDestination       Type = 0x08 // RegistrationID of the publication, Channel
	AddCounter              Type = 0x09 // CounterTypeID, Key, Label
	RemoveCounter           Type = 0x0A // RegistrationID
	ClientClose             Type = 0x0B
	AddRcvDestination       Type = 0x0C // RegistrationID of the subscription, Channel
	RemoveRcvDestination    Type = 0x0D // RegistrationID of the subscription, Channel
	TerminateDriver         Type = 0x0E // Token
	AddStaticCounter        Type = 0x0F // RegistrationID chosen by the caller, CounterTypeID, Key, Label
	RejectImage             Type = 0x10 // RegistrationID of the image, Position, Reason
	RemoveDestinationByID   Type = 0x11 // RegistrationID of the publication, DestinationID
	NextSessionID           Type = 0x12 // StreamID
)

// Limits on a command's variable fields, in bytes.
const (
	MaxChannelLength = 4095
	MaxReasonLength  = 1023
	MaxKeyLength     = 112
	MaxLabelLength   = 380
)

// Command is any request to the driver. Its Type says which fields are used.
type Command struct {
	Type           Type
	ClientID       int64
	CorrelationID  int64
	RegistrationID int64
	DestinationID  int64
	Position       int64
	StreamID       int32
	CounterTypeID  int32
	Revoke         bool
	Channel        string
	Label          string
	Reason         string
	Key            []byte
	Token          []byte
}

// Validate checks the variable fields against the protocol's limits.
func (m *Command) Validate() error {
	for _, f := range [...]struct {
		name          string
		length, limit int
	}{
		{"channel", len(m.Channel), MaxChannelLength},
		{"reason", len(m.Reason), MaxReasonLength},
		{"counter key", len(m.Key), MaxKeyLength},
		{"counter label", len(m.Label), MaxLabelLength},
	} {
		if f.length > f.limit {
			return fmt.Errorf("the %s is %d bytes long; the limit is %d", f.name, f.length, f.limit)
		}
	}
	return nil
}

// Append encodes the command's payload at the end of buf.
func (m *Command) Append(buf []byte) []byte {
	c := encoder(buf)
	m.walk(&c)
	return c.buf
}

// Decode reads a command, copying all that it keeps. It does not Validate. With ErrUnknownType or ErrMalformed, the
// client and correlation ids are still set if the payload holds them.
func Decode(typeID int32, payload []byte) (Command, error) {
	m := Command{Type: Type(typeID)}
	if m.Type == RejectImage && len(payload) == 32 {
		m.Type = RemoveDestinationByID // upstream 1.46 gave it the type number of RejectImage, which is always longer
	}
	c := decoder(payload)
	if !m.walk(&c) {
		return m, fmt.Errorf("%w: command %#x", ErrUnknownType, typeID)
	}
	if c.short {
		return m, fmt.Errorf("%w: command %#x of %d bytes", ErrMalformed, typeID, len(payload))
	}
	return m, nil
}

func (m *Command) walk(c *codec) (known bool) {
	c.int64(&m.ClientID)
	c.int64(&m.CorrelationID)
	switch m.Type {
	case ClientKeepalive, ClientClose:
	case AddPublication, AddExclusivePublication:
		c.int32(&m.StreamID)
		c.text(&m.Channel)
	case AddSubscription:
		unused := int64(-1)
		c.int64(&unused)
		c.int32(&m.StreamID)
		c.text(&m.Channel)
	case RemovePublication:
		c.int64(&m.RegistrationID)
		m.walkFlags(c)
	case RemoveSubscription, RemoveCounter:
		c.int64(&m.RegistrationID)
	case AddDestination, RemoveDestination, AddRcvDestination, RemoveRcvDestination:
		c.int64(&m.RegistrationID)
		c.text(&m.Channel)
	case AddStaticCounter:
		c.int64(&m.RegistrationID)
		fallthrough
	case AddCounter:
		c.int32(&m.CounterTypeID)
		c.bytes(&m.Key)
		c.align()
		c.text(&m.Label)
	case TerminateDriver:
		c.bytes(&m.Token)
	case RejectImage:
		c.int64(&m.RegistrationID)
		c.int64(&m.Position)
		c.text(&m.Reason)
		c.padTo(40)
	case RemoveDestinationByID:
		c.int64(&m.RegistrationID)
		c.int64(&m.DestinationID)
	case NextSessionID:
		c.int32(&m.StreamID)
	default:
		return false
	}
	return true
}

// walkFlags covers the last field of RemovePublication, which clients before 1.48 do not send.
func (m *Command) walkFlags(c *codec) {
	const revoke, withFlags = 1, 32
	if c.decoding && c.length() < withFlags {
		return
	}
	var flags int64
	if m.Revoke {
		flags = revoke
	}
	c.int64(&flags)
	m.Revoke = flags&revoke != 0
}

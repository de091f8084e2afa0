package command

import (
	"fmt"
	"net/netip"
	"unicode/utf8"
)

// EventType is the kind of an event, carried in the type field of its broadcast record. Upstream's C client exits on a
// type that it does not know, so there can be no others.
type EventType int32

// The events, each with the fields of Event that it uses.
const (
	// OnError has CorrelationID, Code and Message.
	OnError EventType = 0x0F01
	// OnAvailableImage has the image's RegistrationID, SubscriptionID, SessionID, StreamID, the subscriber position's
	// CounterID, LogPath and Source.
	OnAvailableImage EventType = 0x0F02
	// OnPublicationReady has CorrelationID, the log's RegistrationID, SessionID, StreamID, the publisher limit's
	// CounterID, StatusCounterID and LogPath.
	OnPublicationReady EventType = 0x0F03
	// OnOperationSuccess has CorrelationID.
	OnOperationSuccess EventType = 0x0F04
	// OnUnavailableImage has the image's RegistrationID, SubscriptionID, StreamID and Channel.
	OnUnavailableImage EventType = 0x0F05
	// OnExclusivePublicationReady has the fields of OnPublicationReady.
	OnExclusivePublicationReady EventType = 0x0F06
	// OnSubscriptionReady has CorrelationID and StatusCounterID.
	OnSubscriptionReady EventType = 0x0F07
	// OnCounterReady has CorrelationID and CounterID. For a heartbeat the first is the client's id.
	OnCounterReady EventType = 0x0F08
	// OnUnavailableCounter has RegistrationID and CounterID.
	OnUnavailableCounter EventType = 0x0F09
	// OnClientTimeout has ClientID.
	OnClientTimeout EventType = 0x0F0A
	// OnStaticCounter has CorrelationID and CounterID.
	OnStaticCounter EventType = 0x0F0B
	// OnPublicationError has the log's RegistrationID, DestinationID, SessionID, StreamID, ReceiverID, GroupTag,
	// Address, Code and Message.
	OnPublicationError EventType = 0x0F0C
	// OnNextSessionID has CorrelationID and SessionID.
	OnNextSessionID EventType = 0x0F0D
)

// maxEventLength is the longest event that upstream's clients before 1.47 can read. Every client reads every event.
const maxEventLength = 4096

// Event is any message from the driver. Its Type says which fields are used.
type Event struct {
	Type            EventType
	CorrelationID   int64
	RegistrationID  int64
	SubscriptionID  int64
	ClientID        int64
	DestinationID   int64
	ReceiverID      int64
	GroupTag        int64
	SessionID       int32
	StreamID        int32
	CounterID       int32
	StatusCounterID int32
	Code            ErrorCode
	Address         netip.AddrPort
	LogPath         string
	Source          string
	Channel         string
	Message         string
}

// Append encodes the event's payload at the end of buf. It truncates a message or channel that is too long for some client.
func (e *Event) Append(buf []byte) []byte {
	c := encoder(buf)
	e.walk(&c)
	return c.buf
}

// DecodeEvent reads an event, copying all that it keeps. A client should ignore ErrUnknownType.
func DecodeEvent(typeID int32, payload []byte) (Event, error) {
	e := Event{Type: EventType(typeID)}
	c := decoder(payload)
	if !e.walk(&c) {
		return e, fmt.Errorf("%w: event %#x", ErrUnknownType, typeID)
	}
	if c.short {
		return e, fmt.Errorf("%w: event %#x of %d bytes", ErrMalformed, typeID, len(payload))
	}
	return e, nil
}

func (e *Event) walk(c *codec) (known bool) {
	switch e.Type {
	case OnError:
		c.int64(&e.CorrelationID)
		c.int32((*int32)(&e.Code))
		if e.Code == CodeInvalidChannel {
			c.cutText(&e.Message, 2*maxEventLength) // upstream's clients expect an overlong channel to be quoted
		} else {
			c.cutText(&e.Message, maxEventLength-16)
		}
	case OnAvailableImage:
		c.int64(&e.RegistrationID)
		c.int32(&e.SessionID)
		c.int32(&e.StreamID)
		c.int64(&e.SubscriptionID)
		c.int32(&e.CounterID)
		c.text(&e.LogPath)
		c.align()
		c.text(&e.Source)
	case OnPublicationReady, OnExclusivePublicationReady:
		c.int64(&e.CorrelationID)
		c.int64(&e.RegistrationID)
		c.int32(&e.SessionID)
		c.int32(&e.StreamID)
		c.int32(&e.CounterID)
		c.int32(&e.StatusCounterID)
		c.text(&e.LogPath)
	case OnOperationSuccess:
		c.int64(&e.CorrelationID)
	case OnUnavailableImage:
		c.int64(&e.RegistrationID)
		c.int64(&e.SubscriptionID)
		c.int32(&e.StreamID)
		c.cutText(&e.Channel, maxEventLength-24)
	case OnSubscriptionReady:
		c.int64(&e.CorrelationID)
		c.int32(&e.StatusCounterID)
	case OnCounterReady, OnStaticCounter:
		c.int64(&e.CorrelationID)
		c.int32(&e.CounterID)
	case OnUnavailableCounter:
		c.int64(&e.RegistrationID)
		c.int32(&e.CounterID)
	case OnClientTimeout:
		c.int64(&e.ClientID)
	case OnPublicationError:
		c.int64(&e.RegistrationID)
		c.int64(&e.DestinationID)
		c.int32(&e.SessionID)
		c.int32(&e.StreamID)
		c.int64(&e.ReceiverID)
		c.int64(&e.GroupTag)
		c.address(&e.Address)
		c.int32((*int32)(&e.Code))
		c.cutText(&e.Message, MaxReasonLength)
		c.padTo(72)
	case OnNextSessionID:
		c.int64(&e.CorrelationID)
		c.int32(&e.SessionID)
	default:
		return false
	}
	return true
}

// cutText handles a text field, and encodes at most limit bytes of it, ending at a whole character.
func (c *codec) cutText(v *string, limit int) {
	if c.decoding || len(*v) <= limit {
		c.text(v)
		return
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart((*v)[end]) {
		end--
	}
	cut := (*v)[:end]
	c.text(&cut)
}

// address handles a family, a port and 16 bytes. A missing address is encoded as 0.0.0.0, since Java accepts only IPv4 and IPv6.
func (c *codec) address(v *netip.AddrPort) {
	const ipv4, ipv6 = 1, 2
	var ip [16]byte
	family := int32(ipv4)
	if a := v.Addr().Unmap(); a.Is6() {
		family, ip = ipv6, a.As16()
	} else if a.Is4() {
		*(*[4]byte)(ip[:]) = a.As4()
	}
	word := family | int32(v.Port())<<16
	c.int32(&word)
	c.array(ip[:])
	if !c.decoding {
		return
	}
	switch port := uint16(word >> 16); uint16(word) {
	case ipv4:
		*v = netip.AddrPortFrom(netip.AddrFrom4([4]byte(ip[:])), port)
	case ipv6:
		*v = netip.AddrPortFrom(netip.AddrFrom16(ip).Unmap(), port)
	}
}

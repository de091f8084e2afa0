package wire

import (
	"math/bits"

	"github.com/aeron/aeron/internal/units"
)

const (
	setupLength         = 40
	statusLength        = 36
	taggedStatusLength  = 44
	nakLength           = 28
	errorLength         = 40
	rttLength           = 40
	responseSetupLength = 20
	imageReportLength   = 25

	// MaxErrorText is the longest text that an Error carries.
	MaxErrorText = 1023

	minTermLength = units.MinTermLength
	maxTermLength = units.MaxTermLength
)

// Setup tells receivers how a stream is laid out and where to join it.
type Setup struct {
	Stream
	InitialTermID, TermID, TermOffset int32
	TermLength, MTU, TTL              int32
	WantsResponse                     bool // the publication is the request half of a response channel
	Group                             bool // it may have several receivers

	// Extended says that the sender is this module's. It is sent as a trailer.
	Extended bool
}

// Append encodes the frame.
func (s Setup) Append(b []byte) []byte {
	b = begin(b, setupLength, flag(s.WantsResponse, 0x80)|flag(s.Group, 0x40), TypeSetup,
		s.TermOffset, s.SessionID, s.StreamID, s.InitialTermID, s.TermID, s.TermLength, s.MTU, s.TTL)
	if s.Extended {
		b = beginTrailer(b)
	}
	return b
}

// ParseSetup decodes a Setup and checks that it describes a possible log.
func ParseSetup(datagram []byte) (Setup, bool) {
	b, ok := control(datagram, TypeSetup, setupLength)
	if !ok {
		return Setup{}, false
	}
	s := Setup{
		TermOffset: i32(b, 8), Stream: streamAt(b, 12), InitialTermID: i32(b, 20), TermID: i32(b, 24),
		TermLength: i32(b, 28), MTU: i32(b, 32), TTL: i32(b, 36),
		WantsResponse: b[5]&0x80 != 0, Group: b[5]&0x40 != 0,
	}
	_, s.Extended = trailer(datagram, b, 0)
	return s, s.TermLength >= minTermLength && s.TermLength <= maxTermLength &&
		bits.OnesCount32(uint32(s.TermLength)) == 1 &&
		aligned(s.TermOffset) && s.TermOffset < s.TermLength && s.TermID-s.InitialTermID >= 0 &&
		aligned(s.MTU) && s.MTU > DataHeaderLength && s.MTU <= MaxDatagram
}

// GroupTag marks a receiver as a member of a flow control group.
type GroupTag struct {
	Value int64
	Set   bool
}

// Status is a receiver's report of how far it has consumed a stream and how much more it can take.
type Status struct {
	Stream
	TermID, TermOffset, Window int32
	ReceiverID                 int64
	GroupTag                   GroupTag
	WantsSetup                 bool // it only asks for a Setup; position and window mean nothing
	EndOfStream                bool // the receiver is leaving

	// Image is sent as a trailer, by this module's receivers only. It is absent if its ID is 0.
	Image ImageReport
}

// ImageReport tells a sender which part of the stream a status message vouches for.
type ImageReport struct {
	ID      int64 // positive, and greater for each later image of the same receiver
	Start   int64 // the position at which the image joined the stream
	Skipped int64 // bytes since then that an unreliable image has given up on

	TakesSlices bool
}

// The last field of an ImageReport is a byte of flags.
const flagTakesSlices = 0x01

// exactMark is the upper 24 bits of the ids that ExactReceiverID makes.
const exactMark = 0x476f41

// ExactReceiverID makes a receiver id from random bits. To upstream it is as good as any other; to
// our senders it promises that the receiver's status messages are Exact.
func ExactReceiverID(random uint64) int64 { return exactMark<<40 | int64(random>>24) }

// Exact reports whether the position is that up to which the receiver has all the data. Otherwise it
// is that of its slowest subscriber, and may stay up to a quarter of the window short of that.
func (s Status) Exact() bool { return s.ReceiverID>>40 == exactMark }

// Append encodes the frame.
func (s Status) Append(b []byte) []byte {
	length := statusLength
	if s.GroupTag.Set {
		length = taggedStatusLength
	}
	b = begin(b, length, flag(s.WantsSetup, 0x80)|flag(s.EndOfStream, 0x40), TypeStatus,
		s.SessionID, s.StreamID, s.TermID, s.TermOffset, s.Window)
	b = put64(b, s.ReceiverID)
	if s.GroupTag.Set {
		b = put64(b, s.GroupTag.Value)
	}
	if m := s.Image; m.ID != 0 {
		b = put64(put64(put64(beginTrailer(b), m.ID), m.Start), m.Skipped)
		b = append(b, flag(m.TakesSlices, flagTakesSlices))
	}
	return b
}

// ParseStatus decodes a Status.
func ParseStatus(datagram []byte) (Status, bool) {
	b, ok := control(datagram, TypeStatus, statusLength)
	if !ok {
		return Status{}, false
	}
	s := Status{
		Stream: streamAt(b, 8), TermID: i32(b, 16), TermOffset: i32(b, 20), Window: i32(b, 24),
		ReceiverID: i64(b, 28), WantsSetup: b[5]&0x80 != 0, EndOfStream: b[5]&0x40 != 0,
	}
	if len(b) == taggedStatusLength {
		s.GroupTag = GroupTag{Value: i64(b, 36), Set: true}
	}
	if t, ok := trailer(datagram, b, imageReportLength); ok {
		s.Image = ImageReport{ID: i64(t, 0), Start: i64(t, 8), Skipped: i64(t, 16), TakesSlices: t[24]&flagTakesSlices != 0}
		if s.Image.ID <= 0 || s.Image.Start < 0 || s.Image.Skipped < 0 {
			return Status{}, false
		}
	}
	return s, s.TermOffset >= 0 && s.Window >= 0
}

// NAK asks for a range of a term to be sent again.
type NAK struct {
	Stream
	TermID, TermOffset, Length int32
}

// Append encodes the frame.
func (n NAK) Append(b []byte) []byte {
	return begin(b, nakLength, 0, TypeNAK, n.SessionID, n.StreamID, n.TermID, n.TermOffset, n.Length)
}

// ParseNAK decodes a NAK. The caller must still compare its offset with the term length.
func ParseNAK(b []byte) (NAK, bool) {
	b, ok := control(b, TypeNAK, nakLength)
	if !ok {
		return NAK{}, false
	}
	n := NAK{Stream: streamAt(b, 8), TermID: i32(b, 16), TermOffset: i32(b, 20), Length: i32(b, 24)}
	return n, aligned(n.TermOffset) && n.Length >= 0
}

// Error tells a sender that a receiver has rejected its stream.
type Error struct {
	Stream
	ReceiverID int64
	GroupTag   GroupTag
	Code       int32
	Text       []byte // when decoded, a view of the datagram
}

// Append encodes the frame, with at most MaxErrorText bytes of its text.
func (e Error) Append(b []byte) []byte {
	text := e.Text[:min(len(e.Text), MaxErrorText)]
	b = begin(b, errorLength+len(text), flag(e.GroupTag.Set, 0x08), TypeError, e.SessionID, e.StreamID)
	b = put64(put64(b, e.ReceiverID), e.GroupTag.Value)
	return append(le.AppendUint32(le.AppendUint32(b, uint32(e.Code)), uint32(len(text))), text...)
}

// ParseError decodes an Error.
func ParseError(b []byte) (Error, bool) {
	b, ok := control(b, TypeError, errorLength)
	if !ok {
		return Error{}, false
	}
	n := int(i32(b, 36))
	if n < 0 || n > min(MaxErrorText, len(b)-errorLength) {
		return Error{}, false
	}
	e := Error{Stream: streamAt(b, 8), ReceiverID: i64(b, 16), Code: i32(b, 32), Text: b[errorLength:][:n]}
	if b[5]&0x08 != 0 {
		e.GroupTag = GroupTag{Value: i64(b, 24), Set: true}
	}
	return e, true
}

// RTT is a round trip probe or its answer.
type RTT struct {
	Stream
	Timestamp  int64 // the prober's clock, echoed
	Delay      int64 // nanoseconds for which the answer was held
	ReceiverID int64
	WantsReply bool
}

// Append encodes the frame.
func (r RTT) Append(b []byte) []byte {
	b = begin(b, rttLength, flag(r.WantsReply, 0x80), TypeRTT, r.SessionID, r.StreamID)
	return put64(put64(put64(b, r.Timestamp), r.Delay), r.ReceiverID)
}

// Reply returns the immediate answer to the probe r.
func (r RTT) Reply() RTT {
	return RTT{Stream: r.Stream, Timestamp: r.Timestamp, ReceiverID: r.ReceiverID}
}

// ParseRTT decodes an RTT.
func ParseRTT(b []byte) (RTT, bool) {
	b, ok := control(b, TypeRTT, rttLength)
	if !ok {
		return RTT{}, false
	}
	return RTT{
		Stream: streamAt(b, 8), Timestamp: i64(b, 16), Delay: i64(b, 24), ReceiverID: i64(b, 32),
		WantsReply: b[5]&0x80 != 0,
	}, true
}

// ResponseSetup tells the sender of a request stream which session will carry the responses.
type ResponseSetup struct {
	Stream
	ResponseSessionID int32
}

// Append encodes the frame.
func (r ResponseSetup) Append(b []byte) []byte {
	return begin(b, responseSetupLength, 0, TypeResponseSetup, r.SessionID, r.StreamID, r.ResponseSessionID)
}

// ParseResponseSetup decodes a ResponseSetup.
func ParseResponseSetup(b []byte) (ResponseSetup, bool) {
	b, ok := control(b, TypeResponseSetup, responseSetupLength)
	if !ok {
		return ResponseSetup{}, false
	}
	return ResponseSetup{Stream: streamAt(b, 8), ResponseSessionID: i32(b, 16)}, true
}

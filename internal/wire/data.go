package wire

// DataHeaderLength is the length of the header of a data or padding frame, and the alignment of
// every frame in a term.
const DataHeaderLength = 32

const (
	flagBegin       = 0x80
	flagEnd         = 0x40
	flagEndOfStream = 0x20
	flagRevoked     = 0x10
)

// Failure says why a stream ends other than by its publisher's Close. It travels in a heartbeat's
// reserved value, which upstream's senders leave zero and its receivers ignore.
type Failure int32

// The failures.
const (
	NoFailure Failure = iota
	PublisherDied
	PublisherAborted
)

// failureMark fills the half of the reserved value that precedes a Failure.
const failureMark = 0x6c696166 // "fail"

func aligned(v int32) bool { return v >= 0 && v%DataHeaderLength == 0 }

// space returns the bytes that a frame of the given length takes in a term.
func space(length uint32) int { return (int(length) + DataHeaderLength - 1) &^ (DataHeaderLength - 1) }

// Data describes a datagram that is a slice of a term, or a heartbeat.
type Data struct {
	Stream
	TermID, TermOffset int32

	// Span is how many bytes of the term the datagram accounts for. It exceeds the datagram's
	// length when the last frame is padding sent without its body, and is 0 for a heartbeat.
	Span int32

	// These are only on a heartbeat. One with a Failure ends the stream, with or without EndOfStream.
	EndOfStream, Revoked bool
	Failure              Failure
}

// AppendHeartbeat encodes a heartbeat at d's position.
func (d Data) AppendHeartbeat(b []byte) []byte {
	flags := flagBegin | flagEnd | flag(d.EndOfStream, flagEndOfStream) | flag(d.Revoked, flagRevoked)
	var mark int32
	if d.Failure != NoFailure {
		mark = failureMark
	}
	return begin(b, 0, flags, TypeData, d.TermOffset, d.SessionID, d.StreamID, d.TermID, mark, int32(d.Failure))
}

// ParseData checks every frame of a data datagram: each must be whole, be data or padding of the
// same stream and term, and start where the last one ended. The caller must still check that
// TermOffset + Span is within the term; that sum does not overflow.
func ParseData(b []byte, d *Data) bool {
	if len(b) < DataHeaderLength || len(b)%DataHeaderLength != 0 {
		return false
	}
	*d = Data{TermOffset: i32(b, 8), Stream: streamAt(b, 12), TermID: i32(b, 20)}
	if !aligned(d.TermOffset) || d.TermOffset > maxTermLength {
		return false
	}
	if i32(b, 0) == 0 {
		d.EndOfStream, d.Revoked = b[5]&flagEndOfStream != 0, b[5]&flagRevoked != 0
		if i32(b, 24) == failureMark {
			d.Failure = Failure(i32(b, 28))
		}
		return len(b) == DataHeaderLength && b[4] == 0 && Type(le.Uint16(b[6:])) == TypeData
	}

	// The version and the upper fifteen bits of the type must be zero.
	const mustBeZero = 0xFFFE_00FF << 32
	place, ids := le.Uint64(b[8:]), le.Uint64(b[16:]) // offset and session; stream and term
	for at := 0; ; {
		h := b[at : at+DataHeaderLength]
		first := le.Uint64(h)
		if first&mustBeZero|(le.Uint64(h[8:])^(place+uint64(at)))|(le.Uint64(h[16:])^ids) != 0 ||
			uint32(first)-DataHeaderLength > maxTermLength-DataHeaderLength {
			return false
		}
		at += space(uint32(first))
		if at >= len(b) {
			d.Span = int32(at)
			return at <= maxTermLength-int(d.TermOffset) && (at == len(b) || Type(first>>48) == TypePad)
		}
	}
}

// NextFrame splits a datagram that ParseData accepts after its first frame. span is the frame's
// length in the term.
func NextFrame(datagram []byte) (frame, rest []byte, span int) {
	span = space(le.Uint32(datagram))
	n := min(span, len(datagram))
	return datagram[:n], datagram[n:], span
}

// Continues reports whether a frame is a fragment of a message that an earlier frame began.
func Continues(frame []byte) bool {
	return Type(le.Uint16(frame[6:])) == TypeData && frame[5]&flagBegin == 0
}

// Stamp says where in a message a timestamp goes. The zero value is nowhere.
type Stamp struct {
	at int // from the start of the frame
}

// StampReserved puts the timestamp in the frame's reserved value.
func StampReserved() Stamp { return Stamp{at: 24} }

// StampPayload puts the timestamp at an offset in the payload, which must not be negative.
func StampPayload(offset int32) Stamp { return Stamp{at: DataHeaderLength + int(offset)} }

// On reports whether there is a place to put timestamps.
func (s Stamp) On() bool { return s.at != 0 }

// Apply writes ns into each frame that begins a message and is long enough. The datagram must be
// one that ParseData accepts.
func (s Stamp) Apply(datagram []byte, ns int64) {
	for b := datagram; s.On() && len(b) >= DataHeaderLength; {
		length := le.Uint32(b)
		if length < DataHeaderLength || space(length) > len(b) {
			return
		}
		if Type(le.Uint16(b[6:])) == TypeData && b[5]&flagBegin != 0 && s.at+8 <= int(length) {
			le.PutUint64(b[s.at:], uint64(ns))
		}
		b = b[space(length):]
	}
}

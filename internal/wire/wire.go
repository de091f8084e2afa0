// Package wire encodes, decodes and checks the frames that Aeron drivers exchange over UDP.
//
// Decoders take a whole datagram from anyone, never panic and never allocate. Encoders append to a
// buffer. All integers are little-endian.
package wire

import "encoding/binary"

// Type identifies a frame.
type Type uint16

// The frame types.
const (
	TypePad           Type = 0x00
	TypeData          Type = 0x01
	TypeNAK           Type = 0x02
	TypeStatus        Type = 0x03
	TypeError         Type = 0x04
	TypeSetup         Type = 0x05
	TypeRTT           Type = 0x06
	TypeResolution    Type = 0x07
	TypeResponseSetup Type = 0x0B
	TypeSlice         Type = 0xFFFF // upstream keeps this type for extensions, and ignores it
)

// MaxDatagram is the length of the longest datagram, and so the largest MTU.
const MaxDatagram = 65504

const commonLength = 8 // frame length, version, flags and type

var le = binary.LittleEndian

// Stream names one publisher's stream on a channel.
type Stream struct {
	SessionID, StreamID int32
}

// TypeOf returns the type of a datagram's first frame. It fails if the datagram is too short for a
// frame, or has another version or an unknown type.
func TypeOf(b []byte) (Type, bool) {
	if len(b) < commonLength || b[4] != 0 {
		return 0, false
	}
	t := Type(le.Uint16(b[6:]))
	return t, t <= TypeResolution || t == TypeResponseSetup || t == TypeSlice
}

// control returns the frame of type t that starts b, which must be whole and at least least long.
func control(b []byte, t Type, least int) ([]byte, bool) {
	if got, ok := TypeOf(b); !ok || got != t {
		return nil, false
	}
	n := int(i32(b, 0))
	if n < least || n > len(b) {
		return nil, false
	}
	return b[:n], true
}

func i32(b []byte, at int) int32 { return int32(le.Uint32(b[at:])) }
func i64(b []byte, at int) int64 { return int64(le.Uint64(b[at:])) }

func streamAt(b []byte, at int) Stream { return Stream{i32(b, at), i32(b, at+4)} }

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// begin appends the common header and then fields.
func begin(b []byte, length int, flags byte, t Type, fields ...int32) []byte {
	b = le.AppendUint16(append(le.AppendUint32(b, uint32(length)), 0, flags), uint16(t))
	for _, v := range fields {
		b = le.AppendUint32(b, uint32(v))
	}
	return b
}

func put64(b []byte, v int64) []byte { return le.AppendUint64(b, uint64(v)) }

// Package duplex joins two Aeron streams, one in each direction, into a connection. It is what packages rpc
// and aeronnet share: the handshake, the limit on connections, sending with back pressure, and the ways in
// which a connection ends. docs/services.md describes the protocol.
package duplex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Packages rpc and aeronnet document these.
var (
	ErrRefused = errors.New("the server refused the connection")
	ErrLost    = errors.New("the connection was lost")
)

var (
	// ErrPeerClosed means that the peer has closed the connection, and that all it sent has been read.
	ErrPeerClosed = errors.New("the peer closed the connection")
	// ErrGarbled means that the peer has sent something that the protocol does not allow.
	ErrGarbled = errors.New("garbled envelope")
)

// Garbled returns an error that wraps [ErrGarbled].
func Garbled(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrGarbled, fmt.Sprintf(format, args...))
}

// Protocol is what the two ends speak once they are connected.
type Protocol uint8

// The protocols.
const (
	RPC        Protocol = 1
	ByteStream Protocol = 2
)

func (p Protocol) String() string {
	switch p {
	case RPC:
		return "rpc"
	case ByteStream:
		return "aeronnet"
	}
	return fmt.Sprint("protocol ", uint8(p))
}

// The first byte of every message is its type.
const (
	typeHello = 1 + iota
	typeAccept
	typeRefuse
	typeConfirm
	typeClose
	typeAbort

	// FirstType is the lowest type that belongs to a [Protocol].
	FirstType = 16
)

const (
	version         = 1
	greetingLength  = 24
	maxReasonLength = 512
)

// Limits are what an rpc server tells its callers in the handshake.
type Limits struct{ Calls, MessageLength uint32 }

// A greeting is any of the four messages of the handshake.
type greeting struct {
	kind     uint8
	version  uint8
	protocol Protocol
	port     uint16 // in a hello over UDP: where the dialer takes replies
	token    uint64 // drawn by the dialer, and repeated in every answer
	limits   Limits // in an accept
	reason   string // in a refusal
}

func (g greeting) encode() []byte {
	b := []byte{g.kind, g.version, byte(g.protocol), 0}
	b = binary.LittleEndian.AppendUint32(b, uint32(g.port))
	b = binary.LittleEndian.AppendUint64(b, g.token)
	b = binary.LittleEndian.AppendUint32(b, g.limits.Calls)
	b = binary.LittleEndian.AppendUint32(b, g.limits.MessageLength)
	return append(b, shorten(g.reason)...)
}

func parseGreeting(b []byte) (greeting, error) {
	if len(b) < greetingLength || b[0] < typeHello || b[0] > typeConfirm {
		return greeting{}, Garbled("%d bytes that are no part of a handshake", len(b))
	}
	return greeting{
		kind: b[0], version: b[1], protocol: Protocol(b[2]),
		port:   binary.LittleEndian.Uint16(b[4:]),
		token:  binary.LittleEndian.Uint64(b[8:]),
		limits: Limits{binary.LittleEndian.Uint32(b[16:]), binary.LittleEndian.Uint32(b[20:])},
		reason: string(shorten(b[greetingLength:])),
	}, nil
}

func shorten[T string | []byte](reason T) T { return reason[:min(len(reason), maxReasonLength)] }

// dataStream returns the stream id of the connections of a server that listens on streamID.
func dataStream(streamID int32) int32 { return ^streamID }

// replySession returns the server's session id for a dialer's. Drivers count session ids up, so it is
// as far as can be from those in use.
func replySession(sessionID int32) int32 { return sessionID ^ math.MinInt32 }

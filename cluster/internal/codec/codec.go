// Package codec encodes and decodes the messages that clients and services exchange with a cluster's consensus module.
package codec

import (
	"encoding/binary"

	"github.com/aeron/aeron/internal/sbe"
)

const (
	// ProtocolVersion is 0.3.0, as major<<16 | minor<<8 | patch. Peers must agree on the major version.
	ProtocolVersion = 3 << 8
	// None is the value of an id or position that is absent.
	None = -1

	schemaID      = 111
	schemaVersion = 16
)

var schema = sbe.Schema{ID: schemaID, Version: schemaVersion}

// The errors of decoding. Peers ignore a message that is unknown.
var (
	ErrUnknown   = sbe.ErrUnknown
	ErrTruncated = sbe.ErrTruncated
)

var le = binary.LittleEndian

// Template identifies a kind of message.
type Template = sbe.Template

const (
	// SessionMessage is the template of a [SessionHeader].
	SessionMessage Template = 1
	// SessionHeaderLength is the length of an encoded [SessionHeader]. The payload follows it.
	SessionHeaderLength = 32
)

// SessionHeader precedes every message of an application: on ingress, in the log, on egress, and from a service.
type SessionHeader struct {
	TermID, SessionID, Time int64
}

// Put writes the header to the first [SessionHeaderLength] bytes of dst.
func (h SessionHeader) Put(dst []byte) {
	_ = dst[SessionHeaderLength-1]
	le.PutUint64(dst, sbe.Schema{ID: schemaID, Version: schemaVersion}.Header(SessionMessage, SessionHeaderLength-sbe.HeaderLength))
	le.PutUint64(dst[8:], uint64(h.TermID))
	le.PutUint64(dst[16:], uint64(h.SessionID))
	le.PutUint64(dst[24:], uint64(h.Time))
}

// DecodeSessionHeader reports whether data is an application's message, and if so returns its header.
// As in upstream, the payload starts at [SessionHeaderLength] whatever length the message gives for its block.
func DecodeSessionHeader(data []byte) (h SessionHeader, ok bool) {
	if len(data) < SessionHeaderLength || le.Uint32(data[2:]) != uint32(SessionMessage)|schemaID<<16 {
		return h, false
	}
	return SessionHeader{int64(le.Uint64(data[8:])), int64(le.Uint64(data[16:])), int64(le.Uint64(data[24:]))}, true
}

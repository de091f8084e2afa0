// Package codec encodes and decodes the messages of the Archive's control protocol, for clients and servers.
package codec

import "github.com/aeron/aeron/internal/sbe"

const (
	// ProtocolVersion is 1.12.0, as major<<16 | minor<<8 | patch. Peers must agree on the major version.
	ProtocolVersion = 1<<16 | 12<<8
	// None is the value of an id, position or length that is absent.
	None = -1
)

var schema = sbe.Schema{ID: 101, Version: 13}

// The errors of decoding. Peers ignore a message that is unknown.
var (
	ErrUnknown   = sbe.ErrUnknown
	ErrTruncated = sbe.ErrTruncated
)

// Template identifies a kind of message.
type Template = sbe.Template

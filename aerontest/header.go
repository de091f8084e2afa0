package aerontest

import (
	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/logbuf"
)

// HeaderFields is what a header from [Header] reports. The zero value describes an empty, unfragmented message.
type HeaderFields struct {
	SessionID, StreamID               int32
	Position, ReservedValue           int64
	TermID, TermOffset, InitialTermID int32
	// PayloadLength is the length of the data that the handler is given with the header.
	PayloadLength int
	// NotFirst and NotLast make it a fragment: they clear [aeron.FlagBegin] and [aeron.FlagEnd].
	// An assembler joins such fragments in the order given, whatever their positions.
	NotFirst, NotLast bool
}

// Header returns a header with which to call a fragment handler directly, with no driver.
func Header(fields HeaderFields) *aeron.Header {
	var flags uint8
	if !fields.NotFirst {
		flags |= aeron.FlagBegin
	}
	if !fields.NotLast {
		flags |= aeron.FlagEnd
	}
	return logbuf.As[aeron.Header](logbuf.NewFrame(logbuf.FrameFields{
		Position: fields.Position, ReservedValue: fields.ReservedValue, SessionID: fields.SessionID, StreamID: fields.StreamID,
		TermID: fields.TermID, TermOffset: fields.TermOffset, InitialTermID: fields.InitialTermID,
		Length: aeron.HeaderLength + fields.PayloadLength, Flags: flags,
	}))
}

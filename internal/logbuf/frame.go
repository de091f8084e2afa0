package logbuf

import (
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

// A frame is a header and a payload, rounded up to FrameAlignment. It never
// crosses the end of a term.
const (
	HeaderLength   = 32
	FrameAlignment = 32
)

// Frame flags. An unfragmented message has both.
const (
	FlagBegin        = 0x80
	FlagEnd          = 0x40
	FlagUnfragmented = FlagBegin | FlagEnd
)

// Frame types that a log holds.
const (
	TypePadding = 0
	TypeData    = 1
)

// lossMark is the reserved value of padding that stands for data which was
// lost and will not be repaired. Upstream's readers never look at it.
const lossMark = 0x74736f6c // "lost"

// head is a frame's first eight bytes: length, version, flags and type. They
// are loaded and stored as one word, and storing a positive length commits the
// frame. A negative length marks a frame that is being written.
type head int64

const (
	dataHead    = head(TypeData << 48)
	wholeHead   = dataHead | FlagUnfragmented<<40
	paddingHead = head(TypePadding<<48 | FlagUnfragmented<<40)
)

func (h head) with(length int) int64 { return int64(h) | int64(uint32(length)) }
func (h head) length() int           { return int(int32(h)) }
func (h head) flags() uint8          { return uint8(h >> 40) }
func (h head) kind() uint16          { return uint16(h >> 48) }

// header overlays a frame in the log.
type header struct {
	head     shm.Word64
	place    uint64 // term offset, session id
	stream   uint64 // stream id, term id
	reserved int64
}

var _ [0]struct{} = [unsafe.Sizeof(header{}) - HeaderLength]struct{}{}

func (f *header) load() head        { return head(f.head.Load()) }
func (f *header) termOffset() int32 { return int32(f.place) }
func (f *header) sessionID() int32  { return int32(f.place >> 32) }
func (f *header) streamID() int32   { return int32(f.stream) }
func (f *header) termID() int32     { return int32(f.stream >> 32) }

// after returns the header that lies n bytes further on.
func (f *header) after(n int) *header { return (*header)(unsafe.Add(unsafe.Pointer(f), n)) }

// blank zeroes f. A reader may be watching it, but only if it is zero already.
//
//go:norace
func (f *header) blank() { *f = header{} }

// blankAround is blank for the header at f and for the bytes of one before it.
//
//go:norace
func blankAround(f unsafe.Pointer) { *(*[2]header)(unsafe.Add(f, -HeaderLength)) = [2]header{} }

// begin marks length bytes at f as being written. That goes in before any payload,
// so that the driver can pad over the frame if this process dies.
func (f *header) begin(mark head, length int) {
	f.head.Store(mark.with(-length))
	shm.OrderStores()
}

func (f *header) payload() unsafe.Pointer { return unsafe.Add(unsafe.Pointer(f), HeaderLength) }

// bytes returns n bytes from off within the frame, capped so that an append
// cannot reach the next one.
func (f *header) bytes(off, n int) []byte {
	// The three-word literal spares unsafe.Slice's overflow checks, which cost
	// a tenth of a small poll; callers have checked n against the term.
	s := struct {
		p        unsafe.Pointer
		len, cap int
	}{unsafe.Add(unsafe.Pointer(f), off), n, n}
	return *(*[]byte)(unsafe.Pointer(&s))
}

// align rounds a frame length up to the space that the frame takes.
func align(length int) int { return (length + FrameAlignment - 1) &^ (FrameAlignment - 1) }

// Frame describes the fragment, or reassembled message, that a handler was given.
// The zero Frame describes an empty message at position 0.
type Frame struct {
	base   unsafe.Pointer
	index  int   // of the header, from base; an offset, so that moving on needs no write barrier
	end    int64 // position just after it
	reader *Reader
}

// emptyHeader is the header of the zero Frame. Nothing writes to it.
var emptyHeader = header{head: shm.Word64(wholeHead | HeaderLength)}

func (f *Frame) header() *header { return (*header)(unsafe.Add(f.base, f.index)) }

// fields is header for a Frame that may be zero.
func (f *Frame) fields() *header {
	if f.base == nil {
		return &emptyHeader
	}
	return f.header()
}

// As returns f as an H, which must be a struct whose only field is a Frame. That lets
// a public type wrap a reader's frame with neither a copy nor an indirection.
func As[H any](f *Frame) *H { return (*H)(unsafe.Pointer(f)) }

// FrameFields is all that a Frame can tell.
type FrameFields struct {
	Position, ReservedValue                                int64
	SessionID, StreamID, TermID, TermOffset, InitialTermID int32
	Length                                                 int
	Flags                                                  uint8
}

// NewFrame returns a frame that comes from no log, for tests of handlers.
func NewFrame(v FrameFields) *Frame {
	h := &header{
		head:     shm.Word64((dataHead | head(v.Flags)<<40).with(v.Length)),
		place:    uint64(v.SessionID)<<32 | uint64(uint32(v.TermOffset)),
		stream:   uint64(v.TermID)<<32 | uint64(uint32(v.StreamID)),
		reserved: v.ReservedValue,
	}
	reader := &Reader{log: Log{Geometry: NewGeometry(v.InitialTermID, MinTermLength)}}
	return &Frame{base: unsafe.Pointer(h), end: v.Position, reader: reader}
}

// Length returns the length of the header and payload.
func (f *Frame) Length() int { return f.fields().load().length() }

// Flags returns the frame's flags.
func (f *Frame) Flags() uint8 { return f.fields().load().flags() }

// TermOffset returns where the frame starts in its term.
func (f *Frame) TermOffset() int32 { return f.fields().termOffset() }

// SessionID returns the publisher's session id.
func (f *Frame) SessionID() int32 { return f.fields().sessionID() }

// StreamID returns the stream id.
func (f *Frame) StreamID() int32 { return f.fields().streamID() }

// TermID returns the id of the frame's term.
func (f *Frame) TermID() int32 { return f.fields().termID() }

// ReservedValue returns the eight bytes that the header keeps for applications.
func (f *Frame) ReservedValue() int64 { return f.fields().reserved }

// Position returns the stream position just after the frame.
func (f *Frame) Position() int64 { return f.end }

// Geometry returns the geometry of the frame's stream.
func (f *Frame) Geometry() Geometry {
	if f.reader == nil {
		return Geometry{}
	}
	return f.reader.log.Geometry
}

package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/aeron/aeron/internal/logbuf"
)

var le = binary.LittleEndian

// A segment holds frames as the stream's log did, but for a checksum in place of the session id.
const (
	headerLength   = logbuf.HeaderLength
	frameAlignment = logbuf.FrameAlignment
	// MaxFrameLength is the length of the longest frame of data. A buffer for [Reader.Read] needs only the recording's MTU.
	MaxFrameLength = 64 << 10

	offType       = 6
	offTermOffset = 8
	offSession    = 12
	offStream     = 16
	offTermID     = 20
)

// Checksum says how frames are protected. Its values are stored.
type Checksum uint8

// The checksums. Upstream knows CRC32 and CRC32C, which cover the payload of each frame of data.
const (
	NoChecksum Checksum = iota
	CRC32
	CRC32C
	FrameCRC32C // also covers the header, and padding
	checksumCount
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// of returns the checksum of b.
func (c Checksum) of(b []byte) uint32 {
	switch c {
	case NoChecksum:
		return 0
	case CRC32:
		return crc32.ChecksumIEEE(b)
	}
	return crc32.Update(0, castagnoli, b)
}

// ofData returns the checksum of a frame of data whose checksum field is 0.
func (c Checksum) ofData(frame []byte) uint32 {
	if c == FrameCRC32C {
		return crc32.Update(0, castagnoli, frame)
	}
	return c.of(frame[headerLength:])
}

// seal stores a frame's checksum in it. Padding is only its header.
func (c Checksum) seal(frame []byte) {
	switch {
	case c == FrameCRC32C:
		le.PutUint32(frame[offSession:], 0)
		le.PutUint32(frame[offSession:], c.of(frame))
	case c != NoChecksum && !isPadding(frame):
		le.PutUint32(frame[offSession:], c.of(frame[headerLength:]))
	}
}

// matches reports whether a frame has the checksum that seal gave it. It may overwrite that.
func (c Checksum) matches(frame []byte) bool {
	stored := le.Uint32(frame[offSession:])
	c.seal(frame)
	return stored == le.Uint32(frame[offSession:])
}

func isPadding(frame []byte) bool { return le.Uint16(frame[offType:]) == logbuf.TypePadding }

// frameSpace returns the length that a frame takes in its term.
func frameSpace(frame []byte) int {
	return (int(int32(le.Uint32(frame))) + frameAlignment - 1) &^ (frameAlignment - 1)
}

// place is what the header of the frame at some position must say.
type place struct {
	streamID, termID uint32
	offset, limit    int // in the term; limit is its length
}

func (d *Descriptor) place(position int64) place {
	g := d.geometry()
	return place{uint32(d.StreamID), uint32(g.TermID(position)), g.TermOffset(position), g.TermLength()}
}

// holds reports whether header belongs at p.
func (p *place) holds(header []byte) bool {
	_ = header[headerLength-1]
	length, kind := int(int32(le.Uint32(header))), le.Uint16(header[offType:])
	return length >= headerLength && length <= p.limit-p.offset &&
		(kind == logbuf.TypeData && length <= MaxFrameLength || kind == logbuf.TypePadding) &&
		le.Uint32(header[offTermOffset:]) == uint32(p.offset) &&
		le.Uint32(header[offStream:]) == p.streamID && le.Uint32(header[offTermID:]) == p.termID
}

// mismatch describes a header that p does not hold.
func (p *place) mismatch(header []byte) string {
	if le.Uint32(header) == 0 {
		return "no frame is there"
	}
	field := func(offset int) int32 { return int32(le.Uint32(header[offset:])) }
	return fmt.Sprintf("a frame of type %d and length %d says stream %d, term %d, offset %d, where stream %d, term %d, offset %d belongs",
		le.Uint16(header[offType:]), field(0), field(offStream), field(offTermID), field(offTermOffset), int32(p.streamID), int32(p.termID), p.offset)
}

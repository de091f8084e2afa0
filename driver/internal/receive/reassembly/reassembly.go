// Package reassembly puts together the frames that slices carry in pieces. It does so outside the log, so
// an image only ever takes whole frames, and its gaps and NAKs always lie between frames.
package reassembly

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/aeron/aeron/internal/wire"
)

// MaxFrames is how many unfinished frames one stream keeps. Beyond that the oldest is forgotten, and is
// repaired like any other loss.
const MaxFrames = 16

// block is the unit in which frames are cut.
const block = wire.DataHeaderLength

var allArrived = bytes.Repeat([]byte{1}, wire.MaxDatagram/block+1)

// Buffer holds one stream's unfinished frames. The zero value is empty.
type Buffer struct {
	frames []*frame // oldest first; spare ones lie beyond its length
}

type frame struct {
	id      wire.FrameID
	from    netip.AddrPort // pieces from different senders are never mixed
	bytes   []byte
	arrived []byte // 1 for each block that has
}

// Add takes a piece from wire.ParseSlice. Pieces may come in any order, repeat and overlap. If p completes
// its frame, Add returns that, unchecked. It is valid until the next call.
func (b *Buffer) Add(p *wire.Piece, from netip.AddrPort) []byte {
	i := len(b.frames) - 1
	for i >= 0 && (b.frames[i].id != p.Frame || b.frames[i].from != from) {
		i--
	}
	if i < 0 {
		i = b.begin(p.Frame, from)
	}
	f := b.frames[i]
	copy(f.bytes[p.At:], p.Bytes)
	copy(f.arrived[p.At/block:], allArrived[:len(p.Bytes)/block])
	if bytes.IndexByte(f.arrived, 0) >= 0 {
		return nil
	}
	b.release(i)
	return f.bytes
}

// begin starts a frame and returns its index.
func (b *Buffer) begin(id wire.FrameID, from netip.AddrPort) int {
	if b.frames == nil {
		b.frames = make([]*frame, 0, MaxFrames)
	}
	if len(b.frames) == MaxFrames {
		b.release(0)
	}
	i := len(b.frames)
	if b.frames = b.frames[:i+1]; b.frames[i] == nil {
		b.frames[i] = new(frame)
	}
	f, space := b.frames[i], int(id.Space)
	f.id, f.from = id, from
	f.bytes = slices.Grow(f.bytes[:0], space)[:space]
	f.arrived = slices.Grow(f.arrived[:0], space/block)[:space/block]
	clear(f.arrived)
	return i
}

// release makes a frame the next spare one.
func (b *Buffer) release(i int) {
	f, last := b.frames[i], len(b.frames)-1
	copy(b.frames[i:], b.frames[i+1:])
	b.frames[last] = f
	b.frames = b.frames[:last]
}

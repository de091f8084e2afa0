// Package slicing cuts a batch of frames into slices: datagrams that are full and equal whatever the
// lengths of the frames, so that the kernel can take many of them as one buffer.
package slicing

import (
	"slices"

	"github.com/aeron/aeron/internal/wire"
)

// bufferCost is how many bytes can be sliced and put together again in the time that one buffer takes to
// pass through the kernel.
const bufferCost = 24 << 10

// Pays reports whether datagrams of whole frames would cost less as slices. Datagrams that are equal
// already never do.
func Pays(datagrams [][]byte) bool {
	total, buffers, run := 0, 0, 0 // run is the length of datagram that the current buffer takes
	for _, d := range datagrams {
		total += len(d)
		switch {
		case len(d) > run:
			buffers, run = buffers+1, len(d)
		case len(d) < run:
			run = 0 // a shorter datagram ends its buffer
		}
	}
	saved := buffers - (1 + total/wire.MaxDatagram)
	return saved*bufferCost > total
}

// Batch is the space in which slices are built. They lie end to end, because the kernel reads one stretch
// of memory faster than a header and a body for each datagram. The zero value is ready for use.
type Batch struct {
	space  []byte
	slices [][]byte
	whole  []int // for each slice, the bytes of the frames that end in it or before it
}

// Cut returns frames as slices of the given length, a multiple of 32; the last may be shorter. They are
// valid until the next call. h gives the place of the first frame.
func (b *Batch) Cut(h wire.SliceHeader, frames []byte, length int) [][]byte {
	body := length - wire.SliceHeaderLength
	space := slices.Grow(b.space[:0], (len(frames)/body+1)*length)
	b.space, b.slices, b.whole = space, b.slices[:0], b.whole[:0]
	first := h.TermOffset
	whole := 0 // where the frame starts that the next slice begins in
	for at := 0; at < len(frames); {
		end := min(at+body, len(frames))
		h.TermOffset, h.Before, h.FrameSpace = first+int32(at), uint16(at-whole), 0
		if whole < at {
			_, _, span := wire.NextFrame(frames[whole:])
			h.FrameSpace = uint16(span)
		}
		start := len(space)
		space = h.Append(space, frames[at:end])
		whole += wire.WholeFrames(frames[whole:end])
		b.slices, b.whole, at = append(b.slices, space[start:]), append(b.whole, whole), end
	}
	return b.slices
}

// Whole returns the bytes of the frames that the first n slices of the last Cut carry in full.
func (b *Batch) Whole(n int) int {
	if n == 0 {
		return 0
	}
	return b.whole[n-1]
}

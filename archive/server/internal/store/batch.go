package store

import "github.com/aeron/aeron/archive/server/internal/vfs"

// A batch is frames that wait to be written, as whole blocks of one segment.
type batch struct {
	buf  []byte
	base int64 // the position of buf[0], which begins a block
	used int   // bytes of buf
	end  int64 // the position after the last frame. The body of padding may lie beyond what is used.
}

// blocks returns what is to be written, filled up with zeros.
func (b *batch) blocks() []byte {
	length := (b.used + vfs.BlockSize - 1) &^ (vfs.BlockSize - 1)
	clear(b.buf[b.used:length])
	return b.buf[:length]
}

// tail copies to dst what the batch has of the block that it ends in. The next batch writes that again.
func (b *batch) tail(dst *[vfs.BlockSize]byte) {
	start := min(int(b.end-b.base)&^(vfs.BlockSize-1), b.used)
	clear(dst[copy(dst[:], b.buf[start:b.used]) : b.end%vfs.BlockSize])
}

// add copies and seals the frames of data that fit, or one frame of padding, and returns their length in frames.
// ok is false if it stopped at a header that p does not hold.
func (b *batch) add(frames []byte, p place, sum Checksum) (n int, ok bool) {
	room := b.buf[b.used:]
	if len(frames) >= headerLength && isPadding(frames) {
		space := frameSpace(frames)
		if !p.holds(frames) || len(room) == 0 {
			return 0, p.holds(frames)
		}
		sum.seal(room[:copy(room, frames[:headerLength])])
		if b.used += headerLength; space <= len(room) {
			clear(room[headerLength:space])
			b.used += space - headerLength
		}
		b.end += int64(space)
		return min(space, len(frames)), true
	}
	// The frames are checked in the copy, which no other process can change.
	// A small buffer's worth at a time stays in the processor's cache.
	room = room[:copy(room, frames[:min(len(frames), smallLength)])]
	cut := len(room) < len(frames)
	for ok = true; n < len(room); {
		frame := room[n:]
		if ok = len(frame) >= headerLength && p.holds(frame); !ok || isPadding(frame) {
			break
		}
		space := frameSpace(frame)
		if space > len(frame) {
			ok = cut
			break
		}
		if sum == FrameCRC32C { // ahead of the checksums, for the reason that cursor.checkGroup gives
			le.PutUint32(frame[offSession:], 0)
		}
		n, p.offset = n+space, p.offset+space
	}
	for sealed := room[:n]; sum != NoChecksum && len(sealed) > 0; {
		frame := sealed[:frameSpace(sealed)]
		le.PutUint32(frame[offSession:], sum.ofData(frame))
		sealed = sealed[len(frame):]
	}
	b.used += n
	b.end += int64(n)
	return n, ok
}

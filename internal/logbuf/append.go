package logbuf

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

// maxBatch bounds the space that one reservation of a batch takes, because its
// frames become visible together.
const maxBatch = 8 << 10

// begin marks length bytes at f as being written, and stamps the header. The
// negative length goes in before any payload, so that the driver can pad over
// the frame if this process dies.
func (w *Writer) begin(f *header, position int64, length int) {
	f.head.Store(wholeHead.with(-length))
	w.log.stamp(f, position)
}

// commit publishes a frame. Its store pairs with the reader's load of the head.
func (w *Writer) commit(f *header, h head, length int) {
	raceRelease(&w.log)
	f.head.Store(h.with(length))
}

// put copies src to dst. Short messages go by words, which spares a call and,
// unlike wider moves, can be fed from the stores that have just built src.
func put(dst unsafe.Pointer, src []byte) {
	from, last := unsafe.Pointer(unsafe.SliceData(src)), len(src)-8
	if uint(last) > 56 {
		copy(unsafe.Slice((*byte)(dst), len(src)), src)
		return
	}
	for i := 0; i < last; i += 8 {
		*(*[8]byte)(unsafe.Add(dst, i)) = *(*[8]byte)(unsafe.Add(from, i))
	}
	*(*[8]byte)(unsafe.Add(dst, last)) = *(*[8]byte)(unsafe.Add(from, last))
}

// Offer publishes one message and returns the position after it.
func (w *Writer) Offer(msg []byte) (position int64, err error) {
	if len(msg) > w.maxPayload {
		return w.OfferV(0, msg)
	}
	length := HeaderLength + len(msg)
	space, start := int64(align(length)), w.position.Load()
	var f *header
	if w.fits(start, start+space) && w.take(start+space) {
		f = w.here(start)
	} else if f, start, err = w.reserve(space); err != nil {
		return 0, err
	}
	w.begin(f, start, length)
	put(f.payload(), msg)
	w.commit(f, wholeHead, length)
	w.wake()
	runtime.KeepAlive(w)
	return start + space, nil
}

// claim is the reservation of every call but Offer, which has it inline.
func (w *Writer) claim(space int64) (*header, int64, error) {
	if start := w.position.Load(); w.fits(start, start+space) && w.take(start+space) {
		return w.here(start), start, nil
	}
	return w.reserve(space)
}

// OfferV publishes the parts as one message, in as many fragments as it takes,
// each carrying the reserved value.
func (w *Writer) OfferV(reserved int64, parts ...[]byte) (int64, error) {
	left := 0
	for _, part := range parts {
		left += len(part)
	}
	space := align(HeaderLength + left)
	if left > w.maxPayload {
		if left > w.log.MaxMessage() {
			return 0, w.tooLong(left)
		}
		space = w.spaceFor(left)
	}
	f, position, err := w.claim(int64(space))
	if err != nil {
		return 0, err
	}
	var part []byte
	for h := dataHead | FlagBegin<<40; ; h = dataHead {
		n := min(left, w.maxPayload)
		w.begin(f, position, HeaderLength+n)
		f.reserved = reserved
		for filled := 0; filled < n; {
			if len(part) == 0 {
				part, parts = parts[0], parts[1:]
			}
			piece := part[:min(len(part), n-filled)]
			put(unsafe.Add(f.payload(), filled), piece)
			part, filled = part[len(piece):], filled+len(piece)
		}
		position += int64(align(HeaderLength + n))
		if left -= n; left == 0 {
			w.commit(f, h|FlagEnd<<40, HeaderLength+n)
			w.wake()
			runtime.KeepAlive(w)
			return position, nil
		}
		w.commit(f, h, HeaderLength+n)
		f = f.after(w.log.mtu)
	}
}

// spaceFor returns the space that the fragments of an n-byte message take.
func (w *Writer) spaceFor(n int) int {
	fragments := (n + w.maxPayload - 1) / w.maxPayload
	return align(n + fragments*HeaderLength)
}

func (w *Writer) tooLong(n int) error {
	if err := w.Err(); err != nil {
		return err
	}
	if n > MaxMessageLength {
		return fmt.Errorf("%w: %d bytes, and no term-length allows more than %d", ErrMessageTooLong, n, MaxMessageLength)
	}
	kib := 1 << bits.Len(uint(n*8-1)) >> 10
	needed := fmt.Sprintf("%dk", kib)
	if kib >= 1024 {
		needed = fmt.Sprintf("%dm", kib>>10)
	}
	return fmt.Errorf("%w: %d bytes, and this stream takes at most %d; add term-length=%s to the channel",
		ErrMessageTooLong, n, w.log.MaxMessage(), needed)
}

// OfferBatch publishes the first n messages, and returns the position after
// them. It returns an error only if it has published none.
func (w *Writer) OfferBatch(msgs [][]byte) (n int, position int64, err error) {
	if len(msgs) == 0 {
		return 0, w.Position(), w.Err()
	}
	for n < len(msgs) {
		count, end, err := w.offerRun(msgs[n:])
		if err != nil {
			if n == 0 {
				return 0, 0, err
			}
			break
		}
		n, position = n+count, end
	}
	return n, position, nil
}

// offerRun publishes as many of msgs as one reservation can hold.
func (w *Writer) offerRun(msgs [][]byte) (n int, position int64, err error) {
	l := &w.log
	bound := min(maxBatch, l.TermLength()-l.TermOffset(w.Position()))
	space := 0
	for _, msg := range msgs {
		next := space + align(HeaderLength+len(msg))
		if len(msg) > w.maxPayload || next > bound {
			break
		}
		n, space = n+1, next
	}
	if n < 2 {
		position, err = w.Offer(msgs[0])
		return 1, position, err
	}
	first, start, err := w.claim(int64(space))
	if err != nil {
		return 0, 0, err
	}
	// The first frame covers the whole run until the end, so the run appears at
	// once or, after a crash, is padded out at once.
	w.begin(first, start, space)
	put(first.payload(), msgs[0])
	offset := align(HeaderLength + len(msgs[0]))
	place, stream := first.place, first.stream
	for _, msg := range msgs[1:n] {
		f := first.after(offset)
		f.head = shm.Word64(wholeHead.with(HeaderLength + len(msg)))
		f.place, f.stream = place+uint64(offset), stream
		put(f.payload(), msg)
		offset += align(HeaderLength + len(msg))
	}
	w.commit(first, wholeHead, HeaderLength+len(msgs[0]))
	w.wake()
	runtime.KeepAlive(w)
	return n, start + int64(space), nil
}

// AppendPadding publishes a padding frame with room for n bytes.
func (w *Writer) AppendPadding(n int) (int64, error) {
	if longest := w.spaceFor(w.log.MaxMessage()); n < 0 || n > longest {
		return 0, fmt.Errorf("%w: padding of %d bytes is not from 0 to %d", ErrMessageTooLong, n, longest)
	}
	space := int64(align(HeaderLength + n))
	_, start, err := w.claim(space)
	if err != nil {
		return 0, err
	}
	w.log.pad(start, HeaderLength+n, 0)
	w.wake()
	return start + space, nil
}

// OfferBlock publishes frames that are already formatted for the exclusive
// writer's next position. They appear at once.
func (w *Writer) OfferBlock(block []byte) (int64, error) {
	if err := w.Err(); err != nil {
		return 0, err
	}
	if err := w.checkBlock(block); err != nil {
		return 0, fmt.Errorf("aeron: bad block: %w", err)
	}
	f, start, err := w.claim(int64(len(block)))
	if err != nil {
		return 0, err
	}
	f.head.Store(wholeHead.with(-len(block)))
	copy(f.bytes(8, len(block)-8), block[8:])
	first := head(shm.Buffer(block).Int64(0))
	w.commit(f, first, first.length())
	w.wake()
	runtime.KeepAlive(w)
	return start + int64(len(block)), nil
}

func (w *Writer) checkBlock(block shm.Buffer) error {
	l, position := &w.log, w.position.Load()
	if len(block) == 0 || len(block)%FrameAlignment != 0 {
		return fmt.Errorf("its length %d is not a positive multiple of %d", len(block), FrameAlignment)
	}
	if room := l.TermLength() - l.TermOffset(position); len(block) > room {
		return fmt.Errorf("its %d bytes do not fit the %d left in the term", len(block), room)
	}
	if head(block.Int64(0)).kind() != TypeData {
		return errors.New("its first frame is not data")
	}
	for at := 0; at < len(block); {
		var want header
		l.stamp(&want, position+int64(at))
		if uint64(block.Int64(at+8)) != want.place || uint64(block.Int64(at+16)) != want.stream {
			return fmt.Errorf("the frame at %d must have term offset %d, session id %d, stream id %d and term id %d",
				at, want.termOffset(), want.sessionID(), want.streamID(), want.termID())
		}
		h := head(block.Int64(at))
		if h.length() < HeaderLength || h.length() > len(block)-at || h.kind() != TypePadding && h.length() > l.mtu {
			return fmt.Errorf("the frame at %d has length %d, which the block or the mtu of %d does not allow", at, h.length(), l.mtu)
		}
		at += align(h.length())
	}
	return nil
}

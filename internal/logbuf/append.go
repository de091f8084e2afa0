package logbuf

import (
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

// maxBatch bounds the space that one reservation of a batch takes, because its
// frames become visible together.
const maxBatch = 8 << 10

// commit publishes a frame. Its store pairs with the reader's load of the head.
func (w *Writer) commit(f *header, h head, length int) {
	raceRelease(&w.log)
	f.head.Store(h.with(length))
}

// commitWhole is commit for Offer. A self-cleaning writer leaves the header until now: a waiting
// reader takes that cache line back after each store, and the driver needs no mark to repair such a log.
func (w *Writer) commitWhole(f *header, length int) {
	if w.selfCleaning {
		w.stampLatest(f, align(length))
	}
	w.commit(f, wholeHead, length)
}

// Offer publishes one message and returns the position after it.
func (w *Writer) Offer(msg []byte) (int64, error) {
	// Every call here is in a return statement, so a short message spills no register.
	if len(msg) > w.maxPayload {
		return w.offerSlowly(msg, nowhere)
	}
	f, end, taken := w.reserveQuickly(align(HeaderLength+len(msg)), w.selfCleaning)
	if f == nil {
		return w.offerSlowly(msg, taken)
	}
	if len(msg) > longestShort {
		return w.fill(f, msg, end)
	}
	put(f.payload(), msg)
	w.commitWhole(f, HeaderLength+len(msg))
	if w.watched() {
		return w.wake(end)
	}
	return end, nil
}

func (w *Writer) offerSlowly(msg []byte, taken place) (int64, error) {
	if len(msg) > w.maxPayload {
		return w.offerFragments(0, [][]byte{msg}, len(msg))
	}
	f, end, err := w.reserveSlowly(align(HeaderLength+len(msg)), taken)
	if err != nil {
		return 0, err
	}
	return w.fill(f, msg, end)
}

// fill finishes the frame that was reserved for msg.
func (w *Writer) fill(f *header, msg []byte, end int64) (int64, error) {
	copy(f.bytes(HeaderLength, len(msg)), msg)
	w.commitWhole(f, HeaderLength+len(msg))
	if w.watched() {
		return w.wake(end)
	}
	return end, nil
}

// OfferV publishes the parts as one message, in as many fragments as it takes,
// each carrying the reserved value.
func (w *Writer) OfferV(reserved int64, parts ...[]byte) (int64, error) {
	left := 0
	for _, part := range parts {
		left += len(part)
	}
	if left > w.maxPayload {
		return w.offerFragments(reserved, parts, left)
	}
	f, end, err := w.reserve(align(HeaderLength + left))
	if err != nil {
		return 0, err
	}
	f.reserved = reserved
	at := HeaderLength
	for _, part := range parts {
		put(unsafe.Add(unsafe.Pointer(f), at), part)
		at += len(part)
	}
	w.commit(f, wholeHead, at)
	if w.watched() {
		return w.wake(end)
	}
	return end, nil
}

func (w *Writer) offerFragments(reserved int64, parts [][]byte, left int) (int64, error) {
	if left > w.log.MaxMessage() {
		return 0, w.tooLong(left)
	}
	space := w.spaceFor(left)
	f, end, err := w.reserve(space)
	if err != nil {
		return 0, err
	}
	var part []byte
	for h := dataHead | FlagBegin<<40; ; h = dataHead {
		n := min(left, w.maxPayload)
		f.reserved = reserved
		for filled := 0; filled < n; {
			if len(part) == 0 {
				part, parts = parts[0], parts[1:]
			}
			piece := part[:min(len(part), n-filled)]
			put(unsafe.Add(f.payload(), filled), piece)
			part, filled = part[len(piece):], filled+len(piece)
		}
		if left -= n; left == 0 {
			w.commit(f, h|FlagEnd<<40, HeaderLength+n)
			return w.published(end)
		}
		// The next is marked first, so that the rest is never a hole of unknown length.
		next := f.after(w.log.mtu)
		space -= w.log.mtu
		next.begin(w.mark, space)
		next.place, next.stream = f.place+uint64(w.log.mtu), f.stream
		w.commit(f, h, HeaderLength+n)
		f = next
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
	first, end, err := w.reserve(space)
	if err != nil {
		return 0, 0, err
	}
	// The first frame covers the whole run until the end, so the run appears at
	// once or, after a crash, is padded out at once.
	offset := align(HeaderLength + len(msgs[0]))
	if offset > HeaderLength {
		first.after(offset - FrameAlignment).blank()
	}
	put(first.payload(), msgs[0])
	placeBits, streamBits := first.place, first.stream
	for _, msg := range msgs[1:n] {
		f := first.after(offset)
		next := offset + align(HeaderLength+len(msg))
		first.after(next - FrameAlignment).blank()
		f.head = shm.Word64(wholeHead.with(HeaderLength + len(msg)))
		f.place, f.stream, f.reserved = placeBits+uint64(offset), streamBits, 0
		put(f.payload(), msg)
		offset = next
	}
	w.commit(first, wholeHead, HeaderLength+len(msgs[0]))
	position, err = w.published(end)
	return n, position, err
}

// AppendPadding publishes a padding frame with room for n bytes.
func (w *Writer) AppendPadding(n int) (int64, error) {
	if longest := w.spaceFor(w.log.MaxMessage()); n < 0 || n > longest {
		return 0, fmt.Errorf("%w: padding of %d bytes is not from 0 to %d", ErrMessageTooLong, n, longest)
	}
	space := align(HeaderLength + n)
	f, end, err := w.reserve(space)
	if err != nil {
		return 0, err
	}
	w.clearPadding(end-int64(space), end)
	w.commit(f, paddingHead, HeaderLength+n)
	return w.published(end)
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
	f, end, err := w.reserve(len(block))
	if err != nil {
		return 0, err
	}
	copy(f.bytes(8, len(block)-8), block[8:])
	first := head(shm.Buffer(block).Int64(0))
	w.commit(f, first, first.length())
	return w.published(end)
}

func (w *Writer) checkBlock(block shm.Buffer) error {
	l, position := &w.log, w.Position()
	if len(block) == 0 || len(block)%FrameAlignment != 0 {
		return fmt.Errorf("its length %d is not a positive multiple of %d", len(block), FrameAlignment)
	}
	if room := l.TermLength() - l.TermOffset(position); len(block) > room {
		return fmt.Errorf("its %d bytes do not fit the %d left in the term", len(block), room)
	}
	if head(block.Int64(0)).kind() != TypeData {
		return errors.New("its first frame is not data")
	}
	var want header
	l.stamp(&want, l.place(position))
	for at, first := 0, want.place; at < len(block); want.place = first + uint64(at) { // the term offset is its low half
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

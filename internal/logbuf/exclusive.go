package logbuf

import (
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

// cursor is an exclusive writer's place in its term. It is counted as a header's
// second word is, session id and term offset, and each other form is one addition away.
type cursor struct {
	at         int64
	room       int64 // a reservation that ends by here needs no housekeeping
	toPosition int64
	toTail     int64
	stream     uint64 // a header's third word
	term       unsafe.Pointer
	tail       *shm.Word64
}

// moveTo puts the cursor at a place, with no room.
func (w *Writer) moveTo(to place) {
	l := &w.log
	var h header
	l.stamp(&h, to)
	at, start := int64(h.place), l.Position(to.termID(), 0)
	w.cursor = cursor{
		at: at, room: at, toPosition: l.position(to) - at, toTail: int64(to) - at, stream: h.stream,
		term: unsafe.Pointer(l.at(start)), tail: l.meta.Word64(tailOffset(start >> l.shift)),
	}
}

// take claims the space from the cursor to end, and reports whether it may be used.
//
// The tail is stored before any frame is committed, so that a crash cannot end the
// stream short of data that was delivered; and before the look for a Stop, so that
// the driver ends the stream after this message or the call fails.
//
// Readers stop at a zero length. A self-cleaning writer keeps an earlier lap from them by
// zeroing just the header after each reservation, so it writes each cache line only once.
func (w *Writer) take(end int64) bool {
	if w.selfCleaning {
		blankAround(unsafe.Add(w.cursor.term, uint32(end)))
	}
	w.cursor.tail.Store(end + w.cursor.toTail)
	return w.stopped.Load() == nil
}

// advance moves the cursor past the space that was taken, and returns its frame and the position after it.
func (w *Writer) advance(at int64, space int) (*header, int64) {
	w.cursor.at = at + int64(space)
	return (*header)(unsafe.Add(w.cursor.term, uint32(at))), w.cursor.at + w.cursor.toPosition
}

// stampLatest fills in the header of the frame that ends at the cursor.
func (w *Writer) stampLatest(f *header, space int) {
	f.place, f.stream = uint64(w.cursor.at-int64(space)), w.cursor.stream
}

// clearPadding zeroes the body of padding that is about to be committed, since a block poll delivers it.
func (w *Writer) clearPadding(start, end int64) {
	if w.selfCleaning {
		w.log.Zero(start+HeaderLength, end)
	}
}

// reserveExclusive does the housekeeping that a reservation at the cursor needs.
func (w *Writer) reserveExclusive(space int) (*header, int64, error) {
	l, c := &w.log, &w.cursor
	for {
		position, left := c.at+c.toPosition, l.TermLength()-int(uint32(c.at))
		if c.tail.Load() != c.at+c.toTail {
			c.tail.Store(c.at + c.toTail) // undo a take that met a Stop
		}
		if err := w.checkLimit(position, space); err != nil {
			c.room = c.at
			return nil, 0, err
		}
		taken := min(space, left)
		if end := position + int64(taken); w.selfCleaning && taken > 0 {
			l.at(end - FrameAlignment).blank()
			l.at(end).blank() // which may be in the next term
		}
		if c.tail.Store(c.at + c.toTail + int64(taken)); w.Err() != nil {
			continue
		}
		if taken == space {
			c.room = c.at + int64(min(left-FrameAlignment, space+stride))
			f, end := w.advance(c.at, space)
			f.begin(wholeHead, space)
			w.stampLatest(f, space)
			return f, end, nil
		}
		w.clearPadding(position, position+int64(left))
		full := place(c.at + c.toTail)
		c.at += int64(left)
		if err := w.finishTerm(full); err != nil {
			return nil, 0, err
		}
		w.moveTo(l.place(position + int64(left)))
	}
}

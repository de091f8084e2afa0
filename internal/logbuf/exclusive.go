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
	dirty      bool  // the room holds an earlier lap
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
func (w *Writer) take(end int64) bool {
	if w.cursor.dirty {
		blankAround(unsafe.Add(w.cursor.term, uint32(end)))
	}
	w.cursor.tail.Store(end + w.cursor.toTail)
	return w.stopped.Load() == nil
}

// open begins a frame in the space that was taken, and returns the position after it.
func (w *Writer) open(at int64, space int) (*header, int64) {
	f, end := (*header)(unsafe.Add(w.cursor.term, uint32(at))), at+int64(space)
	w.cursor.at = end
	f.begin(wholeHead, space)
	f.place, f.stream = uint64(at), w.cursor.stream
	return f, end + w.cursor.toPosition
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
		ahead, dirty := w.blanker.prepare(l, position, position+int64(taken))
		if c.tail.Store(c.at + c.toTail + int64(taken)); w.Err() != nil {
			continue
		}
		if taken == space {
			c.room, c.dirty = c.at+int64(min(left-FrameAlignment, space+ahead)), dirty
			f, end := w.open(c.at, space)
			return f, end, nil
		}
		w.blanker.clearPadding(l, position, position+int64(left))
		full := place(c.at + c.toTail)
		c.at += int64(left)
		if err := w.finishTerm(full); err != nil {
			return nil, 0, err
		}
		w.moveTo(l.place(position + int64(left)))
	}
}

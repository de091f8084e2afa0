package logbuf

import "unsafe"

// reserve claims space bytes within one term, and returns them and the position
// after them. It has marked them as being written, and stamped a header. Their
// last FrameAlignment bytes are zero; those between may hold an earlier lap.
func (w *Writer) reserve(space int) (*header, int64, error) {
	f, end, taken := w.reserveQuickly(space, false)
	if f == nil {
		return w.reserveSlowly(space, taken)
	}
	return f, end, nil
}

// reserveQuickly is reserve when nothing is in the way. If it returns no frame,
// reserveSlowly must follow. With headerLast, the caller stamps the header itself.
//
// A call costs a short message a fifth of its time, and the compiler inlines only
// small functions. But it inlines a function literal of ten times that size where
// it is called once, and so this is one. A test holds the compiler to it.
func (w *Writer) reserveQuickly(space int, headerLast bool) (f *header, end int64, taken place) {
	func() {
		taken = nowhere
		if at := w.cursor.at; at+int64(space) <= w.cursor.room {
			if at+w.cursor.toPosition >= w.limit.Load() {
				return
			}
			if w.take(at + int64(space)) {
				if f, end = w.advance(at, space); !headerLast {
					f.begin(wholeHead, space)
					w.stampLatest(f, space)
				}
			}
			return
		}
		h := horizon(w.shared.horizon.Load())
		tail, start := w.shared.tail(h), w.termStart(h)
		at := place(tail.Load())
		if !h.covers(at, space) {
			return
		}
		if start+h.offset() > w.limit.Load() {
			return // the limit has been lowered
		}
		// The flag is loaded after the tail, and the swap succeeds only from that tail.
		// So once the driver has set it, no later place is reserved without a slot.
		announce := w.shared.announcing()
		if announce {
			if !w.shared.slot.CompareAndSwap(0, int32(w.tag)) {
				taken = collision
				return
			}
		}
		f, end, taken = (*header)(unsafe.Add(w.shared.terms[h.partition()], at.offset())), start+int64(at.offset()+space), at
		if tail.CompareAndSwap(int64(at), int64(at)+int64(space)) {
			w.openShared(f, at, space)
		} else {
			f, taken = nil, collision
		}
		if announce {
			w.shared.slot.Store(0)
		}
		if w.stopped.Load() != nil {
			f = nil
		}
	}()
	return
}

// reserveSlowly is reserve with its housekeeping. taken comes from reserveQuickly: it is
// nowhere, collision, or the place of a reservation that has met a Stop.
func (w *Writer) reserveSlowly(space int, taken place) (*header, int64, error) {
	if w.exclusive {
		return w.reserveExclusive(space)
	}
	return w.reserveShared(space, taken)
}

// finishTerm pads from a place that this writer has reserved to the end of the
// term, and helps the log on to the next.
func (w *Writer) finishTerm(at place) error {
	l := &w.log
	start, termEnd := l.tailPosition(int64(at)), l.Position(at.termID(), int32(l.TermLength()))
	if start < termEnd {
		l.pad(start, int(termEnd-start), 0)
		w.wakeReaders()
	}
	if termEnd >= l.MaxPosition() {
		return ErrMaxPositionExceeded
	}
	l.rotate(termEnd - 1)
	return nil
}

// checkLimit raises the limit if it can, and returns the reason if a message still may not
// start at position.
func (w *Writer) checkLimit(position int64, space int) error {
	l, end := &w.log, position+int64(space)
	if err := w.Err(); err != nil {
		return err
	}
	if position >= l.MaxPosition() {
		return ErrMaxPositionExceeded
	}
	if w.flow != nil && (!w.exclusive || position >= w.limit.Load()-int64(l.window)/2) {
		// Small gains are left alone: each look at a subscriber's position takes
		// that cache line from it, and so slows the very party being waited for.
		w.flow.advance(end, min(int64(l.window)/8, stride))
	}
	switch {
	case position < w.limit.Load():
		return nil
	case end >= l.MaxPosition():
		return ErrMaxPositionExceeded
	case l.Connected():
		return ErrBackPressured
	}
	return ErrNotConnected
}

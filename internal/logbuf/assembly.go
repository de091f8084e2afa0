package logbuf

import "unsafe"

// assembly joins the fragments of one image's current message. It lives in the
// image's reader, so it needs no lookup and goes when the image does.
type assembly struct {
	data  []byte
	first header
	whole Frame
	start int64 // position of the first fragment
	last  int64 // position of the latest fragment
	kept  int   // length of data before that one
	next  int64 // where the next must start, or 0 between messages
}

// Assemble adds a fragment that is not a whole message, and returns the message
// and its header if that was its last. Both are valid until the next call. A
// fragment that does not continue a message is dropped, with what came before.
// The same fragment may be added again, as it is after an abort.
func (f *Frame) Assemble(fragment []byte) ([]byte, *Frame) {
	a, h := &f.reader.assembly, f.header()
	flags, position := h.load().flags(), f.end-int64(align(HeaderLength+len(fragment)))
	switch {
	case flags&FlagBegin != 0:
		a.data, a.start = a.data[:0], position
		a.first = header{place: h.place, stream: h.stream, reserved: h.reserved}
	case position == a.last && position != 0:
		a.data = a.data[:a.kept]
	case position != a.next || position == 0 || len(a.data)+len(fragment) > f.reader.log.MaxMessage():
		a.next = 0
		return nil, nil
	}
	a.last, a.kept, a.next = position, len(a.data), f.end
	a.data = append(a.data, fragment...)
	if flags&FlagEnd == 0 {
		return nil, nil
	}
	a.next = 0
	a.first.head.Store(wholeHead.with(HeaderLength + len(a.data)))
	a.whole = Frame{base: unsafe.Pointer(&a.first), end: f.end, reader: f.reader}
	return a.data[:len(a.data):len(a.data)], &a.whole
}

// Message is a copy of a whole message. Package aeron documents its fields.
type Message struct {
	Data          []byte
	SessionID     int32
	Position      int64
	ReservedValue int64
}

// Take copies the next whole message into m and reports whether there was one.
// Instead it may return the number of bytes that were lost at this point.
func (r *Reader) Take(m *Message) (ok bool, lost int64, err error) {
	if !r.enter() {
		return false, 0, nil
	}
	for r.pacer.bound(&r.log, r.Frame.end); !ok && lost == 0; r.publish() {
		position, f := r.Frame.end, r.at(int(r.index.Load()))
		h := f.load()
		length := h.length()
		if length <= 0 {
			break
		}
		if !r.sound(f, length, position) {
			err = r.damaged(f, position)
			break
		}
		raceAcquire(&r.log)
		r.Frame.end += int64(align(length))
		if n := length - HeaderLength; int64(h) == wholeHead.with(length) && n <= cap(m.Data) {
			m.Data, m.ReservedValue, ok = m.Data[:n], f.reserved, true
			put(unsafe.Pointer(unsafe.SliceData(m.Data)), f.bytes(HeaderLength, n))
		} else {
			ok, lost = r.takePiece(m, f, h, position)
		}
		// A subscriber that was cut off meanwhile may have copied another lap's bytes.
		if f.load() != h || f.termID() != r.termID {
			ok, lost, err, r.Frame.end = false, 0, r.damaged(f, position), position
			break
		}
	}
	m.SessionID, m.Position = r.log.sessionID, r.Frame.end
	if r.taken++; !r.Ready() {
		r.pacer.caughtUp(r.taken)
		r.taken = 0
	}
	r.busy.Store(0)
	return ok, lost, err
}

// takePiece is Take for padding, a fragment, or a message that m has no room for.
func (r *Reader) takePiece(m *Message, f *header, h head, position int64) (ok bool, lost int64) {
	data, reserved := f.bytes(HeaderLength, h.length()-HeaderLength), f.reserved
	switch {
	case h.kind() == TypePadding && reserved == lossMark:
		return false, r.Frame.end - r.assembly.abandon(position)
	case h.kind() == TypePadding:
		return false, 0
	case h.flags()&FlagUnfragmented != FlagUnfragmented:
		var whole *Frame
		r.Frame.index = int(r.index.Load())
		if data, whole = r.Frame.Assemble(data); whole == nil {
			return false, 0
		}
		reserved = whole.ReservedValue()
	}
	m.Data, m.ReservedValue = append(m.Data[:0], data...), reserved
	return true, 0
}

// abandon drops a message that is interrupted at position, and returns where it began.
func (a *assembly) abandon(position int64) int64 {
	if a.next != position || position == 0 {
		return position
	}
	a.next = 0
	return a.start
}

// Delivered returns the position after the last whole message that a stopped
// reader, no longer busy, has delivered.
func (r *Reader) Delivered() int64 { return r.assembly.abandon(r.Position()) }

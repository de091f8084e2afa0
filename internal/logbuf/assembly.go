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

package logbuf

import "unsafe"

// maxAssemblers bounds how many assemblers keep separate copies of one image's fragments.
const maxAssemblers = 64

// Assembler identifies one user of [Frame.AssembleFor]. Its zero value is ready.
type Assembler struct {
	detached partial // for frames that come from no log
}

// assembly holds the message that an image is in the middle of. It lives in the image's
// reader, so it needs no lookup by session and is freed with the image. There is more than
// one copy only if a program gives the same fragments to several assemblers.
type assembly struct{ copies []*partial }

// partial is the fragments of one message so far.
type partial struct {
	owner      *Assembler // the last to add a fragment
	data       []byte
	first      header
	whole      Frame
	start, end int64 // the positions that the fragments span
	kept       int   // length of data before the latest fragment
	open       bool  // more fragments are due
}

// Assemble is AssembleFor with no assembler, for a frame that a reader has delivered.
func (f *Frame) Assemble(fragment []byte) ([]byte, *Frame) { return f.AssembleFor(nil, fragment) }

// AssembleFor adds a fragment that is not a whole message, and returns the message
// and its header if that was its last. Both are valid until the next call. A
// fragment that does not continue a message is dropped, with what came before.
// The same fragment may be added again, as it is after an abort.
//
// Only the frame says where the fragment belongs, so the caller may have changed its bytes and its length.
func (f *Frame) AssembleFor(owner *Assembler, fragment []byte) ([]byte, *Frame) {
	h := f.header()
	flags, position := h.load().flags(), f.end-int64(align(h.load().length()))
	var p *partial
	if f.reader.counter != nil {
		p = f.reader.assembly.copyFor(owner, position, f.end, flags&FlagBegin != 0)
	} else { // NewFrame made it, and its position may mean nothing
		p = &owner.detached
		position, p.end = -1, -1
	}
	switch {
	case flags&FlagBegin != 0:
		p.data, p.start = p.data[:0], position
		p.first = header{place: h.place, stream: h.stream, reserved: h.reserved}
	case f.end == p.end:
		p.data = p.data[:p.kept]
	case !p.open || position != p.end || position >= 0 && position >= f.reader.log.TermEnd(p.start): // no message spans two terms
		p.open = false
		return nil, nil
	}
	p.owner, p.end, p.kept, p.open = owner, f.end, len(p.data), flags&FlagEnd == 0
	if p.data = append(p.data, fragment...); p.open {
		return nil, nil
	}
	p.first.head.Store(wholeHead.with(HeaderLength + len(p.data)))
	p.whole = Frame{base: unsafe.Pointer(&p.first), end: f.end, reader: f.reader}
	return p.data[:len(p.data):len(p.data)], &p.whole
}

// copyFor returns the copy to which owner adds the fragment that lies from position to end.
// An assembler that has none takes over another's, because a program may make a new
// assembler for each poll, or change between Poll and Receive, in the middle of a message.
func (a *assembly) copyFor(owner *Assembler, position, end int64, begins bool) *partial {
	var waiting, served *partial
	for _, p := range a.copies {
		expects := begins || p.open && p.end == position
		switch {
		case p.owner == owner && (expects || p.end == end):
			return p
		case p.end == end:
			served = p
		case expects:
			waiting = p
		}
	}
	switch {
	case waiting != nil:
		return waiting
	case served != nil && !begins:
		return served
	case len(a.copies) == 0, begins && len(a.copies) < maxAssemblers:
		a.copies = append(a.copies, new(partial))
	}
	return a.copies[len(a.copies)-1]
}

// abandon drops a message that is interrupted at position, and returns where it began.
func (a *assembly) abandon(position int64) int64 {
	start := position
	for _, p := range a.copies {
		if p.open && p.end == position {
			p.open, start = false, p.start
		}
	}
	return start
}

// Delivered returns the position after the last whole message that a stopped
// reader, no longer busy, has delivered.
func (r *Reader) Delivered() int64 { return r.assembly.abandon(r.Position()) }

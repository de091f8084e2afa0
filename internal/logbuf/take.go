package logbuf

import (
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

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
	if r.TakeQuickly(m) {
		return true, 0, nil
	}
	if !r.enter() {
		return false, 0, nil
	}
	for r.flood.limit(r.Frame.end); !ok && lost == 0; r.publish() {
		position, f := r.Frame.end, r.at(int(r.index.Load()))
		h := f.load()
		if h.length() <= 0 {
			break
		}
		if !r.sound(f, h.length(), position) {
			err = r.damaged(f, position)
			break
		}
		raceAcquire(&r.log)
		if length := r.fragmentedLength(f, h); length > 0 {
			r.takeFragments(m, f, length)
			ok = true
		} else {
			r.Frame.end += int64(align(h.length()))
			ok, lost = r.takePiece(m, f, h, position)
		}
		if r.lapped(f, h) {
			ok, lost, err, r.Frame.end = false, 0, r.damaged(f, position), position
			break
		}
		if r.flood.evict && h.kind() != TypePadding {
			evictCopies(f, int(r.Frame.end-position))
		}
	}
	m.SessionID, m.Position = r.log.sessionID, r.Frame.end
	r.flood.endPoll()
	r.busy.Store(0)
	return ok, lost, err
}

// TakeQuickly is Take for a message in one frame that m has room for, when nothing
// is in the way. It inlines as [Writer.reserveQuickly] does.
func (r *Reader) TakeQuickly(m *Message) (ok bool) {
	func() {
		if !r.enter() {
			return
		}
		position, index := r.Frame.end, r.index.Load()
		f := r.at(int(index))
		h := f.load()
		length := h.length()
		n, space := length-HeaderLength, align(length)
		if int64(h) != wholeHead.with(length) || uint(n) > uint(cap(m.Data)) || f.termID() != r.termID ||
			position+int64(space) >= r.termEnd || r.flood.due(position) {
			r.busy.Store(0)
			return
		}
		raceAcquire(&r.log)
		m.Data, m.ReservedValue = m.Data[:n], f.reserved
		put(unsafe.Pointer(unsafe.SliceData(m.Data)), f.bytes(HeaderLength, n))
		if r.lapped(f, h) {
			r.busy.Store(0)
			return
		}
		if r.flood.evict {
			evictCopies(f, length)
		}
		end := position + int64(space)
		m.SessionID, m.Position, r.Frame.end = r.log.sessionID, end, end
		r.index.Store(index + int64(space))
		r.position.Store(end)
		if r.owns(position) {
			if r.give(end) {
				r.log.writers.Wake(r.ringer)
			}
		}
		r.busy.Store(0)
		ok = true
	}()
	return
}

// lapped reports whether a frame that had head h has been written over. A subscriber
// that was cut off while it copied the frame may have another lap's bytes.
func (r *Reader) lapped(f *header, h head) bool {
	shm.OrderLoads() // of the copy
	return f.load() != h || f.termID() != r.termID
}

// fragmentedLength returns the length, headers included, of the fragmented message that starts at first, if all of it
// has arrived, or else 0. It expects every fragment but the last to be full, as publishers make them.
func (r *Reader) fragmentedLength(first *header, h head) int {
	mtu := r.log.mtu
	if int64(h) != (dataHead | FlagBegin<<40).with(mtu) {
		return 0
	}
	for offset := mtu; int64(offset) < r.termEnd-r.Frame.end; offset += mtu {
		f := first.after(offset)
		switch h := f.load(); {
		case !r.sound(f, h.length(), r.Frame.end+int64(offset)):
			return 0
		case int64(h) == (dataHead|FlagEnd<<40).with(h.length()) && h.length() <= mtu:
			return offset + h.length()
		case int64(h) != dataHead.with(mtu):
			return 0
		}
	}
	return 0
}

// takeFragments copies such a message straight into m, which spares it a copy in the assembler.
func (r *Reader) takeFragments(m *Message, first *header, length int) {
	raceAcquire(&r.log) // of the last fragment
	m.Data, m.ReservedValue = m.Data[:0], first.reserved
	for offset := 0; offset < length; offset += r.log.mtu {
		m.Data = append(m.Data, first.bytes(offset+HeaderLength, min(r.log.mtu, length-offset)-HeaderLength)...)
	}
	r.Frame.end += int64(align(length))
}

// takePiece is Take for one frame.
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

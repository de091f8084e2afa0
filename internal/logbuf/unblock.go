package logbuf

import "runtime"

// Hole is a reservation that has not been committed. Readers cannot pass it.
type Hole struct {
	Position int64
	head     head
	tail     int64 // the end of all that had been reserved in its term when it was found
}

// Marked reports whether the writer had begun the frame.
func (h Hole) Marked() bool { return h.head.length() < 0 }

// Owner returns the tag in a marked frame, or [NoTag].
func (h Hole) Owner() Tag { return h.head.owner() }

// Lead returns the furthest position that any consumer has reached. No hole lies below it.
func (c Consumers) Lead() int64 {
	_, fastest, _ := c.Span()
	return max(fastest, c.log.load64(offDelivered), 0) &^ (FrameAlignment - 1)
}

// FindHole follows the frames from position, or from the lead if that is further, and stops at the
// first hole or at end. The hole's Position is where it stopped, even if it has found none.
func (c Consumers) FindHole(position, end int64) (hole Hole, found bool) {
	l := c.log
	defer runtime.KeepAlive(l)
	end = min(end, l.ProducerPosition(), l.MaxPosition())
	for position = max(position, c.Lead()); position < end; {
		if l.Committed(position) {
			position += int64(align(l.at(position).load().length()))
			continue
		}
		tail := l.tailPosition(l.RawTail(int(position >> l.shift)))
		hole = Hole{position, l.at(position).load(), min(tail, l.TermEnd(position))}
		// If the consumers have passed it meanwhile, what was read may be of another lap.
		if lead := c.Lead(); lead > position {
			position = lead
		} else if !l.Committed(position) {
			return hole, hole.head.length() <= 0 // anything else is damage, which the readers report
		}
	}
	return Hole{Position: position}, false
}

// Pad covers a hole with padding, and reports whether it did; wake the [Log.Readers] if so. The
// caller has made sure, since finding the hole, that its writer will not continue. An unmarked
// hole reaches to the next frame. If none follows, it is padded only if toTail says that the
// same is true of everybody who might have reserved in between.
func (l *Log) Pad(h Hole, toTail bool) bool {
	defer runtime.KeepAlive(l)
	position, termEnd := h.Position, l.TermEnd(h.Position)
	if h.tail <= position {
		return false
	}
	end := position + int64(align(-h.head.length()))
	if !h.Marked() || end > h.tail {
		end = l.nextWritten(position, h.tail)
		if end == position || end == h.tail && h.tail < termEnd && !toTail {
			return false
		}
	}
	if l.at(position).load() != h.head {
		return false
	}
	l.pad(position, int(end-position), 0)
	if end == termEnd && termEnd < l.MaxPosition() {
		l.rotate(position)
	}
	return true
}

// FinishRotation moves the log on to the term that starts at position, if a writer filled the one
// before and stopped there. It reports whether it did.
func (l *Log) FinishRotation(position int64) bool {
	due := position > 0 && position < l.MaxPosition() && l.TermOffset(position) == 0 && int64(l.ActiveTermCount()) == position>>l.shift-1
	if due {
		l.rotate(position - 1)
	}
	return due
}

// nextWritten returns the first frame after position that anybody has begun,
// or tail. It returns position if a writer turns out to be at work in between.
func (l *Log) nextWritten(position, tail int64) int64 {
	if l.load32(offSelfCleaning) != 0 {
		return tail // its one writer has begun nothing further, and what lies there may be an earlier lap's
	}
	end := position + FrameAlignment
	for end < tail && l.at(end).load().length() == 0 {
		end += FrameAlignment
	}
	// What was found may be the payload of a frame begun after we passed it.
	for p := end - FrameAlignment; p > position; p -= FrameAlignment {
		if l.at(p).load().length() != 0 {
			return position
		}
	}
	return end
}

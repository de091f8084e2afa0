package logbuf

import "runtime"

// Blocked reports whether consumers that stand at position are waiting for a
// publisher to finish something.
func (l *Log) Blocked(position int64) bool {
	return l.ProducerPosition() > position || int64(l.ActiveTermCount()) < position>>l.shift
}

// Unblock pads over what a publisher reserved at position and never committed,
// and reports whether it repaired anything; wake the [Log.Readers] if so. Set
// abandoned once no publisher is left: a reservation with nothing at all
// written in it is then padded too.
func (l *Log) Unblock(position int64, abandoned bool) bool {
	defer runtime.KeepAlive(l)
	if position < 0 || position >= l.MaxPosition() || position%FrameAlignment != 0 {
		return false
	}
	if l.TermOffset(position) == 0 && int64(l.ActiveTermCount()) == position>>l.shift-1 {
		l.rotate(position - 1)
		return true
	}
	termEnd := l.TermEnd(position)
	tail := min(l.tailPosition(l.RawTail(int(position>>l.shift))), termEnd)
	if tail <= position {
		return false
	}
	length := l.at(position).load().length()
	if length > 0 {
		return false
	}
	end := position + int64(align(-length))
	if length == 0 || end > tail {
		end = l.nextWritten(position, tail)
		if end == position || end == tail && tail < termEnd && !abandoned {
			return false
		}
	}
	l.pad(position, int(end-position), 0)
	if end == termEnd && termEnd < l.MaxPosition() {
		l.rotate(position)
	}
	return true
}

// nextWritten returns the first frame after position that anybody has begun,
// or tail. It returns position if a writer turns out to be at work in between.
func (l *Log) nextWritten(position, tail int64) int64 {
	if l.load32(offSelfCleaning) != 0 {
		return tail // its one writer has begun nothing further, and what lies there may be an earlier lap's
	}
	first := l.at(position).load()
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
	if l.at(position).load() != first {
		return position
	}
	return end
}

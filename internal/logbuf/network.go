package logbuf

import (
	"encoding/binary"
	"runtime"
)

// Committed reports whether a whole frame starts at an aligned position.
func (l *Log) Committed(position int64) bool {
	f := l.at(position)
	ok := f.load().length() >= HeaderLength &&
		int(f.termOffset()) == l.TermOffset(position) && f.termID() == l.TermID(position)
	runtime.KeepAlive(l)
	return ok
}

// Datagrams cuts the committed frames from position on into datagrams of at
// most an MTU, which are views of the log. It fills no more than the capacity
// of into, sends no byte beyond limit, and stops at the end of the term. It
// also returns the position after them, which is further on than their lengths
// add up to when the last ends in the bare header of a padding frame.
func (l *Log) Datagrams(into [][]byte, position, limit int64) ([][]byte, int64) {
	term := l.Term(position)
	first := l.TermOffset(position)
	stop := first + int(min(limit-position, int64(len(term)-first)))
	base := l.at(position - int64(first))

	into = into[:0]
	at, fetched := first, false
	for len(into) < cap(into) {
		start, end := at, min(at+l.mtu, stop)
		var next head
		at, next = base.skipData(at, end)
		sent := at
		// Of padding only the header travels, so nothing can follow it.
		if length := next.length(); next.kind() == TypePadding && length >= HeaderLength && length <= len(term)-at {
			sent, at = at+HeaderLength, at+align(length)
		}
		if sent > start {
			into = append(into, term[start:sent])
		}
		if sent == start || sent != at {
			break
		}
		// Among frames of mixed lengths each header is found only from the one before, so the
		// walk would wait for one cache miss at a time. A backlog is fetched in one sweep instead.
		if n := len(into); !fetched && n > 2 && len(into[n-1]) != len(into[n-2]) {
			fetched = true
			ahead := min(l.ProducerPosition()-position-int64(at-first), int64(min(stop-at, (cap(into)-n)*(at-first)/n)))
			fetch(term[at:][:max(0, ahead)])
		}
	}
	runtime.KeepAlive(l)
	return into, position + int64(at-first)
}

// fetch brings b into the processor's cache. Publishers may still be writing it, so the result, which
// only keeps the compiler from dropping the loads, means nothing.
//
//go:norace
//go:noinline
func fetch(b []byte) (sum byte) {
	const cacheLine = 64
	for i := 0; i < len(b); i += cacheLine {
		sum += b[i]
	}
	return sum
}

// skipData passes the committed data frames that lie between two offsets of the
// term that starts at f. It returns the offset and head of what stopped it, or
// a zero head if not even a header fits there.
func (f *header) skipData(at, end int) (int, head) {
	for at+HeaderLength <= end {
		h := f.after(at).load() // pairs with the publisher's commit
		size := align(h.length())
		if h.length() < HeaderLength || h.kind() == TypePadding || at+size > end {
			return at, h
		}
		// In a run of like frames the next address does not wait for the last load.
		for at += size; at+size <= end && f.after(at).load() == h; {
			at += size
		}
	}
	return at, 0
}

// Insert commits received frames to an image, all at once. They must be whole,
// lie within one term, and be new.
func (l *Log) Insert(position int64, frames []byte) {
	copy(l.terms[l.Index(position)+8:], frames[8:])
	l.at(position).head.Store(int64(binary.LittleEndian.Uint64(frames))) // pairs with the reader's load
	runtime.KeepAlive(l)
}

// Barrier makes an image's readers stop at position until something is inserted
// there. It must come before the frames that lead up to position are committed.
// An image is never blanked: readers only follow frame lengths, so this one
// word is all that stands between them and an earlier lap's data.
func (l *Log) Barrier(position int64) {
	l.at(position).head.Store(0)
	runtime.KeepAlive(l)
}

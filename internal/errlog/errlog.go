// Package errlog is the driver's log of distinct errors in shared memory: a repeated error is one record with a count.
package errlog

import (
	"fmt"
	"strings"
	"sync"

	"github.com/aeron/aeron/internal/shm"
)

// Offsets in a record. The length counts the header, and 0 ends the log.
const (
	lengthOffset = 0
	countOffset  = 4
	lastOffset   = 8
	firstOffset  = 16
	headerLength = 24
	alignment    = 8
)

// maxText keeps one huge message from using up the log.
const maxText = 8 << 10

// Writer appends to a log. It is safe for any goroutine.
type Writer struct {
	mu      sync.Mutex
	section shm.Buffer
	next    int
	offsets map[string]int
}

// NewWriter returns the writer of a section that is still all zero.
func NewWriter(section shm.Buffer) *Writer {
	return &Writer{section: section, offsets: map[string]int{}}
}

// Record notes one observation of text at nowMs. It reports false if the text is new and the log has no room for it.
func (w *Writer) Record(nowMs int64, text string) bool {
	text = text[:min(len(text), maxText)]
	w.mu.Lock()
	defer w.mu.Unlock()
	at, seen := w.offsets[text]
	if seen {
		w.section.StoreInt64(at+lastOffset, nowMs)
		w.section.AddInt32(at+countOffset, 1)
		return true
	}
	at, length := w.next, headerLength+len(text)
	if length > len(w.section)-at {
		return false
	}
	copy(w.section[at+headerLength:], text)
	w.section.PutInt64(at+firstOffset, nowMs)
	w.section.PutInt64(at+lastOffset, nowMs)
	w.section.PutInt32(at+countOffset, 1)
	w.section.StoreInt32(at+lengthOffset, int32(length))
	w.offsets[strings.Clone(text)] = at
	w.next += shm.Align(length, alignment)
	return true
}

// Entry is one distinct error. Times are epoch milliseconds.
type Entry struct {
	Count           int32
	FirstMs, LastMs int64
	Text            string
}

// Read copies out the entries, oldest first. With an error it also returns those before the damage.
func Read(section shm.Buffer) ([]Entry, error) {
	var entries []Entry
	for at := 0; at+headerLength <= len(section); {
		length := int(section.LoadInt32(at + lengthOffset)) // pairs with the last store of a new record
		if length == 0 {
			break
		}
		if length < headerLength || length > len(section)-at {
			return entries, fmt.Errorf("the error log is corrupt: record of %d bytes at offset %d", length, at)
		}
		// Upstream publishes a record just before it counts the first observation.
		first := section.Int64(at + firstOffset)
		last := section.LoadInt64(at + lastOffset)
		if last == 0 {
			last = first
		}
		entries = append(entries, Entry{
			Count: max(section.LoadInt32(at+countOffset), 1), FirstMs: first, LastMs: last,
			Text: string(section[at+headerLength : at+length]),
		})
		at += shm.Align(length, alignment)
	}
	return entries, nil
}

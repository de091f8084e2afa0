// Package lossreport is the file in which the driver records the number and size of the gaps in each image.
package lossreport

import (
	"fmt"
	"sync"

	"github.com/aeron/aeron/internal/shm"
)

// FileName is the report's name in the Aeron directory.
const FileName = "loss-report.dat"

// Offsets in an entry. The channel and then the source follow, each as a length and text padded to 4 bytes.
const (
	countOffset   = 0 // 0 ends the list
	bytesOffset   = 8
	firstOffset   = 16
	lastOffset    = 24
	sessionOffset = 32
	streamOffset  = 36
	channelOffset = 40
	alignment     = 64
)

// Stream names the image that an entry is about.
type Stream struct {
	SessionID, StreamID int32
	Channel, Source     string
}

// Writer appends to a report. It is safe for any goroutine.
type Writer struct {
	mu     sync.Mutex
	report shm.Buffer
	next   int
}

// NewWriter returns the writer of a report that is still all zero.
func NewWriter(report shm.Buffer) *Writer { return &Writer{report: report} }

// Recorder keeps the entry of one image. It belongs to one goroutine.
type Recorder struct {
	writer *Writer // nil after the first gap
	stream Stream
	entry  shm.Buffer
}

// Recorder returns the recorder of an image, which takes no room until the first loss. A nil Writer records nothing.
func (w *Writer) Recorder(s Stream) Recorder { return Recorder{writer: w, stream: s} }

// Record notes one gap, without allocating. If the report was full at the image's first gap, it does nothing.
func (r *Recorder) Record(nowMs, bytesLost int64) {
	switch {
	case r.entry != nil:
		r.entry.StoreInt64(lastOffset, nowMs)
		r.entry.AddInt64(bytesOffset, bytesLost)
		r.entry.AddInt64(countOffset, 1)
	case r.writer != nil:
		r.entry, r.writer = r.writer.add(r.stream, nowMs, bytesLost), nil
	}
}

func (w *Writer) add(s Stream, nowMs, bytesLost int64) shm.Buffer {
	sourceOffset := channelOffset + 4 + shm.Align(len(s.Channel), 4)
	length := sourceOffset + 4 + len(s.Source)
	w.mu.Lock()
	defer w.mu.Unlock()
	if length > len(w.report)-w.next {
		return nil
	}
	e := w.report[w.next : w.next+length]
	w.next += shm.Align(length, alignment)
	e.PutInt64(bytesOffset, bytesLost)
	e.PutInt64(firstOffset, nowMs)
	e.PutInt64(lastOffset, nowMs)
	e.PutInt32(sessionOffset, s.SessionID)
	e.PutInt32(streamOffset, s.StreamID)
	e.PutInt32(channelOffset, int32(copy(e[channelOffset+4:], s.Channel)))
	e.PutInt32(sourceOffset, int32(copy(e[sourceOffset+4:], s.Source)))
	e.StoreInt64(countOffset, 1)
	return e
}

// Entry is the loss of one image. Times are epoch milliseconds.
type Entry struct {
	Stream
	Count, Bytes    int64
	FirstMs, LastMs int64
}

// Read copies out the entries, oldest first. With an error it also returns those before the damage.
func Read(report shm.Buffer) ([]Entry, error) {
	var entries []Entry
	for at := 0; at+channelOffset <= len(report); {
		e := report[at:]
		count := e.LoadInt64(countOffset) // pairs with the last store in add
		if count == 0 {
			break
		}
		channel, sourceOffset, ok1 := text(e, channelOffset)
		source, end, ok2 := text(e, sourceOffset)
		if !ok1 || !ok2 {
			return entries, fmt.Errorf("the loss report is corrupt at offset %d", at)
		}
		entries = append(entries, Entry{
			Stream: Stream{e.Int32(sessionOffset), e.Int32(streamOffset), channel, source},
			Count:  count, Bytes: e.LoadInt64(bytesOffset), FirstMs: e.Int64(firstOffset), LastMs: e.LoadInt64(lastOffset),
		})
		at += shm.Align(end, alignment)
	}
	return entries, nil
}

func text(e shm.Buffer, at int) (s string, next int, ok bool) {
	if at+4 > len(e) {
		return "", 0, false
	}
	n := int(e.Int32(at))
	if at += 4; n < 0 || n > len(e)-at {
		return "", 0, false
	}
	return string(e[at : at+n]), at + shm.Align(n, 4), true
}

package logbuf

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

const (
	// prefetched is the frame length up to which reading the headers brings in every line.
	prefetched = 256
	// fastest is the rate, in bytes a microsecond, that no writer is expected to pass.
	fastest = 20_000
)

// hander decides when a reader calls handBack. Other processors than those named there
// may gain nothing by it, so it is done only in a flood, and only with time to spare:
// the reader has had to wait so lately that the writer cannot have filled its window since.
type hander struct {
	handing  bool
	waited   bool  // since the last review
	reviewAt int64 // a position, a margin past that of the last

	reviewedAt, waitedAt clock.Mono
}

func (h *hander) review(now clock.Mono, position int64, window int) {
	if h.waited {
		h.waited, h.waitedAt = false, now
	}
	flooded := position-(h.reviewAt-margin) >= flood*now.Sub(h.reviewedAt).Microseconds()
	h.handing = flooded && window > 8*margin && now.Sub(h.waitedAt) < time.Duration(window/fastest)*time.Microsecond
	h.reviewedAt, h.reviewAt = now, position+margin
}

// handBack marks the cache lines of a frame that has been read as written, and changes
// no bit of them. Between EPYC cores that share no cache, that doubles the rate at which
// the writer gets them back on its next lap: it seems that its prefetcher is given a
// written line outright, and any other only to read.
//
// whole says that every byte was read. A line that was not would have to be fetched.
func handBack(f *header, length int, whole bool) {
	if raceDetector { // which would take it for a write
		return
	}
	step := shm.CacheLine
	if !whole && length > prefetched {
		length, step = HeaderLength+1, HeaderLength
	}
	for i := 0; i < length; i += step {
		f.after(i).head.Or(0)
	}
}

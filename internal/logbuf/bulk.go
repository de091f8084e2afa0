package logbuf

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// shortestBulk is the length from which a part of a frame is copied by [bulkCopier].
	shortestBulk = 8 << 10
	// A way of copying is tried for trialLaps of the log, and the better one is then used for steadyLaps.
	// Only the last lap of each is timed, since the first still meets the cache lines that the other way left.
	trialLaps, steadyLaps = 2, 64
)

// bulkCopier copies long payloads into an IPC log in the quicker of two ways.
//
// An ordinary store must first take its cache line back from the reader. That is quick if the two cores
// share a cache, and otherwise takes twice as long as a streaming store, which goes past the caches to memory.
// Threads move between cores, so the copier keeps comparing the two.
type bulkCopier struct {
	lap       int // the length of the log's terms together; 0 if the copier is not used
	streaming bool
	trial     bool
	left      int           // bytes until the way may change
	spent     time.Duration // in the last lap of this way
	before    time.Duration // the same, of the way before it
}

func newBulkCopier(l *Log) bulkCopier {
	if !hasStreamingStores || l.load32(offNetwork) != 0 {
		return bulkCopier{}
	}
	lap := Partitions * l.TermLength()
	return bulkCopier{lap: lap, left: trialLaps * lap}
}

// copyBulk is copy for slices of one length, of at least shortestBulk.
func (b *bulkCopier) copyBulk(dst, src []byte) {
	timed, start := b.left <= b.lap, clock.Mono(0)
	if timed {
		start = clock.Tick()
	}
	if b.streaming {
		copyStreaming(dst, src)
	} else {
		copy(dst, src)
	}
	if timed {
		b.spent += min(clock.Tick().Sub(start), time.Duration(len(src))) // a nanosecond a byte: any more was an interruption
	}
	b.advance(len(src))
}

// advance counts n bytes, and changes the way when its laps are over.
func (b *bulkCopier) advance(n int) {
	if b.left -= n; b.left > 0 {
		return
	}
	if b.trial = !b.trial; b.trial {
		b.streaming, b.left = !b.streaming, trialLaps*b.lap
	} else {
		ordinary, streaming := b.spent, b.before
		if b.streaming {
			ordinary, streaming = streaming, ordinary
		}
		b.streaming, b.left = streaming < ordinary, steadyLaps*b.lap
	}
	b.before, b.spent = b.spent, 0
}

package logbuf

import (
	"math"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

const (
	// A flood is a writer that keeps up floodRate, in bytes a microsecond, for floodLength bytes. No burst is that long.
	floodRate, floodLength = 500, 256 << 10

	// floodDistance is how far behind a flood its reader stays, and how far any reader goes between
	// two samples of the writer's position. Each sample takes a cache line from the writer, so they
	// are also sampleInterval apart.
	floodDistance  = 32 << 10
	sampleInterval = 8 * time.Microsecond

	// A reader has time to spare while its backlog is below this.
	smallBacklog = 16 * floodDistance
)

// flood keeps a reader off the cache lines that a fast writer is about to fill. Right behind
// the writer, the reader and its processor's prefetcher take each line just as the writer needs
// it, which can cost three quarters of the rate.
//
// The reader never waits for that. Within floodDistance of the writer, each poll delivers just
// one fragment. That is slower than the flood, so the distance opens, and meanwhile the caller's
// loop serves its other streams more often. When the writer slows down, polls are whole again.
type flood struct {
	sampleAt int64 // the reader's position at which to sample next
	bound    int64 // below this, a poll may take as many fragments as it likes
	evict    bool  // the reader calls evictCopies
	suspect  bool  // the writer is fast, but may be the reader's own goroutine
	active   bool

	tail      int64 // the writer's position at the last sample
	sampledAt clock.Mono
	since     int64 // the writer's position when it last was slow
	credit    int64 // bytes written above floodRate since, which excuse a short pause such as for cleaning
	consumers Consumers
}

func newFlood(c Consumers) flood { return flood{bound: math.MaxInt64, consumers: c} }

// due reports whether a reader at position must call limit before it reads on.
func (f *flood) due(position int64) bool { return position >= f.sampleAt }

// limit returns the position below which this poll's fragments may start. That allows at least one.
func (f *flood) limit(position int64) int64 {
	if f.due(position) {
		return f.sample(position)
	}
	return f.bound
}

func (f *flood) sample(position int64) int64 {
	if now := clock.Tick(); now.Sub(f.sampledAt) >= sampleInterval {
		f.observe(now, position, f.consumers.log.ProducerPosition())
	}
	f.sampleAt = min(f.bound, position+floodDistance)
	return max(f.bound, position+1)
}

// observe takes a sample. The tail of a UDP image stands still, so that is never a flood.
func (f *flood) observe(now clock.Mono, position, tail int64) {
	l := f.consumers.log
	if f.credit = min(f.credit+tail-f.tail-floodRate*now.Sub(f.sampledAt).Microseconds(), floodDistance); f.credit < 0 {
		f.credit, f.since, f.active = 0, tail, false
	}
	f.tail, f.sampledAt = tail, now
	f.bound, f.evict, f.suspect = math.MaxInt64, false, !f.active && tail-f.since >= floodLength
	if !f.active {
		return
	}
	if l.extended {
		if slowest, _, _ := f.consumers.Span(); position-slowest > int64(l.window)*3/4 {
			return // the writer is about to wait for another reader, which may need this processor
		}
		f.evict = tail-position < min(smallBacklog, int64(l.window)/4) && f.consumers.alone()
	}
	f.bound = tail - int64(min(floodDistance, l.TermLength()/16))
}

// endPoll follows every read. Only a writer that has moved during one is running beside the reader.
func (f *flood) endPoll() {
	if f.suspect {
		f.confirm()
	}
}

//go:noinline
func (f *flood) confirm() { f.suspect, f.active = false, f.consumers.log.ProducerPosition() != f.tail }

// evictCopies marks every cache line of a frame that has been read as written, and changes no bit
// of it. That evicts the writer's copy, so on its next lap the writer fetches each line once, for
// writing, and need not also ask for the reader's copy to be dropped. Between cores that share no
// cache that is most of its work. It is done only in a flood, by a lone reader with time to spare.
func evictCopies(f *header, space int) {
	if raceDetector { // which would take it for a write
		return
	}
	for i := 0; i < space; i += shm.CacheLine {
		f.after(i).head.Or(0)
	}
}

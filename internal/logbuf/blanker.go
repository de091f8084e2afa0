package logbuf

import (
	"math"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

// longSpace is the size of message from which blanking in advance does not pay.
const longSpace = 768

// cleanedByOthers is the blank position of a log that its writer need not blank.
const cleanedByOthers = math.MaxInt64

// floodStride is the time within which a flood fills a stride. It is a variable so
// that tests can choose the way of blanking.
var floodStride = 16 * time.Microsecond

// blanker keeps an earlier lap from an exclusive writer's readers, who stop at a zero
// length. It has two ways. Blanking a stride in advance lets a short message touch only
// its own cache line, which gives the lowest latency. Blanking only the header after
// each message writes each line once, which gives the highest rate.
type blanker struct {
	blank   int64 // storage is zero from the writer's position up to here
	askedAt clock.Mono
}

// prepare readies the storage for a reservation from start to end. It returns how much
// may be reserved after that, and whether each such reservation must call blankAround.
func (b *blanker) prepare(l *Log, start, end int64) (ahead int, dirty bool) {
	next := end + FrameAlignment
	if next <= b.blank {
		return int(min(stride, b.blank-next)), false
	}
	if end > start {
		l.at(end - FrameAlignment).blank()
	}
	l.at(end).blank()
	now, before := clock.Tick(), b.askedAt
	if b.askedAt = now; now.Sub(before) < floodStride || end-start >= longSpace {
		return stride, true
	}
	b.blank = (next + stride) &^ (shm.CacheLine - 1)
	l.Zero(next, b.blank)
	return int(b.blank - next), false
}

// clearPadding blanks the body of padding that is about to be committed, since a block poll delivers it.
func (b *blanker) clearPadding(l *Log, start, end int64) {
	if b.blank != cleanedByOthers {
		l.Zero(start+HeaderLength, end)
	}
}

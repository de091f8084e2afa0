package logbuf

import (
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/shm"
)

// cleanStep is how much a publisher cleans in passing, beyond what it needs.
const cleanStep = 128 << 10

// Flow raises a publication's limit as its consumers move on, having blanked
// the storage that the new limit reaches. Go publishers run it themselves, so
// their streams cost the driver nothing; the driver runs it for foreign ones.
// Any number of goroutines and processes may run it at once.
type Flow struct {
	Consumers
	limit  *shm.Word64
	owner  Tag
	ringer bell.Ringer
}

// Flow returns the flow of an extended log. values is the counter values
// section, which the caller keeps mapped, and owner is the caller's tag.
func (l *Log) Flow(values shm.Buffer, limitCounterID int32, owner Tag, r bell.Ringer) *Flow {
	return &Flow{l.Consumers(values), values.Word64(int(limitCounterID) * recordLength), owner, r}
}

// Advance raises the limit to a window past the slowest consumer, wakes the
// writers if it moved, and reports whether it did. With no consumer, or after
// the end of the stream, it does nothing; lowering the limit then is the
// driver's business, which it repeats on its next tick in case a publisher was
// in the middle of an Advance.
func (f *Flow) Advance() bool { return f.advance(NoEndOfStream/2, 1) }

// advance is Advance with cleaning held to a short step, unless a limit above
// wanted takes more. It leaves the limit alone if it would gain less than least.
func (f *Flow) advance(wanted, least int64) bool {
	l := f.log
	old := f.limit.Load()
	slowest, _, ok := f.Span()
	limit := min(slowest+int64(l.window), l.Ceiling())
	if !ok || limit < old+least || l.EndOfStream() != NoEndOfStream {
		return false
	}
	if l.load32(offNetwork) != 0 && !l.Connected() {
		return false // the sender is always on the list, but may have nobody to send to
	}
	if l.load32(offSelfCleaning) == 0 {
		limit = min(limit, f.clean(slowest, wanted))
	}
	if limit <= old || !f.limit.CompareAndSwap(old, limit) {
		return false
	}
	l.writers.WakeAt(NoEndOfStream, f.ringer)
	return true
}

// clean blanks what lies over a term behind the slowest consumer, which leaves
// a sender its range for retransmission, and returns the highest safe limit. One
// party cleans at a time. The lock is never taken from one that may still run,
// however long it has been stopped, because it would go on to blank live data.
func (f *Flow) clean(slowest, wanted int64) int64 {
	l := f.log
	// Publishers that start below the limit can fill the rest of its term, and
	// one that was held up after checking can land in the next.
	term := int64(l.TermLength())
	overshoot := term + term/2
	blank := l.load64(offBlank)
	if blank < slowest+2*term && l.meta.CompareAndSwapInt32(offCleaner, 0, int32(f.owner)) {
		blank = l.load64(offBlank)
		target := min(slowest+2*term, max(blank+cleanStep, wanted+FrameAlignment+overshoot))
		if blank < target {
			l.Zero(blank, target)
			blank = target
			l.store64(offBlank, blank)
		}
		l.store32(offCleaner, 0)
	}
	return blank - overshoot
}

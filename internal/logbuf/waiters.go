package logbuf

import (
	"math/bits"
	"runtime"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/shm"
)

// A set of waiters is a gate, a word with a bit for each non-empty group, and
// a bit for each bell slot.
const (
	offGate       = 0
	offGroups     = 8
	offAbandoned  = 16 // the readers' only: the position given to Log.Abandon plus one, or 0
	offSlots      = 2 * shm.CacheLine
	waitersLength = offSlots + bell.Slots/8
)

var _ = [64*64 - bell.Slots]struct{}{}

// Waiters is a set of bell slots that sleep on a log.
//
// A sleeper calls Arm, looks again for what it wants, and only then sleeps. A
// waker makes its change and calls Wake or WakeAt, which disarms everybody.
//
// WakeAt does not fence, so that the hot paths pay only a load. Its load can
// therefore overtake the change, which may still sit in the waker's store
// buffer when the sleeper looks again. So a sleeper keeps looking for a
// microsecond or two after Arm, and looks once more 40 ms into
// its sleep. That also covers a waker that dies between disarming and ringing.
type Waiters struct {
	gate *shm.Word64 // lowest position that anybody awaits, or 0 for nobody
	set  shm.Buffer
	log  *Log
}

func newWaiters(l *Log, set shm.Buffer) Waiters {
	return Waiters{gate: set.Word64(offGate), set: set[:waitersLength], log: l}
}

// Arm asks that slot be rung, with the log's registration id, by the next Wake,
// or the next WakeAt of at least position. It may be rung sooner.
func (w *Waiters) Arm(slot bell.Slot, position int64) {
	group := int(slot) / 64
	setBit(w.set.Word64(offSlots+8*group), int(slot)%64)
	setBit(w.set.Word64(offGroups), group)
	position = max(position, 1)
	for gate := w.gate.Load(); gate == 0 || gate > position; gate = w.gate.Load() {
		if w.gate.CompareAndSwap(gate, position) {
			break
		}
	}
	runtime.KeepAlive(w)
}

// setBit spares a sleeper on many logs a locked instruction for each that is still armed.
func setBit(word *shm.Word64, n int) {
	if word.Load()&(1<<n) == 0 {
		word.Or(1 << n)
	}
}

// due reports whether anybody awaits position or less. An empty gate wraps
// round to the largest number.
func (w *Waiters) due(position int64) bool { return uint64(w.gate.Load()-1) < uint64(position) }

// WakeAt rings the sleepers if any awaits position or less.
func (w *Waiters) WakeAt(position int64, r bell.Ringer) {
	if w.due(position) {
		w.Wake(r)
	}
	runtime.KeepAlive(w)
}

// Wake rings all sleepers.
func (w *Waiters) Wake(r bell.Ringer) {
	if w.gate.Swap(0); w.set.LoadInt64(offAbandoned) != 0 {
		w.gate.Store(1)
	}
	for groups := uint64(w.set.Word64(offGroups).Swap(0)); groups != 0; groups &= groups - 1 {
		group := bits.TrailingZeros64(groups)
		for slots := uint64(w.set.Word64(offSlots + 8*group).Swap(0)); slots != 0; slots &= slots - 1 {
			r.Ring(bell.Slot(group*64+bits.TrailingZeros64(slots)), w.log.id)
		}
	}
}

// Abandon makes every commit that ends beyond position fail from now on. It is for a
// log that nobody will wait on any longer, whose publisher may only be stopped. It holds
// the readers' gate open, so that the hot paths need no further load to notice it.
func (l *Log) Abandon(position int64) {
	l.readers.set.Word64(offAbandoned).Swap(min(position, l.Abandoned()) + 1)
	l.readers.gate.Swap(1)
	runtime.KeepAlive(l)
}

// Abandoned returns the lowest position given to Abandon, or [NoEndOfStream].
func (l *Log) Abandoned() int64 {
	position := l.readers.set.LoadInt64(offAbandoned) - 1
	runtime.KeepAlive(l)
	if position < 0 {
		return NoEndOfStream
	}
	return position
}

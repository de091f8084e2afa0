package logbuf

import (
	"unsafe"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

// rotationTries bounds the term changes that one reservation sits through.
const rotationTries = 8

// shared is what a concurrent writer needs to reserve by adding to the log's tail.
// The [Flow] has blanked the storage in advance.
type shared struct {
	// No load overtakes a locked instruction, so the chain of loads from one reservation
	// to the next sets the rate. The horizon caches their results.
	horizon shm.Word64
	tails   unsafe.Pointer
	terms   [partitionMask + 1]unsafe.Pointer
	length  int64 // of a term

	slot *shm.Word32 // the first to try; see owner.go

	_     [shm.CacheLine]byte
	turns turns
}

// A horizon is the end of the space that can be reserved without checking the limit or the
// end of the term. It is a place, with its term's partition in the low bits. Nothing fits
// below the zero horizon.
type horizon int64

const partitionMask = 3

func (h horizon) partition() int { return int(h & partitionMask) }

func (h horizon) offset() int64 { return int64(uint32(h) &^ partitionMask) }

func (h horizon) covers(at place, space int) bool {
	left := int64(h) - int64(at)
	return left >= int64(space) && left <= int64(uint32(h))
}

// These are no place in any log. They say why reserveQuickly has reserved nothing.
const (
	nowhere   place = -1 // housekeeping is due
	collision place = -2 // another writer came first
)

func newShared(l *Log, tag Tag) shared {
	s := shared{tails: unsafe.Pointer(&l.meta[offTails]), length: int64(l.TermLength()), slot: new(shm.Word32)}
	if tag != NoTag {
		s.slot = l.slot(tag, 0)
	}
	for i := range Partitions {
		s.terms[i] = unsafe.Add(l.base, i*l.TermLength())
	}
	return s
}

func (s *shared) tail(h horizon) *shm.Word64 {
	return (*shm.Word64)(unsafe.Add(s.tails, 8*h.partition()))
}

// announcing reports whether a reservation needs a slot. A writer with no tag has one of its own.
func (s *shared) announcing() bool {
	return (*shm.Word32)(unsafe.Add(s.tails, offAnnounce-offTails)).Load() != 0
}

// termStart returns the position of the horizon's term.
func (w *Writer) termStart(h horizon) int64 {
	return int64(place(h).termID()-w.log.initialTermID) * w.shared.length
}

// openShared begins a frame in space that was taken from a term.
func (w *Writer) openShared(f *header, at place, space int) {
	f.begin(w.mark, space)
	w.log.stamp(f, at)
}

// reserveShared is reserveSlowly for a concurrent writer.
func (w *Writer) reserveShared(space int, taken place) (*header, int64, error) {
	switch taken {
	case nowhere:
	case collision:
		if now := clock.Tick(); w.shared.turns.collide(now, w.Position(), space) {
			giveWay(now)
		}
	default:
		w.padStopped(taken, space)
	}
	for range rotationTries {
		h, err := w.renewHorizon(space)
		if err != nil {
			return nil, 0, err
		}
		slot := w.takeSlot()
		if slot == nil {
			break
		}
		f, end, err := w.addToTail(h, space)
		if slot.Store(0); f != nil || err != nil {
			return f, end, err
		}
	}
	return nil, 0, ErrAdminAction
}

// addToTail reserves space in the horizon's term. A reservation cannot be undone, so one
// that runs past the term or meets a Stop is padded, and no frame is returned.
func (w *Writer) addToTail(h horizon, space int) (*header, int64, error) {
	l := &w.log
	taken := place(w.shared.tail(h).Add(int64(space)))
	switch {
	case taken.offset()+space > l.TermLength():
		return nil, 0, w.finishTerm(taken)
	case w.Err() != nil:
		w.padStopped(taken, space)
		return nil, 0, w.Err()
	}
	f := (*header)(unsafe.Add(w.shared.terms[h.partition()], taken.offset()))
	w.openShared(f, taken, space)
	return f, l.position(taken) + int64(space), nil
}

// padStopped gives up a reservation that has met a Stop, since the stream may have been ended below it.
func (w *Writer) padStopped(taken place, space int) {
	w.log.pad(w.log.position(taken), space, 0)
	w.wakeReaders()
}

// renewHorizon raises the limit and the horizon, or returns why no message may start.
func (w *Writer) renewHorizon(space int) (horizon, error) {
	l := &w.log
	h := horizon(uint32(l.ActiveTermCount()) % Partitions)
	at := place(w.shared.tail(h).Load())
	position := l.tailPosition(int64(at))
	if err := w.checkLimit(position, space); err != nil {
		if w.shared.horizon.Load() != 0 {
			w.shared.horizon.Store(0)
		}
		return 0, err
	}
	if room := min(stride, int64(l.TermLength()-at.offset()), w.limit.Load()-position); room > 0 {
		h += horizon(int64(at)+room) &^ (FrameAlignment - 1)
		w.shared.horizon.Store(int64(h))
	}
	return h, nil
}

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
	// No load overtakes the last locked addition, so the chain of them that leads to
	// the next sets the rate. The horizon shortens it.
	horizon shm.Word64
	tails   unsafe.Pointer
	terms   [partitionMask + 1]unsafe.Pointer
	length  int64 // of a term

	_     [shm.CacheLine]byte
	turns turns
}

// A horizon is a place, with its term's partition in the low bits. A reservation below
// it in that term needs no housekeeping. Nothing fits below the zero horizon.
type horizon int64

const partitionMask = 3

func (h horizon) partition() int { return int(h & partitionMask) }

func (h horizon) offset() int64 { return int64(uint32(h) &^ partitionMask) }

func (h horizon) covers(at place, space int) bool {
	left := int64(h) - int64(at)
	return left >= int64(space) && left <= int64(uint32(h))
}

// nowhere is no place in any log.
const nowhere place = -1

func newShared(l *Log) shared {
	s := shared{tails: unsafe.Pointer(&l.meta[offTails]), length: int64(l.TermLength())}
	for i := range Partitions {
		s.terms[i] = unsafe.Add(l.base, i*l.TermLength())
	}
	return s
}

func (s *shared) tail(h horizon) *shm.Word64 {
	return (*shm.Word64)(unsafe.Add(s.tails, 8*h.partition()))
}

// termStart returns the position of the horizon's term.
func (w *Writer) termStart(h horizon) int64 {
	return int64(place(h).termID()-w.log.initialTermID) * w.shared.length
}

// openShared begins a frame in space that was taken from a term.
func (w *Writer) openShared(term unsafe.Pointer, at place, space int) *header {
	f := (*header)(unsafe.Add(term, at.offset()))
	f.begin(space)
	w.log.stamp(f, at)
	return f
}

// reserveShared does the housekeeping that a reservation needs, unless it has been
// taken already. One that runs past the term or meets a Stop cannot be undone, so it
// is padded; the stream may have been ended below the latter.
func (w *Writer) reserveShared(space int, taken place) (*header, int64, error) {
	l := &w.log
	if taken == nowhere {
		w.shared.turns.giveWay()
	} else if t, now := &w.shared.turns, clock.Tick(); t.collide(now, l.position(taken), space) && t.concede(now) {
		w.shared.horizon.Store(0)
	}
	for tries := 0; ; tries, taken = tries+1, nowhere {
		if taken == nowhere {
			h, err := w.survey(space)
			if err != nil {
				return nil, 0, err
			}
			if tries == rotationTries {
				return nil, 0, ErrAdminAction
			}
			taken = place(w.shared.tail(h).Add(int64(space)))
		}
		switch position := l.position(taken); {
		case taken.offset()+space > l.TermLength():
			if err := w.finishTerm(taken); err != nil {
				return nil, 0, err
			}
		case w.Err() != nil:
			l.pad(position, space, 0)
			w.wake(0)
		default:
			return w.openShared(unsafe.Pointer(l.at(position-int64(taken.offset()))), taken, space), position + int64(space), nil
		}
	}
}

// survey moves the flow and the horizon on, or returns why no message may start.
func (w *Writer) survey(space int) (horizon, error) {
	l := &w.log
	h := horizon(uint32(l.ActiveTermCount()) % Partitions)
	at := place(w.shared.tail(h).Load())
	position := l.tailPosition(int64(at))
	if err := w.pace(position, space); err != nil {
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

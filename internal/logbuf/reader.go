package logbuf

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/shm"
)

// ErrDamaged is returned for a frame that no publisher could have written at
// the reader's position.
var ErrDamaged = errors.New("aeron: the log is damaged, or was reused while this subscriber was cut off")

// ErrOverwritten is returned by a poll whose fragments were reused while its handler ran.
var ErrOverwritten = errors.New("aeron: the subscriber was cut off during a poll, and the bytes that its handler saw may have been overwritten")

// Reader follows a log from a subscriber's position counter. One goroutine
// reads at a time; any other that tries meanwhile finds nothing.
type Reader struct {
	// Frame describes the fragment that a handler has in hand.
	Frame Frame

	log      Log // a copy, to spare the hot paths an indirection
	busy     shm.Word64
	stopped  atomic.Bool
	index    shm.Word64 // of the next frame in the file
	position shm.Word64 // as last stored in the counter
	termEnd  int64
	termID   int32

	scan scan

	joined   shm.Word64
	counter  *counter
	owner    [2]int64 // the counter's registration and reference ids
	ringer   bell.Ringer
	counters *shm.Mapping // keeps counter alive
	assembly assembly
	flood    flood
	_        [shm.CacheLine]byte
}

// scan is the state of a poll. In variables, all of it would be saved and restored
// round each call of the handler.
type scan struct {
	toIndex, bound int64
	limit          int

	// The latest data frame. In a run of like ones nothing need be worked out again, and
	// the processor can fetch the next without waiting for a length.
	like  head
	size  int
	space int64
}

// counter overlays the start of a counter's value record.
type counter struct{ value, registration, _, reference shm.Word64 }

// NewReader returns a reader that starts where the counter stands. The caller
// has checked that positionID is a counter.
func NewReader(l *Log, counters Counters, positionID int32, r bell.Ringer) (*Reader, error) {
	c := (*counter)(unsafe.Pointer(counters.Values.Word64(int(positionID) * recordLength)))
	position := c.value.Load()
	if position < 0 || position > l.MaxPosition() || position%FrameAlignment != 0 {
		return nil, fmt.Errorf("%w: a subscriber cannot start at position %d", ErrDamaged, position)
	}
	reader := &Reader{
		log:      *l,
		flood:    newFlood(l.Consumers(counters.Values)),
		scan:     scan{like: wholeHead | HeaderLength, space: HeaderLength},
		counter:  c,
		owner:    [2]int64{c.registration.Load(), c.reference.Load()},
		ringer:   r,
		counters: counters.Mapping,
	}
	reader.Frame = Frame{base: l.base, end: position, reader: reader}
	reader.position.Store(position)
	reader.joined.Store(position)
	reader.enterTerm(position)
	return reader, nil
}

func (r *Reader) enterTerm(position int64) {
	r.termEnd, r.termID = r.log.TermEnd(position), r.log.TermID(position)
	r.index.Store(int64(r.log.Index(position)))
}

// Log returns the log that r reads.
func (r *Reader) Log() *Log { return &r.log }

// Position returns how far the log has been consumed.
func (r *Reader) Position() int64 { return r.position.Load() }

// Ready reports whether a frame is waiting. Any goroutine may ask.
func (r *Reader) Ready() bool {
	length := r.at(int(r.index.Load())).load().length()
	runtime.KeepAlive(r)
	return length > 0
}

func (r *Reader) at(index int) *header { return (*header)(unsafe.Add(r.log.base, index)) }

// Stop ends reading, from any goroutine or from a handler. A read that is under
// way ends when its handler returns.
func (r *Reader) Stop() { r.stopped.Store(true) }

// Stopped reports whether Stop was called.
func (r *Reader) Stopped() bool { return r.stopped.Load() }

// Busy reports whether a read is under way. Once it is false after Stop, the
// reader touches neither the counter nor any payload again.
func (r *Reader) Busy() bool { return r.busy.Load() != 0 }

// enter begins a read. The swap is the fence that pairs with Stop and Busy.
func (r *Reader) enter() bool {
	if r.busy.Swap(1) != 0 {
		return false
	}
	if r.stopped.Load() {
		r.busy.Store(0)
		return false
	}
	return true
}

// leave ends a poll, which has consumed the log up to Frame.end.
func (r *Reader) leave(err *error) {
	if r.publish() {
		*err = ErrOverwritten
	}
	r.flood.endPoll()
	r.busy.Store(0)
}

// publish stores the position, which gives the bytes below it away. It reports whether
// the driver had already done so, and they have been reused.
func (r *Reader) publish() (overwritten bool) {
	position := r.Frame.end
	moved := position - r.position.Load()
	if moved == 0 {
		return false
	}
	// Storage is reused in order, so if the first frame stands, so do the rest.
	shm.OrderLoads()
	first := r.at(int(r.index.Load()))
	overwritten = first.load().length() <= 0 || first.termID() != r.termID
	if position >= r.termEnd {
		r.enterTerm(position)
	} else {
		r.index.Store(r.index.Load() + moved)
	}
	r.position.Store(position)
	if r.owns(position-moved) && r.give(position) {
		r.log.writers.Wake(r.ringer)
	}
	return overwritten
}

// give moves the counter, and reports whether a writer was waiting for that.
func (r *Reader) give(position int64) bool {
	r.counter.value.Store(position)
	return r.log.writers.due(position)
}

// owns reports whether the counter is still this reader's, which left it at
// position. A subscriber learns only later that it was cut off. By then the
// driver may have given the counter to somebody else, or moved it for a rejoin.
func (r *Reader) owns(position int64) bool {
	c := r.counter
	return c.registration.Load() == r.owner[0] && c.reference.Load() == r.owner[1] && c.value.Load() == position
}

// CutOff reports whether the stream has gone on without this reader. Cleaning follows a term behind the slowest.
func (r *Reader) CutOff() bool {
	position := r.Position()
	return !r.owns(position) || r.log.ProducerPosition()-position > int64(r.log.TermLength())
}

// Hold keeps everybody from reading a new reader until Resume.
func (r *Reader) Hold() { r.busy.Store(1) }

// Resume ends a Hold, and first moves the reader on to position if that is ahead.
func (r *Reader) Resume(position int64) {
	r.Frame.end = max(r.Frame.end, position)
	r.joined.Store(r.Frame.end)
	r.publish()
	r.busy.Store(0)
}

// JoinPosition returns where the reader started.
func (r *Reader) JoinPosition() int64 { return r.joined.Load() }

// sound reports whether f, with the given length, can be the frame at position.
// The term id tells a frame of a later lap.
func (r *Reader) sound(f *header, length int, position int64) bool {
	return length >= HeaderLength && int64(length) <= r.termEnd-position && f.termID() == r.termID
}

func (r *Reader) damaged(f *header, position int64) error {
	return fmt.Errorf("%w: session %d has a frame of length %d and term id %d at position %d, in term %d",
		ErrDamaged, r.log.sessionID, f.load().length(), f.termID(), position, r.termID)
}

// Arrived returns the position after the frames that could be read now. Any goroutine may ask.
func (r *Reader) Arrived() int64 {
	l, position := &r.log, r.Position()
	for position < l.MaxPosition() && l.Committed(position) {
		position += int64(align(max(l.at(position).load().length(), HeaderLength)))
	}
	return position
}

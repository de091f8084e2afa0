package logbuf

import (
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/shm"
)

// Why a message was not published. Package aeron documents them.
var (
	ErrBackPressured       = errors.New("aeron: back pressured: a subscriber has yet to catch up")
	ErrNotConnected        = errors.New("aeron: not connected")
	ErrAdminAction         = errors.New("aeron: the log is moving to its next term")
	ErrMaxPositionExceeded = errors.New("aeron: the stream has reached its maximum position")
	ErrMessageTooLong      = errors.New("aeron: message too long")
)

const (
	// stride is how far a publisher writes between two looks at its flow. An
	// exclusive one also blanks this much ahead of itself, which doubles as a
	// prefetch, so it must fit the first-level cache.
	stride = 16 << 10
	// rotationTries bounds the term changes that one reservation sits through.
	rotationTries = 8
)

// WriterConfig attaches a publisher to a log.
type WriterConfig struct {
	Log       *Log
	Exclusive bool
	Counters  Counters
	LimitID   int32
	// ClientID is set if the publisher has a bell, and so runs the flow itself.
	ClientID int64
	Ringer   bell.Ringer
}

// Counters is the counter values section of cnc.dat and its owner, which is nil
// on the heap.
type Counters struct {
	Values  shm.Buffer
	Mapping *shm.Mapping
}

// Writer appends to a log. An exclusive one belongs to one goroutine at a time
// and uses no locked instruction; a concurrent one is safe for any number of
// goroutines and processes.
//
// Every way of publishing reserves space, writes frames into it (append.go) and
// commits them.
type Writer struct {
	log        Log // a copy, to spare the hot paths an indirection
	limit      *shm.Word64
	stopped    atomic.Pointer[error]
	maxPayload int

	// The exclusive writer's term. A concurrent writer has no room.
	tail  *shm.Word64
	term  *header // its first frame
	start int64   // its position
	room  int     // a reservation that ends by this offset needs no housekeeping
	blank int64   // storage is zero up to this position

	exclusive bool
	claims    shm.Word64 // open ones
	flow      *Flow      // nil if the driver runs it
	ringer    bell.Ringer
	counters  *shm.Mapping // keeps limit alive
	_         [shm.CacheLine]byte
}

// NewWriter returns a writer. The caller has checked that LimitID is a counter.
func NewWriter(cfg WriterConfig) *Writer {
	l := cfg.Log
	w := &Writer{
		log:        *l,
		limit:      cfg.Counters.Values.Word64(int(cfg.LimitID) * recordLength),
		maxPayload: l.mtu - HeaderLength,
		tail:       new(shm.Word64),
		blank:      math.MaxInt64,
		exclusive:  cfg.Exclusive,
		ringer:     cfg.Ringer,
		counters:   cfg.Counters.Mapping,
	}
	if l.extended && cfg.ClientID != 0 {
		w.flow = l.Flow(cfg.Counters.Values, cfg.LimitID, cfg.ClientID, cfg.Ringer)
	}
	if w.exclusive {
		raw := l.RawTail(int(l.ActiveTermCount()))
		w.enterTerm(l.Position(place(raw).termID(), 0))
		if l.extended && l.load32(offSelfCleaning) != 0 {
			w.blank = l.tailPosition(raw) + int64(len(l.terms))
		}
	}
	return w
}

// Log returns the log that w appends to.
func (w *Writer) Log() *Log { return &w.log }

// MaxPayload returns the most that one frame carries.
func (w *Writer) MaxPayload() int { return w.maxPayload }

// Position returns the end of all that has been reserved.
func (w *Writer) Position() int64 { return w.log.ProducerPosition() }

// Limit returns the position below which a message may start, brought up to date.
func (w *Writer) Limit() int64 {
	if w.flow != nil && w.Err() == nil {
		w.flow.advance(w.Position(), 1)
	}
	limit := w.limit.Load()
	runtime.KeepAlive(w)
	return limit
}

// RoomAt returns the position that the slowest consumer should reach before a
// publisher that is at its limit is woken: far enough to be worth waking for.
func (w *Writer) RoomAt() int64 {
	window := int64(w.log.window)
	return w.Position() - window + max(window/8, 1)
}

// Stop makes every later call fail with err, from any goroutine. A call that
// succeeds has made its reservation before Stop returned. The first error stays.
func (w *Writer) Stop(err error) { w.stopped.CompareAndSwap(nil, &err) }

// Err returns the error given to Stop, or nil.
func (w *Writer) Err() error {
	if err := w.stopped.Load(); err != nil {
		return *err
	}
	return nil
}

// Claiming reports whether any claim is open.
func (w *Writer) Claiming() bool { return w.claims.Load() > 0 }

// fits and take are the exclusive writer's reservation at its tail when nothing
// is in the way, in two halves that are each small enough to inline. If either
// says no, call reserve.
func (w *Writer) fits(at place, space int) bool {
	return at.offset()+space <= w.room && w.start+int64(at.offset()) < w.limit.Load() && w.stopped.Load() == nil
}

// take stores the tail before any frame is committed, so that a crash cannot end
// the stream short of data that was delivered; and before it looks for a Stop,
// so that the driver ends the stream after this message or the call fails.
func (w *Writer) take(at place, space int) bool {
	w.tail.Store(int64(at) + int64(space))
	if w.stopped.Load() != nil {
		w.tail.Store(int64(at))
		return false
	}
	return true
}

// reserve claims space blank bytes within one term, and returns them and their place.
func (w *Writer) reserve(space int) (*header, place, error) {
	if w.exclusive {
		if at := place(w.tail.Load()); w.fits(at, space) && w.take(at, space) {
			return w.term.after(at.offset()), at, nil
		}
		return w.reserveExclusive(space)
	}
	l := &w.log
	for range rotationTries {
		count := l.meta.Word32(offActiveTermCount).Load()
		partition := int(uint32(count) % Partitions)
		tail := (*shm.Word64)(unsafe.Add(unsafe.Pointer(&l.meta[offTails]), 8*partition))
		at := place(tail.Load())
		start := l.position(at)
		if start >= w.limit.Load() || start^(start+int64(space)) >= stride || w.stopped.Load() != nil {
			if err := w.pace(l.tailPosition(int64(at)), space); err != nil {
				return nil, 0, err
			}
		}
		if at.termID()-l.initialTermID != count {
			continue // the log has moved on since count was read
		}

		at = place(tail.Add(int64(space)))
		if at.offset()+space > l.TermLength() {
			if err := w.finishTerm(at); err != nil {
				return nil, 0, err
			}
			continue
		}
		f := (*header)(unsafe.Add(l.base, partition<<(l.shift&63)+at.offset()))
		if err := w.Err(); err != nil {
			// The stream may have been ended below this reservation, which cannot be undone.
			l.stamp(f, at)
			f.head.Store(paddingHead.with(space))
			w.wake()
			return nil, 0, err
		}
		return f, at, nil
	}
	return nil, 0, ErrAdminAction
}

func (w *Writer) reserveExclusive(space int) (*header, place, error) {
	l := &w.log
	for {
		at := place(w.tail.Load())
		offset := min(at.offset(), l.TermLength())
		if err := w.pace(w.start+int64(offset), space); err != nil {
			return nil, 0, err
		}
		end := min(offset+space, l.TermLength())
		// A reader looks at the header after the last frame, so that is blanked too.
		if needed := w.start + int64(end) + FrameAlignment; needed > w.blank {
			next := (needed + stride) &^ (shm.CacheLine - 1)
			l.Zero(w.blank, next)
			w.blank = next
		}
		w.room = int(min(int64(l.TermLength()), int64(end)+stride, w.blank-FrameAlignment-w.start))
		if !w.take(at, end-offset) {
			continue
		}
		if end == offset+space {
			return w.term.after(offset), at, nil
		}
		if err := w.finishTerm(at); err != nil {
			return nil, 0, err
		}
		w.enterTerm(w.start + int64(l.TermLength()))
	}
}

func (w *Writer) enterTerm(start int64) {
	w.tail = w.log.meta.Word64(tailOffset(start >> w.log.shift))
	w.term, w.start, w.room = w.log.at(start), start, 0
}

// finishTerm pads from a place that this writer has reserved to the end of the
// term, and helps the log on to the next.
func (w *Writer) finishTerm(at place) error {
	l := &w.log
	start, termEnd := l.tailPosition(int64(at)), l.Position(at.termID(), int32(l.TermLength()))
	if start < termEnd {
		l.pad(start, int(termEnd-start), 0)
		w.wake()
	}
	if termEnd >= l.MaxPosition() {
		return ErrMaxPositionExceeded
	}
	l.rotate(termEnd - 1)
	return nil
}

// pace moves the flow on, and returns the reason if a message still may not
// start at position.
func (w *Writer) pace(position int64, space int) error {
	l, end := &w.log, position+int64(space)
	if err := w.Err(); err != nil {
		return err
	}
	if position >= l.MaxPosition() {
		return ErrMaxPositionExceeded
	}
	if w.flow != nil && (!w.exclusive || position >= w.limit.Load()-int64(l.window)/2) {
		// Small gains are left alone: each look at a subscriber's position takes
		// that cache line from it, and so slows the very party being waited for.
		w.flow.advance(end, min(int64(l.window)/8, stride))
	}
	switch {
	case position < w.limit.Load():
		return nil
	case end >= l.MaxPosition():
		return ErrMaxPositionExceeded
	case l.Connected():
		return ErrBackPressured
	}
	return ErrNotConnected
}

// wake follows every commit. With nobody asleep it is one load of a line that
// nobody writes.
func (w *Writer) wake() {
	if w.log.readers.gate.Load() != 0 {
		w.ring()
	}
}

//go:noinline
func (w *Writer) ring() { w.log.readers.Wake(w.ringer) }

// ringAt is ring as the last act of a call that returns position, which
// therefore keeps nothing on its stack.
//
//go:noinline
func (w *Writer) ringAt(position int64) (int64, error) {
	w.ring()
	return position, nil
}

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

	// The exclusive writer's place. room is negative in a concurrent one.
	position  shm.Word64
	room      int64 // a reservation that ends by here needs no housekeeping
	tail      *shm.Word64
	tailBias  int64 // the raw tail, less the position
	indexBias int64 // the offset in the file, less the position
	termEnd   int64
	blank     int64 // storage is zero up to here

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
		room:       math.MinInt64,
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
		w.enterTerm(l.Position(int32(raw>>32), 0))
		w.position.Store(l.tailPosition(raw) &^ (FrameAlignment - 1))
		if l.extended && l.load32(offSelfCleaning) != 0 {
			w.blank = w.position.Load() + int64(len(l.terms))
		}
	}
	return w
}

// Log returns the log that w appends to.
func (w *Writer) Log() *Log { return &w.log }

// MaxPayload returns the most that one frame carries.
func (w *Writer) MaxPayload() int { return w.maxPayload }

// Position returns the end of all that has been reserved.
func (w *Writer) Position() int64 {
	if w.exclusive {
		return w.position.Load()
	}
	return w.log.ProducerPosition()
}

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

// fits and take are the exclusive writer's reservation when nothing is in the
// way, in two halves that are each small enough to inline. If either says no,
// call reserve.
func (w *Writer) fits(start, end int64) bool {
	return end <= w.room && start < w.limit.Load() && w.stopped.Load() == nil
}

// take stores the tail before any frame is committed, so that a crash cannot end
// the stream short of data that was delivered; and before it looks for a Stop,
// so that the driver ends the stream after this message or the call fails.
func (w *Writer) take(end int64) bool {
	w.tail.Store(w.tailBias + end)
	if w.stopped.Load() != nil {
		return false
	}
	w.position.Store(end)
	return true
}

// here returns the frame at a position in the exclusive writer's term.
func (w *Writer) here(position int64) *header {
	return (*header)(unsafe.Add(w.log.base, position+w.indexBias))
}

// reserve claims space blank bytes within one term, and returns them and their position.
func (w *Writer) reserve(space int64) (*header, int64, error) {
	if w.exclusive {
		return w.reserveExclusive(space)
	}
	l := &w.log
	for range rotationTries {
		if err := w.Err(); err != nil {
			return nil, 0, err
		}
		count := int64(l.load32(offActiveTermCount))
		partition := int(uint32(count) % Partitions)
		tail := (*shm.Word64)(unsafe.Add(unsafe.Pointer(&l.meta[offTails]), 8*partition))
		raw := tail.Load()
		if int32(raw>>32)-l.initialTermID != int32(count) {
			continue // the log has moved on since count was read
		}
		start := l.tailPosition(raw)
		if start >= w.limit.Load() || start^(start+space) >= stride {
			if err := w.pace(start, space); err != nil {
				return nil, 0, err
			}
		}

		raw = tail.Add(space)
		offset, term := int64(uint32(raw)), int64(l.TermLength())
		termStart := l.Position(int32(raw>>32), 0)
		if offset+space > term {
			if err := w.finishTerm(termStart+min(offset, term), termStart+term); err != nil {
				return nil, 0, err
			}
			continue
		}
		f := (*header)(unsafe.Add(l.base, int64(partition)*term+offset))
		if err := w.Err(); err != nil {
			// The stream may have been ended below this reservation, which cannot be undone.
			l.stamp(f, termStart+offset)
			f.head.Store(paddingHead.with(int(space)))
			w.wake()
			return nil, 0, err
		}
		return f, termStart + offset, nil
	}
	return nil, 0, ErrAdminAction
}

func (w *Writer) reserveExclusive(space int64) (*header, int64, error) {
	for {
		start := w.position.Load()
		if err := w.Err(); err != nil {
			if w.tail.Load() > w.tailBias+start {
				w.tail.Store(w.tailBias + start) // undo a take that met the Stop
			}
			return nil, 0, err
		}
		if start >= w.limit.Load()-int64(w.log.window)/2 {
			if err := w.pace(start, space); err != nil {
				return nil, 0, err
			}
		}
		end := min(start+space, w.termEnd)
		// A reader looks at the header after the last frame, so that is blanked too.
		if end+FrameAlignment > w.blank {
			next := (end + FrameAlignment + stride) &^ (shm.CacheLine - 1)
			w.log.Zero(w.blank, next)
			w.blank = next
		}
		w.room = min(w.termEnd, end+stride, w.blank-FrameAlignment)
		if !w.take(end) {
			continue
		}
		if end == start+space {
			return w.here(start), start, nil
		}
		if err := w.finishTerm(start, end); err != nil {
			return nil, 0, err
		}
		w.enterTerm(end)
	}
}

func (w *Writer) enterTerm(start int64) {
	l := &w.log
	w.tail = l.meta.Word64(tailOffset(start >> l.shift))
	w.tailBias = rawTail(l.TermID(start), 0) - start
	w.indexBias = int64(l.Index(start)) - start
	w.termEnd = l.TermEnd(start)
}

// finishTerm pads from start, which this writer has reserved, to the end of the
// term, and helps the log on to the next.
func (w *Writer) finishTerm(start, termEnd int64) error {
	l := &w.log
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
func (w *Writer) pace(position, space int64) error {
	l := &w.log
	if position >= l.MaxPosition() {
		return ErrMaxPositionExceeded
	}
	if w.flow != nil {
		// Small gains are left alone: each look at a subscriber's position takes
		// that cache line from it, and so slows the very party being waited for.
		w.flow.advance(position+space, min(int64(l.window)/8, stride))
	}
	switch {
	case position < w.limit.Load():
		return nil
	case position+space >= l.MaxPosition():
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

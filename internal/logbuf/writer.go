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
	// longSpace is the size from which blanking a message costs more than the way round it.
	longSpace = 768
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
	gate       *shm.Word64 // the readers'
	stopped    atomic.Pointer[error]
	maxPayload int

	// The exclusive writer's term. A concurrent writer has no room.
	tail  *shm.Word64
	term  *header // its first frame
	start int64   // its position
	room  int     // a reservation that ends by this offset needs no housekeeping
	blank int64   // storage is zero up to this position

	tails     *tails
	exclusive bool
	claims    shm.Word64 // open ones
	flow      *Flow      // nil if the driver runs it
	ringer    bell.Ringer
	counters  *shm.Mapping // keeps limit alive
	_         [shm.CacheLine]byte
}

// tails overlays the start of the metadata.
type tails struct {
	raw    [Partitions]shm.Word64
	active shm.Word32
}

// NewWriter returns a writer. The caller has checked that LimitID is a counter.
func NewWriter(cfg WriterConfig) *Writer {
	l := cfg.Log
	w := &Writer{
		log:        *l,
		limit:      cfg.Counters.Values.Word64(int(cfg.LimitID) * recordLength),
		gate:       l.readers.gate,
		maxPayload: l.mtu - HeaderLength,
		tail:       new(shm.Word64),
		blank:      math.MaxInt64,
		tails:      (*tails)(unsafe.Pointer(&l.meta[offTails])),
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

// The next three are the exclusive writer's reservation at its tail when nothing
// is in the way. They are apart so that each inlines as one compare and branch.
// If any says no, call reserve.

func (w *Writer) hasRoom(at place, space int) bool { return at.offset()+space <= w.room }

func (w *Writer) belowLimit(at place) bool { return w.start+int64(at.offset()) < w.limit.Load() }

// take stores the tail before any frame is committed, so that a crash cannot end
// the stream short of data that was delivered; and before it looks for a Stop,
// so that the driver ends the stream after this message or the call fails.
func (w *Writer) take(at place, space int) bool {
	w.tail.Store(int64(at) + int64(space))
	return w.stopped.Load() == nil
}

// reserve claims space blank bytes within one term, and returns them and the
// position after them. It has marked them as being written, and stamped a header.
func (w *Writer) reserve(space int) (*header, int64, error) {
	if !w.exclusive {
		return w.reserveShared(space, 0)
	}
	at := place(w.tail.Load())
	if !w.hasRoom(at, space) || !w.belowLimit(at) || !w.take(at, space) {
		return w.reserveExclusive(at, space)
	}
	return w.open(at, space), w.start + int64(at.offset()+space), nil
}

// reserveToFill is reserve for a message that is written from end to end. If it
// is long, its bytes are not blanked first.
func (w *Writer) reserveToFill(space int) (*header, int64, error) {
	at := place(w.tail.Load())
	end := at.offset() + space
	if needed := w.start + int64(end) + FrameAlignment; w.exclusive && space >= longSpace && needed > w.blank &&
		end < w.log.TermLength() && w.belowLimit(at) && w.Err() == nil {
		// Only the slack at its end, and the header after it.
		*w.term.after(end - FrameAlignment), *w.term.after(end) = header{}, header{}
		if !w.take(at, space) {
			return w.reserveExclusive(at, space)
		}
		w.blank = needed
		return w.open(at, space), needed - FrameAlignment, nil
	}
	return w.reserve(space)
}

// open begins the exclusive writer's frame at a place that it has taken.
func (w *Writer) open(at place, space int) *header {
	f := w.term.after(at.offset())
	w.begin(f, at, space)
	return f
}

// reserveShared makes calls only as its last act, so it keeps nothing on its stack.
func (w *Writer) reserveShared(space, tries int) (*header, int64, error) {
	l, tails := &w.log, w.tails
	count, term := tails.active.Load(), l.TermLength()
	partition := uint32(count) % Partitions
	tail := &tails.raw[partition]
	at := place(tail.Load())
	start := int64(count)<<(l.shift&63) + int64(min(at.offset(), term))
	if start >= w.limit.Load() || w.stopped.Load() != nil ||
		at.termID()-l.initialTermID != count || // the log has moved on since count was read
		start^(start+int64(space)) >= stride && tries == 0 {
		return w.retryShared(space, tries)
	}
	at = place(tail.Add(int64(space)))
	if at.offset()+space > term || w.stopped.Load() != nil {
		return w.giveUpShared(at, space, tries)
	}
	f := (*header)(unsafe.Add(l.base, int(partition)<<(l.shift&63)+at.offset()))
	w.begin(f, at, space)
	return f, l.position(at) + int64(space), nil
}

func (w *Writer) retryShared(space, tries int) (*header, int64, error) {
	if err := w.pace(w.Position(), space); err != nil {
		return nil, 0, err
	}
	if tries == rotationTries {
		return nil, 0, ErrAdminAction
	}
	return w.reserveShared(space, tries+1)
}

// giveUpShared pads a reservation, which cannot be undone, that runs past the
// term or has met a Stop. The stream may have been ended below the latter.
func (w *Writer) giveUpShared(at place, space, tries int) (*header, int64, error) {
	if at.offset()+space <= w.log.TermLength() {
		w.log.pad(w.log.position(at), space, 0)
		w.wake(0)
	} else if err := w.finishTerm(at); err != nil {
		return nil, 0, err
	}
	return w.retryShared(space, tries)
}

// reserveExclusive does the housekeeping that a reservation at the tail needs.
func (w *Writer) reserveExclusive(at place, space int) (*header, int64, error) {
	l := &w.log
	for {
		if w.tail.Load() != int64(at) {
			w.tail.Store(int64(at)) // undo a take that met a Stop
		}
		offset := min(at.offset(), l.TermLength())
		if err := w.pace(w.start+int64(offset), space); err != nil {
			w.room = 0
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
			return w.open(at, space), w.start + int64(end), nil
		}
		if err := w.finishTerm(at); err != nil {
			return nil, 0, err
		}
		w.enterTerm(w.start + int64(l.TermLength()))
		at = place(w.tail.Load())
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
		w.wake(0)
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

// published follows every commit, and hands end back so that it can be a call's
// last act. With nobody asleep it is one load of a line that nobody writes.
func (w *Writer) published(end int64) int64 {
	if w.gate.Load() != 0 {
		return w.wake(end)
	}
	return end
}

//go:noinline
func (w *Writer) wake(end int64) int64 {
	w.log.readers.WakeAt(NoEndOfStream, w.ringer)
	return end
}

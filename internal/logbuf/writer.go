package logbuf

import (
	"errors"
	"runtime"
	"sync/atomic"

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

// stride is how far a publisher writes before it checks whether it can raise its limit.
const stride = 16 << 10

// WriterConfig attaches a publisher to a log.
type WriterConfig struct {
	Log       *Log
	Exclusive bool
	Counters  Counters
	LimitID   int32
	// Tag is set if the publisher's client is linked to the driver.
	Tag Tag
	// RunsFlow is set if the client also has a bell, and so raises its own limit.
	RunsFlow bool
	Ringer   bell.Ringer
	// Abandoned is the error for a message that was finished after [Log.Abandon].
	Abandoned error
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
	log          Log // a copy, to spare the hot paths an indirection
	limit        *shm.Word64
	gate         *shm.Word64 // the readers'
	stopped      atomic.Pointer[error]
	maxPayload   int
	selfCleaning bool // an exclusive writer that zeroes its own way; otherwise the Flow does
	mark         head // of a frame that is being written
	tag          Tag

	cursor cursor // the exclusive writer's; a concurrent one never has room there

	shared    shared
	exclusive bool
	claims    shm.Word64 // open ones
	flow      *Flow      // nil if the driver runs it
	ringer    bell.Ringer
	abandoned error
	counters  *shm.Mapping // keeps limit alive
	_         [shm.CacheLine]byte
}

// NewWriter returns a writer. The caller has checked that LimitID is a counter.
func NewWriter(cfg WriterConfig) *Writer {
	l := cfg.Log
	tag := cfg.Tag
	if !l.extended || cfg.Exclusive {
		tag = NoTag
	}
	w := &Writer{
		log:        *l,
		limit:      cfg.Counters.Values.Word64(int(cfg.LimitID) * recordLength),
		gate:       l.readers.gate,
		maxPayload: l.mtu - HeaderLength,
		shared:     newShared(l, tag),
		mark:       tag.mark(),
		tag:        tag,
		abandoned:  cfg.Abandoned,
		exclusive:  cfg.Exclusive,
		ringer:     cfg.Ringer,
		counters:   cfg.Counters.Mapping,
	}
	if l.extended && cfg.RunsFlow {
		w.flow = l.Flow(cfg.Counters.Values, cfg.LimitID, cfg.Tag, cfg.Ringer)
	}
	if w.exclusive {
		w.moveTo(place(l.RawTail(int(l.ActiveTermCount()))))
		w.selfCleaning = l.extended && l.load32(offSelfCleaning) != 0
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
func (w *Writer) Stop(err error) {
	w.stopped.CompareAndSwap(nil, &err)
	w.shared.horizon.Store(0)
}

// Err returns the error given to Stop, or nil.
func (w *Writer) Err() error {
	if err := w.stopped.Load(); err != nil {
		return *err
	}
	return nil
}

// Claiming reports whether any claim is open.
func (w *Writer) Claiming() bool { return w.claims.Load() > 0 }

// watched follows every commit, and reports whether wake must. With nobody asleep it is
// one load of a line that nobody writes.
func (w *Writer) watched() bool { return w.gate.Load() != 0 }

// published is watched and wake, for the paths on which a call costs little.
func (w *Writer) published(end int64) (int64, error) {
	if w.watched() {
		return w.wake(end)
	}
	return end, nil
}

// wake wakes the readers of a commit, and fails it if the driver had given up waiting for it.
//
//go:noinline
func (w *Writer) wake(end int64) (int64, error) {
	w.wakeReaders()
	if end > w.log.Abandoned() {
		w.Stop(w.abandoned)
		return 0, w.abandoned // an earlier Stop's error would say that nothing was published
	}
	return end, nil
}

func (w *Writer) wakeReaders() { w.log.readers.WakeAt(NoEndOfStream, w.ringer) }

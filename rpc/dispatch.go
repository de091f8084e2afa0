package rpc

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/duplex"
)

const (
	// A call that takes longer than this is worth a goroutine.
	slowCall = 20 * time.Microsecond
	// quickStreak is how many calls in a row must be quicker than that before the reader runs one itself again.
	quickStreak = 256
	// takeoverInterval is how often the reader is checked for being stuck in a call.
	takeoverInterval = time.Millisecond
	// After a call that takes longer than that, the streak does not start for this long. So takeovers can
	// delay other calls for only a small share of the time.
	takeoverPause = 100 * takeoverInterval
)

// A dispatcher reads a connection's requests and runs its calls.
//
// Waking a goroutine costs more than the rest of a quick call, so the goroutine that reads also runs the calls,
// for as long as they are quick. If one turns out not to be, a timer gives the job of reading to a new
// goroutine, and later calls get a goroutine each. The timer stops while the connection is idle.
type dispatcher struct {
	link      *duplex.Conn
	onMessage func([]byte) error

	// These belong to the goroutine that is reading.
	queue []*serverCall
	next  int

	// step is odd while the reader runs a call. Whoever makes it even again is the reader from then on.
	step     atomic.Uint64
	watched  atomic.Uint64 // step when the timer was set
	watching atomic.Bool
	timer    *time.Timer
	owed     atomic.Int32 // what is left of quickStreak
	pausedTo atomic.Int64 // the end of takeoverPause, from epoch
}

func (d *dispatcher) start(link *duplex.Conn, onMessage func([]byte) error) {
	d.link, d.onMessage = link, onMessage
	d.timer = time.AfterFunc(time.Hour, d.watch)
	d.timer.Stop()
	go d.read()
}

// add queues a call. It is for onMessage.
func (d *dispatcher) add(call *serverCall) { d.queue = append(d.queue, call) }

// read returns when the connection has ended, or another goroutine has taken over.
func (d *dispatcher) read() {
	for ended := false; d.runQueue() && !ended; {
		d.link.Wait(d.link.Context())
		_, err := d.link.Poll(d.onMessage, pollLimit)
		ended = err != nil
	}
}

// runQueue starts the queued calls, and reports whether this goroutine is still the reader.
func (d *dispatcher) runQueue() bool {
	spawned := false
	for d.next < len(d.queue) {
		call := d.queue[d.next]
		d.queue[d.next] = nil
		d.next++
		if d.owed.Load() > 0 {
			go d.run(call)
			spawned = true
			continue
		}
		step := d.step.Add(1)
		d.setTimer(step)
		if d.run(call); !d.step.CompareAndSwap(step, step+1) {
			return false
		}
	}
	d.queue, d.next = d.queue[:0], 0
	if spawned {
		runtime.Gosched() // the calls are queued behind this goroutine, which is about to spin
	}
	return true
}

var epoch = time.Now() // time.Since reads one clock, where time.Now reads two

func (d *dispatcher) run(call *serverCall) {
	start := time.Since(epoch)
	call.run()
	end := time.Since(epoch)
	if end-start > slowCall {
		d.noteSlow(end, end-start)
	} else if d.owed.Load() > 0 && int64(end) > d.pausedTo.Load() {
		d.owed.Add(-1)
	}
}

func (d *dispatcher) noteSlow(now, took time.Duration) {
	if d.owed.Store(quickStreak); took >= takeoverInterval {
		d.pausedTo.Store(int64(now + takeoverPause))
	}
}

func (d *dispatcher) setTimer(step uint64) {
	if !d.watching.Load() && !d.watching.Swap(true) {
		d.watched.Store(step)
		d.timer.Reset(takeoverInterval)
	}
}

// watch runs on the timer's goroutine, which becomes the reader if the last one is stuck.
func (d *dispatcher) watch() {
	watched := d.watched.Load()
	d.watching.Store(false) // before step is loaded, so that either this or the reader sets the timer again
	switch step := d.step.Load(); {
	case step != watched:
		d.setTimer(step)
	case step%2 == 1 && d.step.CompareAndSwap(step, step+1):
		d.noteSlow(time.Since(epoch), takeoverInterval)
		d.read()
	}
}

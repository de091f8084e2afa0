//go:build linux

package main

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
	"github.com/aeron/aeron/internal/testkit/netns"
)

const (
	longestFrame = 1514 // an Ethernet header and the default MTU

	// The relay wakes for its timer at most this often, and so handles a fast link's frames in batches.
	relayTick = 50 * time.Microsecond
	// An idle relay looks this often whether it has been closed.
	relayIdle = 50 * time.Millisecond
)

// An emulator is a link between two namespaces. It relays frames between their TAP devices, as late
// as a linkmodel.Link for each direction says.
type emulator struct {
	taps   [2]*os.File
	closed atomic.Bool
	done   chan struct{}

	mu   sync.Mutex
	ways [2]way // by the end that sends
}

// A way is one direction of an emulator.
type way struct {
	from, to int // descriptors
	link     *linkmodel.Link
	frames   []frame // in order of arrival
	spare    [][]byte
}

type frame struct {
	bytes   []byte
	arrival clock.Mono
}

// emulate joins a and b, whose addresses become netns.AddrA and netns.AddrB.
func emulate(a, b *netns.Namespace, c linkmodel.Config, seed uint64) (*emulator, error) {
	taps, err := netns.Taps(a, b)
	if err != nil {
		return nil, err
	}
	e := &emulator{taps: taps, done: make(chan struct{})}
	for i := range e.ways {
		e.ways[i] = way{from: int(taps[i].Fd()), to: int(taps[1-i].Fd()), link: linkmodel.New(c, seed+uint64(i))}
	}
	go e.relay()
	return e, nil
}

// takeCounts returns what became of the frames from a to b since the last call.
func (e *emulator) takeCounts() (counts linkmodel.Counts) {
	e.mu.Lock()
	defer e.mu.Unlock()
	counts, e.ways[0].link.Counts = e.ways[0].link.Counts, counts
	return counts
}

func (e *emulator) close() error {
	e.closed.Store(true)
	<-e.done
	return errors.Join(e.taps[0].Close(), e.taps[1].Close())
}

// relay runs at real-time priority if it may. A relay that waited for a processor would take the
// frames of that time as one burst, and drop what a real link had carried.
func (e *emulator) relay() {
	defer close(e.done)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.SchedGetAttr(0, 0); err == nil {
		_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1, Flags: unix.SCHED_FLAG_RESET_ON_FORK}, 0)
		defer func() { _ = unix.SchedSetAttr(0, usual, 0) }()
	}
	polled := []unix.PollFd{{Fd: int32(e.ways[0].from), Events: unix.POLLIN}, {Fd: int32(e.ways[1].from), Events: unix.POLLIN}}
	for !e.closed.Load() {
		e.mu.Lock()
		for i := range e.ways {
			if polled[i].Revents != 0 {
				e.ways[i].accept()
			}
		}
		next := min(e.ways[0].deliver(), e.ways[1].deliver())
		e.mu.Unlock()
		timeout := unix.NsecToTimespec(int64(min(max(next.Sub(clock.Tick()), relayTick), relayIdle)))
		_, _ = unix.Ppoll(polled, &timeout, nil) // an interruption is only an early return
	}
}

// accept offers the link the frames that wait in the sending device, a bounded number at a time.
func (w *way) accept() {
	for range 256 {
		if len(w.spare) == 0 {
			w.spare = append(w.spare, make([]byte, longestFrame))
		}
		last := len(w.spare) - 1
		n, err := unix.Read(w.from, w.spare[last][:longestFrame])
		if err != nil {
			return
		}
		if arrival, ok := w.link.Send(clock.Tick(), n); ok {
			w.frames, w.spare = append(w.frames, frame{w.spare[last][:n], arrival}), w.spare[:last]
		}
	}
}

// deliver hands over the frames that have arrived, and returns when the next one does.
func (w *way) deliver() clock.Mono {
	for now := clock.Tick(); len(w.frames) > 0; w.frames = w.frames[1:] {
		f := w.frames[0]
		if f.arrival > now {
			return f.arrival
		}
		_, _ = unix.Write(w.to, f.bytes) // a frame that the device refuses is lost
		w.spare = append(w.spare, f.bytes)
	}
	return clock.Never
}

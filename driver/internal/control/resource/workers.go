// Package resource manages what streams are made of: logs and counters. Its
// workers do everything slow on the conductor's behalf: making, growing and deleting
// logs, looking up names, and opening sockets.
package resource

import (
	"context"
	"sync"
)

// maxLookups bounds the names that are being resolved at one time.
const maxLookups = 1024

// Workers runs jobs in lanes, so that one kind of slow work never delays
// another, and carries their completions back to the conductor. A lane has
// goroutines only while it has jobs.
type Workers struct {
	// Names runs its jobs side by side; every other lane runs them in order.
	Names *Lane
	// Sockets opens and closes sockets.
	Sockets *Lane

	files, largeFiles, images, growth *Lane

	ctx     context.Context
	cancel  context.CancelFunc
	inline  bool
	wake    func()
	running sync.WaitGroup

	mu       sync.Mutex
	finished []func()
	spare    []func()
}

// NewWorkers returns workers that call wake when a completion is waiting. If
// inline is set, work runs on the caller, which makes the driver deterministic.
func NewWorkers(inline bool, wake func()) *Workers {
	w := &Workers{inline: inline, wake: wake}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	lane := func(width int) *Lane { return &Lane{workers: w, width: width} }
	w.Names, w.Sockets = lane(maxLookups), lane(1)
	w.files, w.largeFiles, w.images, w.growth = lane(1), lane(1), lane(1), lane(1)
	return w
}

// Context ends when the workers stop.
func (w *Workers) Context() context.Context { return w.ctx }

// Complete runs the completions of finished jobs and returns their number.
// Only the conductor calls it.
func (w *Workers) Complete() int {
	w.mu.Lock()
	batch := w.finished
	w.finished = w.spare
	w.mu.Unlock()
	for _, done := range batch {
		done()
	}
	clear(batch)
	w.spare = batch[:0]
	return len(batch)
}

// Stop cancels lookups and new logs, and waits for the other jobs.
func (w *Workers) Stop() {
	w.cancel()
	w.running.Wait()
}

func (w *Workers) run(j job) {
	j.work()
	w.mu.Lock()
	w.finished = append(w.finished, j.done)
	first := len(w.finished) == 1
	w.mu.Unlock()
	if first {
		w.wake()
	}
}

type job struct{ work, done func() }

// Lane is a queue of jobs of one kind.
type Lane struct {
	workers *Workers
	width   int

	mu     sync.Mutex
	queue  []job
	active int
}

// Go runs work in the lane, and then done from [Workers.Complete].
func (l *Lane) Go(work, done func()) {
	if l.workers.inline {
		l.workers.run(job{work, done})
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, job{work, done})
	if l.active < l.width {
		l.active++
		l.workers.running.Go(l.serve)
	}
}

func (l *Lane) serve() {
	for {
		l.mu.Lock()
		if len(l.queue) == 0 {
			l.active--
			l.mu.Unlock()
			return
		}
		j := l.queue[0]
		l.queue[0] = job{}
		l.queue = l.queue[1:]
		l.mu.Unlock()
		l.workers.run(j)
	}
}

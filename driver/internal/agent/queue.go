package agent

import (
	"sync"
	"sync/atomic"
)

// Queue carries values from any goroutine to one agent, in order, and wakes that agent. It has no
// bound, so two agents can never wait for each other; whoever pushes on behalf of a remote peer
// must bound what it has outstanding.
type Queue[T any] struct {
	reader  *Poller
	pending atomic.Bool

	mu    sync.Mutex
	items []T

	spare []T // the reader's half of the double buffer
}

// NewQueue returns an empty queue whose reader sleeps on p.
func NewQueue[T any](p *Poller) *Queue[T] { return &Queue[T]{reader: p} }

// Push appends v. It never blocks for long and is safe from any goroutine.
func (q *Queue[T]) Push(v T) {
	q.mu.Lock()
	q.items = append(q.items, v)
	q.pending.Store(true)
	q.mu.Unlock()
	q.reader.Wake()
}

// Drain passes everything pushed so far to handle and returns how much that was. Only the reader
// may call it. What handle pushes waits for the next call.
func (q *Queue[T]) Drain(handle func(T)) int {
	if !q.pending.Load() {
		return 0
	}
	q.mu.Lock()
	batch := q.items
	q.items = q.spare[:0]
	q.pending.Store(false)
	q.mu.Unlock()

	for _, v := range batch {
		handle(v)
	}
	clear(batch)
	q.spare = batch
	return len(batch)
}

package main

import (
	"sync"

	"github.com/aeron/aeron"
)

// A batch takes no more once it holds this much.
const (
	maxBatchBytes = 1 << 20
	maxBatchItems = 8192
)

// tailItem is a message, or the news that some were missed.
type tailItem struct {
	aeron.Message
	gap *aeron.GapError
}

// batch is what came while the one before was being printed.
type batch struct {
	items   []tailItem
	data    []byte // of the items
	dropped int    // after the last item
}

// backlog is the bounded queue between the reader of aeron tail, which never waits for it, and the printer.
type backlog struct {
	mu      sync.Mutex
	changed sync.Cond
	next    batch
	closed  bool
}

func newBacklog() *backlog {
	q := &backlog{}
	q.changed.L = &q.mu
	return q
}

func (b *batch) full() bool { return len(b.items) >= maxBatchItems || len(b.data) >= maxBatchBytes }

func (q *backlog) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.next.full()
}

// add queues a copy of item or counts it as dropped, and reports which.
func (q *backlog) add(item tailItem) (queued bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := &q.next
	if b.full() {
		b.dropped++
		return false
	}
	b.data = append(b.data, item.Data...)
	item.Data = b.data[len(b.data)-len(item.Data):]
	b.items = append(b.items, item)
	q.changed.Signal()
	return true
}

func (q *backlog) drop(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.next.dropped += n
	q.changed.Signal()
}

func (q *backlog) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Signal()
}

// batches yields all that is queued, as it comes, until close. Each batch is borrowed until the next.
func (q *backlog) batches(yield func(*batch) bool) {
	var taken batch
	for open := true; open; {
		q.mu.Lock()
		for len(q.next.items) == 0 && q.next.dropped == 0 && !q.closed {
			q.changed.Wait()
		}
		taken, q.next, open = q.next, batch{items: taken.items[:0], data: taken.data[:0]}, !q.closed
		q.mu.Unlock()
		if !yield(&taken) {
			return
		}
	}
}

package client

import "sync"

// callbacks runs the program's callbacks one at a time, in order, and never
// under the conductor's lock: on a goroutine that lives while there are any, or
// in invoker mode from DoWork.
type callbacks struct {
	inline bool

	mu      sync.Mutex
	queue   []func()
	running bool
}

func (q *callbacks) add(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queue = append(q.queue, fn)
	if !q.inline && len(q.queue) == 1 && !q.running {
		go q.run()
	}
}

// run calls what is queued, unless another call of run is doing so, and returns how many it called.
func (q *callbacks) run() (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running {
		return 0
	}
	q.running = true
	defer func() {
		// Some are left only if a callback ended its goroutine, as t.Fatal does.
		if q.running = false; !q.inline && len(q.queue) > 0 {
			go q.run()
		}
	}()
	for ; len(q.queue) > 0; n++ {
		fn := q.queue[0]
		q.queue[0], q.queue = nil, q.queue[1:]
		q.call(fn)
	}
	return n
}

func (q *callbacks) call(fn func()) {
	q.mu.Unlock()
	defer q.mu.Lock() // also when fn panics
	fn()
}

// Callback queues one of the program's callbacks.
func (c *Conductor) Callback(fn func()) { c.callbacks.add(fn) }

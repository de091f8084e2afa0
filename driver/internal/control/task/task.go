// Package task runs the conductor's commands so that one which has to wait, for
// a name, a file or a socket, holds up only the commands that depend on it.
//
// A task is a step function. When it lacks something it returns [ErrWait], and
// is later run again from the top. So it checks the driver's state afresh after
// every wait, and changes that state only once nothing is left to wait for.
// Everything here belongs to the conductor's goroutine.
package task

import (
	"errors"
	"slices"
)

// ErrWait is returned by a step that has arranged to be run again.
var ErrWait = errors.New("task is waiting")

// Key names something that only one task at a time may hold, such as an address.
type Key struct {
	Kind string
	Name string
	ID   int64
}

// Dependencies says which earlier tasks a task waits for.
type Dependencies struct {
	// Holds makes the task wait for earlier holders, and later tasks wait for it.
	Holds []Key
	// After only makes the task wait for earlier holders.
	After []Key
}

// Task is one command in progress.
type Task struct {
	scheduler *Scheduler
	step      func(*Task) error
	done      func(error)
	holds     []Key
	blockers  int
	followers []*Task
	deferred  []func()
}

// Defer has f run when the task ends, however it ends.
func (t *Task) Defer(f func()) { t.deferred = append(t.deferred, f) }

// unblock records that one of the things that the task waits for has happened.
func (t *Task) unblock() {
	if t.blockers--; t.blockers == 0 {
		t.scheduler.ready = append(t.scheduler.ready, t)
	}
}

// Scheduler orders tasks. The zero value is ready to use.
type Scheduler struct {
	holder  map[Key]*Task
	ready   []*Task
	pending int
}

// Pending returns the number of tasks that have not ended.
func (s *Scheduler) Pending() int { return s.pending }

// Ready reports whether Run has work.
func (s *Scheduler) Ready() bool { return len(s.ready) > 0 }

// HeldWith returns all the keys of the last task that was submitted with key, unless it has ended.
func (s *Scheduler) HeldWith(key Key) []Key {
	if t := s.holder[key]; t != nil {
		return t.holds
	}
	return nil
}

// Submit starts a task, at once unless its dependencies make it wait. When step
// returns anything but [ErrWait], done is given that result.
func (s *Scheduler) Submit(deps Dependencies, step func(*Task) error, done func(error)) {
	if s.holder == nil {
		s.holder = make(map[Key]*Task)
	}
	t := &Task{scheduler: s, step: step, done: done, holds: deps.Holds}
	for _, key := range slices.Concat(deps.Holds, deps.After) {
		if earlier := s.holder[key]; earlier != nil {
			earlier.followers = append(earlier.followers, t)
			t.blockers++
		}
	}
	for _, key := range deps.Holds {
		s.holder[key] = t
	}
	s.pending++
	if t.blockers == 0 {
		s.run(t)
	}
}

// Later makes the next Run call f. It is for work that must follow a change in progress.
func (s *Scheduler) Later(f func()) {
	s.pending++
	s.ready = append(s.ready, &Task{step: func(*Task) error { f(); return nil }, done: func(error) {}})
}

// Run steps the tasks that can go on, and returns how many there were.
func (s *Scheduler) Run() int {
	n := 0
	for ; n < len(s.ready); n++ {
		s.run(s.ready[n])
	}
	clear(s.ready)
	s.ready = s.ready[:0]
	return n
}

func (s *Scheduler) run(t *Task) {
	err := t.step(t)
	if errors.Is(err, ErrWait) {
		return
	}
	for _, f := range slices.Backward(t.deferred) {
		f()
	}
	t.done(err)
	for _, key := range t.holds {
		if s.holder[key] == t {
			delete(s.holder, key)
		}
	}
	for _, follower := range t.followers {
		follower.unblock()
	}
	s.pending--
}

// Gate is where tasks wait for a change of state. The zero value is ready to use.
type Gate struct {
	waiting []*Task
}

// Wait parks t until the next Open. The step must return the result.
func (g *Gate) Wait(t *Task) error {
	t.blockers++
	g.waiting = append(g.waiting, t)
	return ErrWait
}

// Open lets the parked tasks run again, in the order in which they came.
func (g *Gate) Open() {
	for _, t := range g.waiting {
		t.unblock()
	}
	g.waiting = nil
}

// Executor runs work on another goroutine, and then done on the conductor's.
type Executor interface {
	Go(work, done func())
}

// Future is a result that a task fetches once, however often its step runs.
// The zero value is ready to use.
type Future[T any] struct {
	ready bool
	value T
	err   error
}

// Await returns the result of work. The first call starts it on ex, and
// returns [ErrWait].
func (f *Future[T]) Await(t *Task, ex Executor, work func() (T, error)) (T, error) {
	if f.ready {
		return f.value, f.err
	}
	t.blockers++
	ex.Go(func() { f.value, f.err = work() }, func() {
		f.ready = true
		t.unblock()
	})
	var none T
	return none, ErrWait
}

// Take returns the value, if the work has succeeded, and resets the future.
func (f *Future[T]) Take() (value T, ok bool) {
	value, ok = f.value, f.ready && f.err == nil
	*f = Future[T]{}
	return value, ok
}

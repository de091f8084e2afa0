package park

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestWaitersTakeTurns(t *testing.T) {
	var (
		queue   Queue
		tickets atomic.Int64
		running sync.WaitGroup
	)
	queue.Init(new(Group), 0)
	take := func() bool { n := tickets.Load(); return n > 0 && tickets.CompareAndSwap(n, n-1) }
	for range 100 {
		running.Go(func() {
			if err := queue.Wait(t.Context(), take, func() bool { return true }); err != nil {
				t.Error(err)
			}
		})
	}
	for range 100 {
		tickets.Add(1)
		queue.Notify()
	}
	if running.Wait(); tickets.Load() != 0 {
		t.Fatal("a waiter returned without its ticket")
	}
}

// Whether or not a ring was promised, a change that rings nobody is found.
func TestSilentChangeIsFound(t *testing.T) {
	for _, promised := range []bool{false, true} {
		var queue Queue
		queue.Init(new(Group), 0)
		var changed atomic.Bool
		time.AfterFunc(15*time.Millisecond, func() { changed.Store(true) })
		if err := queue.Wait(t.Context(), changed.Load, func() bool { return promised }); err != nil || !changed.Load() {
			t.Fatal(err)
		}
	}
}

func TestContextEndsTheWaitAndTheQueue(t *testing.T) {
	var queue Queue
	queue.Init(new(Group), 0)
	var running sync.WaitGroup
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	for range 3 {
		running.Go(func() {
			never := func() bool { return false }
			if err := queue.Wait(ctx, never, never); !errors.Is(err, context.DeadlineExceeded) {
				t.Error(err)
			}
		})
	}
	running.Wait()
}

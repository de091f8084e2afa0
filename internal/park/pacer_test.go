package park

import (
	"context"
	"sync"
	"testing"
	"time"
)

func TestNapsLastTheirTime(t *testing.T) {
	var sleepers sync.WaitGroup
	for i := range 40 { // more than there are timers to reuse
		sleepers.Go(func() {
			for range 5 {
				start, period := time.Now(), time.Duration(30*i)*time.Microsecond
				if nap(period); time.Since(start) < period {
					t.Errorf("a nap of %v took %v", period, time.Since(start))
				}
			}
		})
	}
	sleepers.Wait()
}

func TestBriskQueueSeesChangesAndItsContext(t *testing.T) {
	q := new(Queue)
	q.Init(new(Group), 0)
	q.Brisk = true
	unsure := func() bool { return false }
	for _, delay := range []time.Duration{time.Millisecond, 100 * time.Microsecond, time.Millisecond, 2 * briskFor} {
		due := time.Now().Add(delay)
		if err := q.Wait(t.Context(), func() bool { return time.Now().After(due) }, unsure); err != nil || time.Now().Before(due) {
			t.Errorf("a wait of %v ends %v early, with %v", delay, time.Until(due), err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := q.Wait(ctx, unsure, unsure); err != context.DeadlineExceeded || brisk.Load() != 0 {
		t.Errorf("the wait ends with %v, and %d still count as brisk", err, brisk.Load())
	}
}

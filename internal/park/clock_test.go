package park

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// In a synctest bubble the clock stands still while a goroutine runs, as a coarse clock does between its ticks.
func TestIdleWaitSleepsThoughTheClockStandsStill(t *testing.T) {
	for _, pause := range []time.Duration{0, time.Microsecond} {
		synctest.Test(t, func(t *testing.T) {
			var queue Queue
			queue.Init(new(Group), pause)
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			attempts := 0
			try := func() bool { attempts++; return attempts > 100_000 }
			if err := queue.Wait(ctx, try, func() bool { return false }); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("with a pause of %v, the wait was still spinning after %d attempts", pause, attempts)
			}
		})
	}
}

func TestLongWaitsPollTogether(t *testing.T) {
	due, group := map[clock.Mono]bool{}, Group{IdlePoll: 20 * time.Millisecond}
	if period := group.pollPeriod(0, longWait/2, 8); period != lonePoll {
		t.Errorf("a shorter wait polls every %v", period)
	}
	for now := clock.Mono(0); now < clock.Mono(0).Add(group.IdlePoll); now = now.Add(100 * time.Microsecond) {
		due[now.Add(group.pollPeriod(now, longWait+now.Sub(0), 8))] = true
	}
	if len(due) != 1 {
		t.Errorf("waiters that slept within one step wake at %d times", len(due))
	}
}

package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSpinLastsUntilItsEnd(t *testing.T) {
	end := Tick().Add(200 * time.Microsecond)
	if got := SpinUntil(end); got < end {
		t.Fatalf("the spin ended %v early", end.Sub(got))
	}
}

// In a synctest bubble the clock stands still while a goroutine runs, as a coarse clock does between its ticks.
func TestSpinDoesNotWaitForACoarseClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := Tick().Add(8 * time.Microsecond)
		if got := SpinUntil(end); got != end {
			t.Fatalf("the spin ended at %d, want %d", got, end)
		}
	})
}

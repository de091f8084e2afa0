package idle

import (
	"testing"
	"time"
)

func TestBackoffPhases(t *testing.T) {
	b := &Backoff{Spins: 2, Yields: 1, MinSleep: time.Microsecond, MaxSleep: 3 * time.Microsecond}
	for range 2 {
		for turn, want := range []time.Duration{0, 0, 0, 1000, 2000, 3000, 3000} {
			if b.Idle(0); b.period != want {
				t.Fatalf("turn %d slept %v, want %v", turn, b.period, want)
			}
		}
		b.Idle(1)
	}
}

func TestSleepsOnlyWithoutWork(t *testing.T) {
	Sleep(time.Hour).Idle(1)
	start := time.Now()
	for range 100 {
		Sleep(200 * time.Microsecond).Idle(0)
	}
	// Signals may cut some of the sleeps short.
	if took := time.Since(start); took < 2*time.Millisecond {
		t.Errorf("20ms of sleeps took %v", took)
	}
}

func TestIdlingAllocatesNothing(t *testing.T) {
	for _, s := range []Strategy{Spin{}, Yield{}, Sleep(1), NewBackoff()} {
		if n := testing.AllocsPerRun(40, func() { s.Idle(0) }); n != 0 {
			t.Errorf("%T allocates %v times", s, n)
		}
	}
}

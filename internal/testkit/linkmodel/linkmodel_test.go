package linkmodel

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

func TestBurstFillsTheQueueAndLeavesAtTheRate(t *testing.T) {
	l := New(Config{Rate: 8 * Mbit, Delay: 10 * time.Millisecond, Queue: 5000}, 1)
	for i := 1; i <= 8; i++ {
		at, ok := l.Send(0, 1000)
		if want := clock.Mono(0).Add(time.Duration(10+i) * time.Millisecond); ok != (i <= 5) || ok && at != want {
			t.Errorf("packet %d: arrives %v at %v", i, ok, at)
		}
	}
	if want := (Counts{Offered: 8, Dropped: 3, Bytes: 5000}); l.Counts != want {
		t.Errorf("counts are %+v, want %+v", l.Counts, want)
	}
	if _, ok := l.Send(clock.Mono(time.Millisecond), 1000); !ok {
		t.Error("the queue has no room after one packet has left")
	}
}

func TestFastLinkKeepsFractionsOfANanosecond(t *testing.T) {
	l := New(Config{Rate: 100 * Gbit}, 1)
	for range 1000 {
		l.Send(0, 70)
	}
	if got := l.Backlog(0); got < 5599 || got > 5600 {
		t.Errorf("70,000 bytes at 100 Gbit/s take %v, want 5.6µs", got)
	}
}

func TestRandomLossFollowsTheSeed(t *testing.T) {
	a, b := New(Config{Loss: 0.1}, 7), New(Config{Loss: 0.1}, 7)
	for i := range 10000 {
		_, first := a.Send(0, 100)
		if _, second := b.Send(0, 100); first != second {
			t.Fatalf("packet %d fared differently with the same seed", i)
		}
	}
	if a.Lost < 900 || a.Lost > 1100 || a.Dropped != 0 {
		t.Errorf("counts are %+v, want about 1000 lost", a.Counts)
	}
}

func TestShorterDelayKeepsTheOrder(t *testing.T) {
	l := New(Config{Delay: time.Second}, 1)
	first, _ := l.Send(0, 100)
	l.Delay = 0
	if second, _ := l.Send(1, 100); second < first {
		t.Errorf("the second packet arrives at %v, the first at %v", second, first)
	}
}

package loss

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const start = clock.Mono(time.Hour)

func ask(g *Gaps, now clock.Mono) (ranges []Range, lost int64) {
	g.Ask(now, func(r Range, n int64) { ranges, lost = append(ranges, r), lost+n })
	return ranges, lost
}

func TestGapsAgreeWithABitmap(t *testing.T) {
	const size = 200
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		g, have, high := NewGaps(0, &Timing{}), make([]bool, size+1), int64(0)
		for range 300 {
			from := r.Int64N(size - 5)
			x := Range{from, from + 1 + r.Int64N(5)}
			if r.IntN(20) == 0 {
				g.Reach(from, start)
				high = max(high, from)
				continue
			}
			if got, want := g.Wants(x), slices.Contains(have[x.Start:x.End], false); got != want {
				t.Fatalf("seed %d: Wants(%v) = %v", seed, x, got)
			}
			fresh := !slices.Contains(have[x.Start:x.End], true)
			if taken, open := g.Take(x, start); taken != fresh || open != (fresh && !have[x.End]) {
				t.Fatalf("seed %d: Take(%v) = %v, %v", seed, x, taken, open)
			}
			for i := x.Start; fresh && i < x.End; i++ {
				have[i], high = true, max(high, x.End)
			}
			if want := int64(slices.Index(have, false)); g.Rebuilt() != want || g.HighWaterMark() != high {
				t.Fatalf("seed %d: rebuilt %d of %d, want %d of %d", seed, g.Rebuilt(), g.HighWaterMark(), want, high)
			}
		}
	}
}

func TestGapsAreBoundedAndStillFill(t *testing.T) {
	g := NewGaps(0, &Timing{})
	const end = 10 * MaxGaps
	for i := int64(1); i < end; i += 2 {
		g.Take(Range{i, i + 1}, start)
	}
	if len(g.gaps) > MaxGaps+1 {
		t.Fatalf("%d gaps", len(g.gaps))
	}
	if ranges, _ := ask(g, start); len(ranges) != askBatch {
		t.Fatalf("asked for %d at once", len(ranges))
	}
	for i := range int64(end) {
		g.Take(Range{i, i + 1}, start)
	}
	if g.Rebuilt() != end {
		t.Fatalf("rebuilt to %d", g.Rebuilt())
	}
}

func TestEveryGapIsAskedForAndCountedOnce(t *testing.T) {
	timing := &Timing{Delay: time.Microsecond}
	timing.OnRTT(time.Millisecond)
	g := NewGaps(0, timing)
	g.Take(Range{100, 200}, start)
	g.Take(Range{300, 400}, start)
	if ranges, _ := ask(g, start); ranges != nil {
		t.Fatalf("asked for %v before the delay", ranges)
	}
	if ranges, lost := ask(g, g.Deadline()); !slices.Equal(ranges, []Range{{0, 100}, {200, 300}}) || lost != 200 {
		t.Fatalf("asked for %v, lost %d", ranges, lost)
	}
	g.Take(Range{0, 50}, start)
	g.Take(Range{200, 300}, start)
	last, wait := start, time.Millisecond
	for range 20 {
		now := g.Deadline()
		ranges, lost := ask(g, now)
		if ranges == nil {
			continue
		}
		if !slices.Equal(ranges, []Range{{50, 100}}) || lost != 0 || now.Sub(last) < wait || now.Sub(last) > maxRetry {
			t.Fatalf("after %v asked for %v, lost %d", now.Sub(last), ranges, lost)
		}
		last, wait = now, now.Sub(last)
	}
	if wait != maxRetry {
		t.Fatalf("the wait grew to %v", wait)
	}
}

func TestGroupBackoffIsMostlyLate(t *testing.T) {
	timing := &Timing{GroupSize: 10, MaxBackoff: 10 * time.Millisecond, Rand: rand.New(rand.NewPCG(1, 1))}
	early := 0
	for range 1000 {
		g := NewGaps(0, timing)
		g.Reach(32, start)
		switch wait := g.Deadline().Sub(start); {
		case wait > timing.MaxBackoff:
			t.Fatalf("waits %v", wait)
		case wait < timing.MaxBackoff/2:
			early++
		}
	}
	if early < 120 || early > 200 { // the distribution gives 16%
		t.Fatalf("%d of 1000 ask in the first half", early)
	}
}

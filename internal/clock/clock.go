// Package clock supplies the time that protocol code is handed. Timeouts run on
// the monotonic reading, so a step of the wall clock harms nobody; the wall
// reading is only written where Aeron's formats ask for a date.
package clock

import (
	"math"
	"sync/atomic"
	"time"
)

// Mono is a monotonic reading in nanoseconds. Every clock starts far above
// zero, so the zero Mono is always long ago.
type Mono int64

// Never is later than every reading.
const Never Mono = math.MaxInt64

const origin = Mono(365 * 24 * time.Hour)

// Add returns m+d, or Never if that would overflow.
func (m Mono) Add(d time.Duration) Mono {
	if d > 0 && m > Never-Mono(d) {
		return Never
	}
	return m + Mono(d)
}

// Sub returns the time from earlier to m.
func (m Mono) Sub(earlier Mono) time.Duration { return time.Duration(m - earlier) }

// Now is one reading of both clocks.
type Now struct {
	Mono   Mono
	WallMs int64 // milliseconds since 1970
}

// Clock is a source of time that any goroutine may read.
type Clock interface {
	Now() Now
}

// System reads the operating system's clocks.
var System Clock = system{}

type system struct{}

// stalledReadings is how many equal readings in a row show that the clock is
// coarse. They take a few microseconds, in which any fine clock advances.
const stalledReadings = 200

// SpinUntil keeps the processor busy until the system's clock reads t, which
// should be microseconds away, and returns its reading then. Some clocks advance
// only every few milliseconds. SpinUntil does not wait for their next tick, and
// returns t.
func SpinUntil(t Mono) Mono {
	for last, repeats := Mono(0), 0; repeats < stalledReadings; repeats++ {
		now := Tick()
		if now >= t {
			return now
		}
		if now != last {
			last, repeats = now, 0
		}
	}
	return t
}

// Fake is a Clock that moves only when told to. The zero value is ready to use.
type Fake struct {
	elapsed, step atomic.Int64
}

const fakeEpochMs = 1_700_000_000_000

// Now returns the fake time.
func (f *Fake) Now() Now {
	elapsed := f.elapsed.Load()
	wall := time.Duration(elapsed + f.step.Load())
	return Now{Mono: origin + Mono(elapsed), WallMs: fakeEpochMs + wall.Milliseconds()}
}

// Advance moves both clocks forward by d.
func (f *Fake) Advance(d time.Duration) { f.elapsed.Add(int64(d)) }

// StepWall moves only the wall clock, in either direction.
func (f *Fake) StepWall(d time.Duration) { f.step.Add(int64(d)) }

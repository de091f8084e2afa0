//go:build !windows

package clock

import "time"

var start = time.Now()

func (system) Now() Now {
	t := time.Now()
	return Now{Mono: origin + Mono(t.Sub(start)), WallMs: t.UnixMilli()}
}

// Tick reads only the system's monotonic clock, at half the cost of [System].
func Tick() Mono { return origin + Mono(time.Since(start)) }

// Time converts a reading of the system's clock to a time.Time, for use as a deadline.
func (m Mono) Time() time.Time { return start.Add(m.Sub(origin)) }

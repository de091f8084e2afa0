package pacing

import (
	"math"

	"github.com/aeron/aeron/internal/clock"
)

// The constants of CUBIC (RFC 9438).
const (
	cubicGrowth = 0.4
	cubicKeep   = 0.7
	renoGrowth  = 3 * (1 - cubicKeep) / (1 + cubicKeep)
)

// A cubic is the window, in packets, that a TCP flow would have in our place.
type cubic struct {
	window float64
	reno   float64 // what Reno would have
	peak   float64 // the window before the last loss
	toPeak float64 // seconds until the curve is back there; negative once it is past
	cutAt  clock.Mono
}

func newCubic(window float64, now clock.Mono) cubic {
	return cubic{window: window, reno: window, peak: window, cutAt: now}
}

// grow takes the packets that have landed in the given seconds.
func (c *cubic) grow(packets, seconds float64) {
	c.toPeak -= seconds
	c.reno += renoGrowth * packets / c.window
	curve := c.peak - cubicGrowth*c.toPeak*c.toPeak*c.toPeak
	c.window = max(c.window, min(max(c.reno, curve), c.window+packets/2))
}

func (c *cubic) cut(now clock.Mono) {
	window := max(c.window*cubicKeep, minWindowPackets)
	*c = cubic{window: window, reno: window, peak: c.window, toPeak: math.Cbrt((c.window - window) / cubicGrowth), cutAt: now}
}

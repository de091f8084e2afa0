// Package congestion decides what window a receiver advertises.
package congestion

import (
	"math"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

// Config chooses an algorithm and its options.
type Config struct {
	MaxWindow int32 // at least the stream's MTU, and at most half its term

	// Widest is how far a pacing sender may have MaxWindow widened. It is unused with Cubic.
	Widest int32

	// Cubic shrinks the window on loss and grows it again. Otherwise it is always MaxWindow, and
	// the fields below are unused.
	Cubic bool

	InitialRTT  time.Duration
	MeasureRTT  bool // use measured round trips instead of InitialRTT
	TCPMode     bool // grow at least as fast as TCP would
	RTT, Window counters.Counter
}

// The constants of CUBIC (RFC 8312), with Aeron's gentler decrease.
const (
	growth        = 0.4
	decrease      = 0.2
	initialWindow = 10 // MTUs
)

// Control is the window of one image.
type Control struct {
	config Config
	mtu    int32
	rtt    time.Duration

	size, peak, most int32 // in MTUs
	lossAt, growAt   clock.Mono
}

// New returns the control of an image that starts now.
func New(config Config, mtu int32, now clock.Mono) *Control {
	most := max(1, config.MaxWindow/mtu)
	c := &Control{config: config, mtu: mtu, rtt: config.InitialRTT, peak: most, most: most, lossAt: now, growAt: now}
	if config.Cubic {
		c.resize(min(initialWindow, most))
	}
	return c
}

// Window returns the bytes that the sender may have beyond the slowest subscriber.
func (c *Control) Window() int32 {
	if !c.config.Cubic {
		return c.config.MaxWindow
	}
	return c.size * c.mtu
}

// Widen makes room for the bytes that a pacing sender keeps in transit on a long path. They arrive
// spread over a round trip, so the socket's buffer need not hold them all.
func (c *Control) Widen(transit int64) {
	c.config.MaxWindow = max(c.config.MaxWindow, int32(min(transit, int64(c.config.Widest))))
}

// WantsRTT reports whether the round trip should be measured even when nothing is being lost.
func (c *Control) WantsRTT() bool { return c.config.Cubic && c.config.MeasureRTT }

// OnRTT takes a measured round trip.
func (c *Control) OnRTT(rtt time.Duration) {
	if c.WantsRTT() {
		c.rtt = max(rtt, 1)
		c.config.RTT.Set(int64(rtt))
	}
}

// OnLoss takes the news of a new gap.
func (c *Control) OnLoss(now clock.Mono) {
	if c.config.Cubic {
		c.peak, c.lossAt, c.growAt = c.size, now, now.Add(c.config.InitialRTT)
		c.resize(max(1, int32(float64(c.size)*(1-decrease))))
	}
}

// Grow widens the window by what the time since the last loss allows.
func (c *Control) Grow(now clock.Mono) {
	if !c.config.Cubic || c.size == c.most || now < c.growAt {
		return
	}
	c.growAt = now.Add(c.config.InitialRTT)
	t, peak := now.Sub(c.lossAt).Seconds(), float64(c.peak)
	past := t - math.Cbrt(peak*decrease/growth) // seconds since the curve regained the peak
	size := peak + math.Trunc(growth*past*past*past)
	if c.config.TCPMode && size < peak {
		size = max(size, peak*(1-decrease)+3*decrease/(2-decrease)*t/max(c.rtt, 1).Seconds())
	}
	c.resize(int32(min(max(size, 1), float64(c.most))))
}

func (c *Control) resize(size int32) {
	c.size = size
	c.config.Window.Set(int64(c.Window()))
}

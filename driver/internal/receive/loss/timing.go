package loss

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// No more than askBatch requests go out in each askPause.
	askBatch = 64
	askPause = 200 * time.Microsecond

	unknownRetry = 60 * time.Millisecond // until a round trip has been measured
	minRetry     = 200 * time.Microsecond

	// The wait doubles with each unanswered request, up to the larger of these.
	maxDoublings    = 10
	maxRetry        = 100 * time.Millisecond
	maxRetryTimeout = 2 // times the first wait

	// A group's back-off is cut to this many round trips, which is time enough for one member's
	// repair to reach the others.
	backoffRoundTrips = 10
	minBackoff        = time.Millisecond

	probeRoundTrips  = 4
	minProbeInterval = 20 * time.Millisecond
	maxRoundTrip     = 10 * time.Second
)

// Timing says how long a receiver waits before it asks for a gap, and before it asks again. The
// second follows the measured round trip, so that a slow path is not sent the same repair many times.
type Timing struct {
	Delay time.Duration // before the first request
	Retry time.Duration // least time before another

	// With GroupSize above zero, each request instead waits a random time of up to MaxBackoff,
	// drawn so that few of that many receivers ask for a gap that all of them have.
	GroupSize  int
	MaxBackoff time.Duration
	Rand       *rand.Rand

	rtt, deviation time.Duration // smoothed, as in RFC 6298
	probeAt        clock.Mono
}

// OnRTT takes a measured round trip, and reports whether it is plausible.
func (t *Timing) OnRTT(sample time.Duration) bool {
	switch {
	case sample < 0 || sample > maxRoundTrip:
		return false
	case t.rtt == 0:
		t.rtt, t.deviation = max(sample, 1), sample/2
	default:
		t.deviation += ((t.rtt - sample).Abs() - t.deviation) / 4
		t.rtt += (sample - t.rtt) / 8
	}
	return true
}

// Probe reports whether it is time to measure the round trip again. If so, the caller must send a probe.
func (t *Timing) Probe(now clock.Mono) bool {
	if now < t.probeAt {
		return false
	}
	t.probeAt = now.Add(max(minProbeInterval, probeRoundTrips*t.rtt))
	return true
}

// draw returns a fraction from the truncated exponential distribution of RFC 5401, section 3.2.2.
func (t *Timing) draw() float32 {
	if t.GroupSize <= 0 {
		return 0
	}
	lambda := math.Log(float64(t.GroupSize)) + 1
	return float32(math.Log1p(t.Rand.Float64()*math.Expm1(lambda)) / lambda)
}

// next returns when g is to be asked for.
func (t *Timing) next(g *gap) clock.Mono {
	backoff, retry := t.MaxBackoff, unknownRetry
	if t.rtt > 0 {
		backoff = min(backoff, max(minBackoff, backoffRoundTrips*t.rtt))
		retry = max(minRetry, t.rtt+max(4*t.deviation, t.rtt/4))
	}
	wait := time.Duration(float32(backoff) * g.draw)
	if g.asked == 0 {
		return g.since.Add(wait).Add(t.Delay)
	}
	retry = min(retry<<(g.asked-1), max(maxRetry, maxRetryTimeout*retry))
	return g.since.Add(wait).Add(max(retry, t.Retry))
}

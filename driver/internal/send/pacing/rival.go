package pacing

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// A rival is present once this many drains in a row have left a queue. One can be misled by a
	// receiver that was descheduled.
	queuedDrains = 2

	// A rival whose queue comes and goes can escape the drains. It is present once this many cycles in a
	// row have lost packets to a queue while cruising below the claim.
	squeezedCycles = 2

	// A rival that has made the queue overflow has gone only after this many drains in a row have left
	// none, since TCP itself empties a short queue after each loss.
	clearDrains = 3

	// While there is no queue the window grows by this share in each round trip, so that a false alarm costs little.
	idleGrowth = 0.02

	// claimShare of the path's capacity is claimed while the loss, averaged over claimMemory packets, is
	// below lightLoss. From there the claim falls, and is nothing at heavyLoss.
	claimShare  = 0.4
	claimMemory = 1000
	lightLoss   = 0.08
	heavyLoss   = 0.3

	// The capacity is the best average over a stretch of time, which a shaper's burst hardly raises.
	// Without a rival it is forgotten after one to two periods.
	capacityStretch = 16 * time.Millisecond
	capacityPeriod  = 10 * time.Second
)

// A rival is other traffic that keeps a queue on the path, as TCP does. It would take the whole link
// from a sender that yields to delay, so while it is present the window is the one that CUBIC would
// have. A rival such as BBR ignores loss, and would take the link from CUBIC too. So only heavy loss
// brings the rate below a claimed share of the path's capacity.
type rival struct {
	present    bool
	since      clock.Mono
	overflowed bool    // the queue has, since then
	loss       float64 // the share lost lately

	queued, clear int  // drains in a row that left a queue, or none
	squeezed      bool // in this cycle
	squeezes      int  // such cycles in a row

	cubic    cubic
	sampleAt clock.Mono

	train      train
	capacity   peak
	capacityAt clock.Mono // when its period ends
	stretchAt  clock.Mono
	arrived    int64 // bytes since then
}

// whole returns the path's capacity. A sender that came after its rival knows it only from trains.
func (r *rival) whole() float64 { return max(r.capacity.value(), r.train.capacity) }

// claim returns the bytes a second that are sent in spite of the rival.
func (r *rival) claim() float64 {
	return claimShare * r.whole() * max(0, min(1, (heavyLoss-r.loss)/(heavyLoss-lightLoss)))
}

// tolerance is the model's, at the rate of the whole path and not of the share that a rival leaves.
func (r *rival) tolerance(m *model) time.Duration {
	return m.toleranceAt(max(m.rate(), r.whole()))
}

// drainInterval returns how long to wait between two drains. It is short at first, when the rival may
// be a false alarm, and while the trains have yet to show the capacity.
func (r *rival) drainInterval(now clock.Mono) time.Duration {
	if r.overflowed && r.train.capacity == 0 {
		return min(drainInterval, now.Sub(r.since)/8)
	}
	return min(drainInterval, now.Sub(r.since)/2)
}

// losing reports whether the claim costs so much loss that it may be more than the path carries.
func (r *rival) losing() bool { return r.present && r.loss > heavyLoss/2 }

// onDrained takes the queue that was left when our own share of it had been drained.
func (r *rival) onDrained(m *model, queue time.Duration, now clock.Mono) {
	if queue <= r.tolerance(m)/2 {
		if r.losing() && r.clear > 0 { // the queue was all ours, so the path has slowed
			r.capacity.lower(m.rate())
			r.train = train{}
			r.overflowed = false
		}
		r.queued, r.clear = 0, r.clear+1
		r.present = r.present && r.overflowed && r.clear < clearDrains
		return
	}
	if r.queued, r.clear = r.queued+1, 0; r.queued == queuedDrains {
		r.appear(m, false, now)
	}
}

func (r *rival) endCycle(m *model, now clock.Mono) {
	if r.squeezes++; !r.squeezed {
		r.squeezes = 0
	}
	if r.squeezed = false; r.squeezes >= squeezedCycles {
		r.appear(m, true, now)
	}
}

func (r *rival) appear(m *model, overflowed bool, now clock.Mono) {
	if !r.present {
		r.present, r.since, r.sampleAt = true, now, now
		r.overflowed, r.loss, r.clear = overflowed, 0, 0
		r.cubic = newCubic(max(m.rate()*m.smoothRTT.Seconds()/m.packet, minWindowPackets), now)
	}
}

// onSample takes a sample, and the queue that has stood through the last round.
func (r *rival) onSample(m *model, s *sample, queue time.Duration, phase phase, now clock.Mono) {
	overflow := s.newlyLost > 0 && s.rtt-m.baseRTT() > r.tolerance(m) // a loss without a queue is a random one
	r.squeezed = r.squeezed || overflow && phase == cruising && m.rate() < claimShare*r.whole()
	r.train.wanted = r.train.wanted || overflow || r.present
	r.train.onSample(s, now)
	if r.measureCapacity(m, s, now); !r.present {
		return
	}
	packetsAt := func(rate float64) float64 { return rate * m.smoothRTT.Seconds() / m.packet }
	switch {
	case overflow && s.sentAt > r.cubic.cutAt && queue > r.tolerance(m)/2:
		r.cubic.cut(now)
		r.overflowed = true
	case r.cubic.window < 2*packetsAt(m.rate()):
		packets := float64(s.landed) / m.packet
		if r.cubic.grow(packets, now.Sub(r.sampleAt).Seconds()); queue < r.tolerance(m)/4 {
			r.cubic.window += idleGrowth * packets
		}
	}
	least := packetsAt(r.claim())
	if least += min(m.bunches.value()/m.packet, least/4); r.cubic.window < least {
		r.cubic = newCubic(least, r.cubic.cutAt)
	}
	r.sampleAt, r.loss = now, m.averageLoss(r.loss, s.newlyLost, s.landed, claimMemory)
}

func (r *rival) measureCapacity(m *model, s *sample, now clock.Mono) {
	r.arrived += s.landed - s.newlyLost
	elapsed := now.Sub(r.stretchAt)
	if elapsed < max(capacityStretch, m.smoothRTT) {
		return
	}
	if !r.present && now >= r.capacityAt {
		r.capacity.rotate()
		r.capacityAt = now.Add(capacityPeriod)
	}
	r.capacity.add(min(float64(r.arrived)/elapsed.Seconds(), m.rate()))
	r.stretchAt, r.arrived = now, 0
}

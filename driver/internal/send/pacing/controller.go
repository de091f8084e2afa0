package pacing

import (
	"cmp"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	initialWindow    = 32 * fullPacket
	minWindowPackets = 4

	// A round lasts a round trip, and a cycle some rounds. Short paths stretch both, to get samples
	// that are worth having.
	minRound    = 4 * time.Millisecond
	cycleRounds = 8
	minCycle    = 80 * time.Millisecond

	// The gains are factors on the model's rate. A search is gentle at first, and bolder while it succeeds.
	minSearchGain = 1.125
	searchPackets = 4
	maxGain       = 2.5
	easeGain      = 0.875

	// The start ends after startRounds in which the rate has not grown by startGrowth. Loss ends it
	// too, but not in its first rounds: the first burst may find a queue that others have filled.
	startGrowth = 1.25
	startRounds = 2

	// This much more than the random loss ends the start, and in a later round lowers the rate at once.
	startLoss = 0.15
	roundLoss = 0.08

	// A drain leaves this share of what the path holds without a queue. One is made at least once in
	// each drainInterval, which keeps the base round trip true.
	drainShare    = 0.95
	drainInterval = 2 * time.Second
)

type phase int

const (
	starting  phase = iota // at the highest gain, until the rate stops growing
	cruising               // at the model's rate
	searching              // faster, for one round in each cycle
	easing                 // slower, for the round after that: it undoes the search's queue, and shows the random loss
)

// A round is what the samples of about one round trip had in common.
type round struct {
	start        clock.Mono
	minRTT       time.Duration // zero before the first sample
	maxRate      float64
	measured     bool // the path was in full use
	landed, lost int64
}

// A controller sets a path's pacing rate and window.
//
// The pacing rate follows the model's rate through the phases. The window is what the path holds, and
// a short queue. If a longer queue forms, the controller drains its own share of it, and tells its
// rival what is left.
type controller struct {
	model
	rival rival

	pacingRate float64 // bytes a second
	window     float64 // bytes in flight

	round      round
	queue      time.Duration // that stood throughout the last round
	lossy      bool          // the last sample was
	cycleAt    clock.Mono
	cycleRound int

	phase               phase
	searchGain          float64
	rateBefore          float64 // the model's, before the search or the start's last growth
	flatRounds          int     // of the start
	easeFrom, easeUntil clock.Mono

	drainTo   float64    // the window during a drain, and otherwise zero
	drainRate float64    // the path's, just before that
	drainedAt clock.Mono // when the last drain ended, with a probe
	judging   bool       // that probe has not been answered
}

func newController(now clock.Mono) controller {
	c := controller{model: model{packet: fullPacket}, round: round{start: now}, cycleAt: now, drainedAt: now}
	c.setLimits()
	return c
}

// span returns the time that a sample should cover.
func (c *controller) span() time.Duration { return max(c.baseRTT(), minRound) }

func (c *controller) onSample(s *sample, now clock.Mono) {
	c.update(s, now)
	c.lossy = c.excessLoss(s.lost, s.bytes) > roundLoss
	r := &c.round
	r.minRTT, r.landed, r.lost = min(cmp.Or(r.minRTT, s.rtt), s.rtt), r.landed+s.landed, r.lost+s.newlyLost
	r.maxRate, r.measured = max(r.maxRate, c.carried(s)), r.measured || !s.underused
	if c.phase == starting && (c.cycleRound > startRounds || s.lost > 2*initialWindow) && c.overloaded(s.lost, s.bytes, startLoss) {
		c.endStart(now)
	}
	if s.sentAt >= c.easeFrom && s.sentAt < c.easeUntil && s.rtt-c.baseRTT() < c.tolerance() {
		c.learnLoss(s)
	}
	c.rival.onSample(&c.model, s, c.queue, c.phase, now)
	if c.judging && s.sentAt >= c.drainedAt {
		if c.judging = false; s.sentAt == c.drainedAt { // otherwise the probe was lost
			c.rival.onDrained(&c.model, min(s.rtt-c.packetTime(c.drainRate), r.minRTT)-c.baseRTT(), now)
		}
	}
	if s.sentAt >= r.start && now.Sub(r.start) >= minRound {
		c.endRound(now)
	}
	c.setLimits()
}

func (c *controller) endRound(now clock.Mono) {
	r := c.round
	c.round = round{start: now}
	c.cycleRound++
	c.queue = r.minRTT - c.baseRTT()
	// The round after an overload still shows what was sent before it.
	if c.phase != starting && r.start > c.overloadedAt && c.overloaded(r.lost, r.landed, roundLoss) {
		c.onOverload(&r, now)
	} else {
		c.nextPhase(&r, now)
	}
	c.planDrain(&r, now)
}

// onOverload lowers the rate to what arrived. Easing then shows whether the loss was random after all.
func (c *controller) onOverload(r *round, now clock.Mono) {
	kept := 1 - c.excessLoss(r.lost, r.landed)
	c.rates.lower(max(kept*float64(r.landed)/now.Sub(r.start).Seconds(), max(kept, 0.5)*c.rate()))
	if c.overloadedAt = now; c.rival.present || kept < 1-2*maxRandomLoss {
		c.nextPhase(r, now)
		return
	}
	c.ease(now)
	c.searchGain, c.rateBefore = minSearchGain, c.rate()
}

func (c *controller) ease(now clock.Mono) {
	c.phase, c.easeFrom, c.easeUntil = easing, now.Add(c.span()/4), clock.Never
}

func (c *controller) nextPhase(r *round, now clock.Mono) {
	switch c.phase {
	case starting:
		c.judgeStart(r.measured || c.queue > c.tolerance(), now)
	case searching:
		c.ease(now)
	case easing:
		c.easeUntil = now
		c.judgeSearch()
	case cruising:
		if c.cycleRound >= cycleRounds && now.Sub(c.cycleAt) >= minCycle {
			c.age()
			c.rival.endCycle(&c.model, now)
			c.cycleAt, c.cycleRound = now, 0
			// A search must add whole packets to a round trip to show anything.
			c.search(min(max(minSearchGain, 1+searchPackets*c.packetTime(c.rate()).Seconds()/max(c.baseRTT(), minCycle).Seconds()), maxGain))
		}
	}
}

func (c *controller) planDrain(r *round, now clock.Mono) {
	// A light stream is never drained, since it would stall for other traffic's queue.
	busy := r.measured || r.maxRate > c.rate()/2
	queued := c.queue > c.tolerance()/2 && r.start > c.drainedAt.Add(c.smoothRTT)
	if c.phase == cruising && busy && !c.judging && c.drainDue(queued, now) {
		if queued && !c.rival.present {
			c.rates.lower(drainShare * c.rate())
		}
		c.drainRate = min(r.maxRate, c.rate())
		c.drainTo = max(1, drainShare*c.drainRate*c.baseRTT().Seconds())
	}
}

// judgeStart takes a round of the start, and whether it could have shown growth.
func (c *controller) judgeStart(full bool, now clock.Mono) {
	switch {
	case c.rate() >= startGrowth*c.rateBefore:
		c.rateBefore, c.flatRounds = c.rate(), 0
	case full:
		if c.flatRounds++; c.flatRounds == startRounds {
			c.endStart(now)
		}
	}
}

// endStart is followed by the end of a search, in case the start has ended early.
func (c *controller) endStart(now clock.Mono) {
	c.phase, c.searchGain, c.rateBefore, c.bunches, c.bunch = easing, minSearchGain, c.rate(), peak{}, 0
	c.cycleAt, c.cycleRound, c.easeFrom = now, 0, clock.Never
}

func (c *controller) search(gain float64) {
	c.phase, c.searchGain, c.rateBefore = searching, gain, c.rate()
}

// judgeSearch searches again if the path took at least half of what the last search added.
func (c *controller) judgeSearch() {
	if c.phase = cruising; c.rate() > c.rateBefore*(1+c.searchGain)/2 {
		c.search(min(2*c.searchGain-1, maxGain))
	}
}

func (c *controller) drainDue(queued bool, now clock.Mono) bool {
	if queued && (!c.rival.present || c.rival.losing()) {
		return true
	}
	interval := drainInterval
	if c.rival.present {
		interval = c.rival.drainInterval(now)
	}
	return now.Sub(c.drainedAt) >= max(interval, cycleRounds*c.smoothRTT)
}

// onDrained says that the bytes in flight have fallen below drainTo, and that one datagram and a probe follow.
func (c *controller) onDrained(now clock.Mono) {
	c.drainTo, c.drainedAt, c.judging = 0, now, true
	c.rival.train.begin(now)
	c.setLimits()
}

func (c *controller) gain() float64 {
	return [...]float64{starting: maxGain, cruising: 1, searching: c.searchGain, easing: easeGain}[c.phase]
}

// promise returns the rate at which the path is worth trying. One that has just lost data gets no more than it has shown.
func (c *controller) promise() float64 {
	if c.lossy {
		return min(c.gain(), 1) * c.rate()
	}
	return c.gain() * c.rate()
}

func (c *controller) setLimits() {
	gain, rate, base := c.gain(), c.rate(), c.baseRTT().Seconds()
	queue := rate * c.tolerance().Seconds()
	c.pacingRate = gain * rate
	if c.phase == cruising && !c.rival.present {
		// Noise makes the highest rate seem too high, which shows as a growing queue.
		c.pacingRate *= max(easeGain, 1-max(0, c.queue-c.tolerance()/4).Seconds()/(2*c.span().Seconds()))
	}
	c.window = rate*base + max(queue, (gain-1)*rate*base+queue/2, 2*c.bunches.value()-queue/2)
	switch {
	case c.phase == starting:
		c.window = max(c.window, initialWindow)
		c.pacingRate = max(c.pacingRate, initialWindow/max(base, minSampleTime.Seconds()))
	case c.rival.present:
		c.window = max(c.rival.cubic.window*c.packet, queue)
		c.pacingRate = max(c.pacingRate, gain*c.rival.claim())
	}
	c.window = max(c.window, minWindowPackets*c.packet)
	c.pacingRate = max(c.pacingRate, c.packet/max(c.smoothRTT, minRound).Seconds())
	if c.drainTo > 0 {
		c.window = min(c.window, c.drainTo)
	}
}

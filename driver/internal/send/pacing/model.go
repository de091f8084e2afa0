package pacing

import (
	"cmp"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// fullPacket is a datagram of the default MTU, with its headers.
	fullPacket = 1450

	// The queue that a path may keep is the longest of these: a time, a share of the round trip, and
	// the time that some packets take.
	minTolerance     = 2 * time.Millisecond
	toleranceDivisor = 10
	tolerancePackets = 4

	// The shortest round trip is forgotten after one to two of these, in case the route has changed.
	baseRTTPeriod = 10 * time.Second

	// Random loss is averaged over about lossMemory packets, and made up for as far as maxRandomLoss.
	lossMemory    = 200
	maxRandomLoss = 0.12
	burstLoss     = 0.02 // more may come from our own bursts

	// Fewer lost packets than this say nothing of a loss rate.
	significantLoss = 6
	overloadMemory  = 2 * time.Second
)

// A peak is the highest value of the current period and the one before.
type peak struct{ previous, current float64 }

func (p *peak) value() float64 { return max(p.previous, p.current) }
func (p *peak) add(v float64)  { p.current = max(p.current, v) }
func (p *peak) rotate()        { p.previous, p.current = p.current, 0 }

// lower forgets at once any value above v.
func (p *peak) lower(v float64) { p.previous, p.current = min(p.previous, v), min(p.current, v) }

// A model is what is known of a path.
type model struct {
	packet float64 // the longest datagram, or fullPacket

	rates    peak
	measured bool // the current period has a sample from a path in full use

	smoothRTT    time.Duration    // zero until a probe has been answered
	baseRTTs     [2]time.Duration // the shortest of the previous period and of the current one
	basePeriodAt clock.Mono

	randomLoss float64 // the share that is lost even when the path is not full

	overloadedAt clock.Mono

	// Answers come in bunches if either end is descheduled, or a radio link gathers packets. The
	// window must cover the bytes by which a bunch runs ahead of the rate.
	bunches  peak
	bunch    float64
	answerAt clock.Mono
}

// rate returns the bytes a second that the path carries.
func (m *model) rate() float64 { return m.rates.value() }

// baseRTT returns the round trip without queues.
func (m *model) baseRTT() time.Duration { return min(m.baseRTTs[0], m.baseRTTs[1]) }

// overflows reports whether the path's queue has lately been too short for what it was sent.
// Bursts that overflow it at any rate look like random loss.
func (m *model) overflows(now clock.Mono) bool {
	return now.Sub(m.overloadedAt) < overloadMemory || m.randomLoss > burstLoss
}

// tolerance returns how long a queue the path may keep.
func (m *model) tolerance() time.Duration { return m.toleranceAt(m.rate()) }

func (m *model) toleranceAt(rate float64) time.Duration {
	return max(minTolerance, m.baseRTT()/toleranceDivisor, tolerancePackets*m.packetTime(rate))
}

// packetTime returns how long a packet takes at a rate, up to a quarter of a second.
func (m *model) packetTime(rate float64) time.Duration {
	return time.Duration(m.packet / max(rate, 4*m.packet) * float64(time.Second))
}

// carried returns the rate that a sample shows. What is lost at random counts, since sending less would
// not save it.
func (m *model) carried(s *sample) float64 {
	return s.rate * (1 - m.excessLoss(s.lost, s.bytes))
}

// overloaded reports whether the loss of some bytes exceeds the random share by more than the margin.
func (m *model) overloaded(lost, bytes int64, margin float64) bool {
	return float64(lost) >= significantLoss*m.packet && m.excessLoss(lost, bytes) > margin
}

func (m *model) excessLoss(lost, bytes int64) float64 {
	return max(0, min(float64(lost)/float64(max(bytes, 1)), 1)-min(m.randomLoss, maxRandomLoss))
}

func (m *model) update(s *sample, now clock.Mono) {
	if m.smoothRTT == 0 || now >= m.basePeriodAt {
		m.baseRTTs, m.basePeriodAt = [2]time.Duration{cmp.Or(m.baseRTTs[1], s.rtt), s.rtt}, now.Add(baseRTTPeriod)
	}
	m.baseRTTs[1] = min(m.baseRTTs[1], s.rtt)
	m.smoothRTT = cmp.Or(m.smoothRTT, s.rtt)
	m.smoothRTT += (s.rtt - m.smoothRTT) / 8

	// The loss at the end of a burst shows only later, so a brief sample can be far too high.
	if !s.brief || !m.overflows(now) {
		m.rates.add(m.carried(s))
	}
	m.measured = m.measured || !s.underused

	m.bunch = max(0, m.bunch-m.rate()*now.Sub(m.answerAt).Seconds()) + float64(s.landed)
	m.bunch, m.answerAt = min(m.bunch, m.rate()*(m.baseRTT()+10*minTolerance).Seconds()), now
	m.bunches.add(m.bunch)
}

// learnLoss takes a sample from a time when the path was sent less than it carries.
func (m *model) learnLoss(s *sample) {
	m.randomLoss = m.averageLoss(m.randomLoss, s.newlyLost, s.landed, lossMemory)
}

// averageLoss returns a moving average of the share lost over some packets, after more bytes have landed.
func (m *model) averageLoss(average float64, lost, landed int64, packets float64) float64 {
	return max(0, average+(float64(lost)-average*float64(landed))/max(packets*m.packet, 8*float64(landed)))
}

// age starts a new period. A rate is forgotten only once the path has been in full use without reaching it.
func (m *model) age() {
	if m.measured {
		m.rates.rotate()
	}
	m.bunches.rotate()
	m.measured = false
}

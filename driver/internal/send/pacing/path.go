package pacing

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// Light traffic is probed after this many bytes, or with the first data after this long.
	lightProbeBytes    = 128 << 10
	lightProbeInterval = 5 * time.Second

	// When probes go unanswered, one more datagram and probe are let through after a timeout that doubles.
	firstTimeout = 50 * time.Millisecond // until the round trip is known
	maxDoublings = 4

	// A host that has never answered is sent to without pacing after this long.
	patience = time.Second

	// lateCredit is how much time a sender may make up for when it wakes late.
	lateCredit = 1500 * time.Microsecond

	unlimited = math.MaxInt32
)

// A path is the way to one host. It lets bytes through at its controller's rate, as far as the window
// allows, and gives waiting streams their turns in order.
type path struct {
	host    netip.Addr
	users   int
	alarmAt clock.Mono
	index   int // in the pacer's alarms

	ledger
	controller

	credit   float64 // bytes that may go now; negative after a batch
	creditAt clock.Mono
	waiting  []*Stream

	busyAt       clock.Mono // when a stream last sent, or ended a wait for its turn
	probedAt     clock.Mono
	probedBytes  int64 // the total sent at the last probe
	probeWanted  bool
	timeouts     int // since the last answer
	firstProbeAt clock.Mono
	confirmedAt  clock.Mono // when the latest probe that has been answered was sent
}

func newPath(host netip.Addr, now clock.Mono) *path {
	return &path{host: host, alarmAt: clock.Never, controller: newController(now), credit: initialWindow, creditAt: now, probeWanted: true}
}

// bytesIn returns what the pacing rate lets through in d.
func (p *path) bytesIn(d time.Duration) float64 { return p.pacingRate * d.Seconds() }

// quantum returns the size of one batch. It is short enough for a switch's buffer, and long enough to
// spare the sender most wake-ups.
func (p *path) quantum() float64 {
	longest := 500 * time.Microsecond
	if p.overflows(p.creditAt) {
		longest /= 2
	}
	return max(min(p.bytesIn(longest), 16<<10), p.bytesIn(100*time.Microsecond), 1)
}

func (p *path) windowFull() bool { return float64(p.inFlight()) >= p.window && p.outstanding() }

// maxCredit returns how much unused credit is kept, and so bounds a burst.
func (p *path) maxCredit(now clock.Mono) float64 {
	if len(p.waiting) > 0 && p.windowFull() || p.overflows(now) && !p.rival.present {
		return p.quantum()
	}
	most := max(min(p.bytesIn(minTolerance), 32<<10), p.bytesIn(250*time.Microsecond))
	if p.phase == starting {
		most = max(most, initialWindow)
	}
	if len(p.waiting) > 0 {
		most = max(most, p.bytesIn(lateCredit))
	}
	return most
}

// accrue adds the credit that the time since the last call has earned.
func (p *path) accrue(now clock.Mono) {
	if now <= p.creditAt {
		return
	}
	full, most := p.windowFull(), p.maxCredit(now)
	p.credit += p.bytesIn(now.Sub(p.creditAt))
	if p.credit > most && !full {
		p.unused += min(now.Sub(p.creditAt), time.Duration((p.credit-most)/p.pacingRate*float64(time.Second)))
	}
	p.credit, p.creditAt = min(p.credit, most), now
}

// deaf reports whether the host does not answer probes, which leaves nothing to pace by.
func (p *path) deaf(now clock.Mono) bool {
	return p.smoothRTT == 0 && p.firstProbeAt != 0 && now.Sub(p.firstProbeAt) >= patience
}

func (p *path) timeoutAt() clock.Mono {
	timeout := firstTimeout
	if p.smoothRTT > 0 {
		timeout = 2*p.smoothRTT + minTolerance
	}
	return p.probedAt.Add(timeout << min(p.timeouts, maxDoublings))
}

// readyAt returns when the path will next let data through, unless an answer comes first.
func (p *path) readyAt(now clock.Mono) clock.Mono {
	p.accrue(now)
	at := now
	if p.rival.train.due {
		return at
	}
	if p.credit < 0 {
		at = now.Add(1 + time.Duration(-p.credit/p.pacingRate*float64(time.Second)))
	}
	if p.windowFull() && !p.deaf(now) {
		at = max(at, p.timeoutAt())
	}
	return at
}

// paused reports whether all that was sent must have landed by now, and no answer is still to be waited for.
func (p *path) paused(now clock.Mono) bool {
	if len(p.waiting) > 0 || now.Sub(p.busyAt) <= 2*p.smoothRTT+time.Millisecond {
		return false
	}
	return !p.outstanding() || now >= p.timeoutAt() && p.smoothRTT > 0 && !p.windowFull()
}

// room returns how many bytes may go now. One datagram may go if it is above zero.
func (p *path) room(now clock.Mono) float64 {
	p.accrue(now)
	if p.paused(now) {
		p.restart(now)
	}
	switch {
	case p.deaf(now):
		return unlimited
	case p.readyAt(now) > now:
		return 0
	case p.drainTo > 0:
		return 1
	case p.rival.train.due:
		return trainPackets * p.packet
	}
	return max(1, min(p.credit+p.quantum(), p.window-float64(p.inFlight())))
}

// overdraft returns how many bytes may go ahead of the waiting streams, at their expense.
func (p *path) overdraft() float64 {
	batch := max(p.quantum(), tolerancePackets*p.packet)
	if p.credit < -2*batch || float64(p.inFlight()) > 2*(p.rate()*p.smoothRTT.Seconds()+p.window+batch) {
		return 0
	}
	return batch
}

func (p *path) giveTurn(now clock.Mono) {
	p.busyAt = now // at a low rate the wait is longer than a round trip, but it is no pause
	s := p.waiting[0]
	p.waiting = slices.Delete(p.waiting, 0, 1)
	s.takeTurn(p)
}

// charge counts datagrams that have been sent, and reports whether a probe should follow them.
func (p *path) charge(bytes, datagrams int, now clock.Mono) bool {
	p.accrue(now)
	switch {
	case p.rival.train.due:
		p.rival.train.end(now)
		p.probeWanted = true
	case p.windowFull() && now >= p.timeoutAt():
		p.timeouts, p.probeWanted = p.timeouts+1, true
	case float64(p.inFlight()) < p.drainTo:
		p.onDrained(now)
		p.probeWanted = true
	}
	p.packet = max(p.packet, float64(bytes/datagrams))
	p.sent, p.busyAt = p.sent+int64(bytes), now
	// A path that does not set its group's pace must not run up a debt without end.
	p.credit = max(p.credit-float64(bytes), -max(float64(bytes), p.bytesIn(patience/10)))

	step := max(p.rate()*p.tolerance().Seconds()/2, tolerancePackets*p.packet)
	if float64(p.inFlight()) >= p.window {
		step = min(step, p.window/4)
	}
	return p.probeWanted || float64(p.unprobed()) >= step ||
		float64(p.sent-p.probedBytes) >= max(step, lightProbeBytes) || now.Sub(p.probedAt) >= lightProbeInterval
}

func (p *path) onProbeSent(now clock.Mono) {
	if p.firstProbeAt == 0 {
		p.firstProbeAt = now
	}
	p.addProbe(now)
	p.probedAt, p.probedBytes, p.probeWanted = now, p.sent, false
}

func (p *path) onAnswer(sentAt, now clock.Mono) {
	p.accrue(now)
	if s, ok := p.answer(sentAt, now, p.span()); ok {
		p.timeouts, p.confirmedAt = 0, sentAt
		p.onSample(&s, now)
	} else if p.smoothRTT > 0 && sentAt > p.confirmedAt && sentAt <= p.probedAt {
		// The probe was given up too soon. If the route has become longer, all will be until smoothRTT follows.
		p.confirmedAt = sentAt
		p.smoothRTT += (min(now.Sub(sentAt), patience) - p.smoothRTT) / 8
	}
}

package pacing

import (
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// maxProbes is how many probes a path remembers. A flood has about forty on record.
	maxProbes = 256

	// No rate is taken over less than minSampleTime, which is too short to time.
	minSampleTime = 100 * time.Microsecond
)

// A probe is an RTT frame that was sent, with the ledger's totals at that time.
type probe struct {
	sentAt, answeredAt clock.Mono
	sent               int64
	unused             time.Duration
	lost               int64 // when it was answered
	restart            bool  // it is no frame, but marks the end of a pause
}

// A sample is what the answer to a probe says of the data that went shortly before it.
type sample struct {
	sentAt      clock.Mono // of the probe
	rtt         time.Duration
	landed      int64   // bytes that no earlier answer covered
	newlyLost   int64   // since the last answer; negative if data has turned up late
	bytes, lost int64   // over the sample's span
	rate        float64 // at which they left the network, in bytes a second
	underused   bool    // the sender had too little to send, so the path may be faster
	brief       bool    // it covers less than the span
}

// A ledger counts the bytes that enter and leave a path.
type ledger struct {
	sent     int64
	landed   int64         // known to have arrived or been lost
	lost     int64         // as the receivers have reported
	lostSeen int64         // that, at the last answer
	unused   time.Duration // for which the path could have sent and did not

	probes   []probe // oldest first: answered ones, then those that are outstanding
	answered int     // how many of them
}

func (l *ledger) inFlight() int64 { return l.sent - l.landed }

func (l *ledger) outstanding() bool { return len(l.probes) > l.answered }

// unprobed returns the bytes in flight that no probe follows.
func (l *ledger) unprobed() int64 {
	if l.outstanding() {
		return l.sent - l.probes[len(l.probes)-1].sent
	}
	return l.inFlight()
}

func (l *ledger) addProbe(now clock.Mono) {
	if len(l.probes) == maxProbes {
		l.probes, l.answered = slices.Delete(l.probes, 0, 1), max(0, l.answered-1)
	}
	l.probes = append(l.probes, probe{sentAt: now, sent: l.sent, unused: l.unused})
}

// restart takes everything as landed, after a pause. Later samples do not reach back across it.
func (l *ledger) restart(now clock.Mono) {
	l.landed, l.answered = l.sent, 1
	l.probes = append(l.probes[:0], probe{sentAt: now, answeredAt: now, sent: l.sent, unused: l.unused, lost: l.lost, restart: true})
}

// answer takes the answer to the probe that was sent at sentAt, and returns a sample that covers about
// span. It reports false if that probe is not outstanding. Earlier ones that are count as lost.
func (l *ledger) answer(sentAt, now clock.Mono, span time.Duration) (sample, bool) {
	i := slices.IndexFunc(l.probes[l.answered:], func(p probe) bool { return p.sentAt == sentAt })
	if i < 0 {
		return sample{}, false
	}
	l.probes = slices.Delete(l.probes, l.answered, l.answered+i)
	stale := 0
	for stale+1 < l.answered && sentAt.Sub(l.probes[stale+1].sentAt) >= span {
		stale++
	}
	l.probes, l.answered = slices.Delete(l.probes, 0, stale), l.answered-stale+1
	from, to := &l.probes[0], &l.probes[l.answered-1]
	to.answeredAt, to.lost = now, l.lost

	s := sample{sentAt: sentAt, rtt: max(now.Sub(sentAt), 1), landed: to.sent - l.landed, bytes: to.sent - from.sent}
	s.newlyLost, l.lostSeen = max(-s.landed, min(l.lost-l.lostSeen, s.landed)), l.lost
	l.landed, s.lost = to.sent, max(0, min(to.lost-from.lost, s.bytes))
	// Answers can bunch up on the way, so data is not taken to arrive faster than it was sent.
	sending := sentAt.Sub(from.sentAt)
	s.rate = float64(s.bytes) / max(sending, now.Sub(from.answeredAt), minSampleTime).Seconds()
	s.brief = now.Sub(from.answeredAt) < span
	s.underused = from.restart || s.bytes == 0 || to.unused-from.unused > sending/16
	return s, true
}

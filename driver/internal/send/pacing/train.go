package pacing

import (
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	trainPackets = 8

	// The capacity is the median of the last trainSamples, once there are minTrainSamples.
	trainSamples    = 7
	minTrainSamples = 3

	// A train that took less than this cannot be timed.
	minTrainTime = 100 * time.Microsecond
)

// A train is a burst of packets between two probes. A bottleneck passes it as one piece, so the time
// between the two answers shows its whole capacity, however much of that other traffic uses. One is
// sent after a drain, when the queue has room for it.
type train struct {
	wanted         bool       // there has been a sign of a rival since the last one
	due            bool       // the first probe has been sent, and the burst has not
	headAt, tailAt clock.Mono // when the probes were sent
	headAnsweredAt clock.Mono

	rates    [trainSamples]float64
	count    int
	capacity float64 // their median, or zero while there are too few
}

func (t *train) begin(now clock.Mono) {
	if t.wanted {
		t.wanted, t.due, t.headAt, t.headAnsweredAt = false, true, now, 0
	}
}

func (t *train) end(now clock.Mono) { t.due, t.tailAt = false, now }

func (t *train) onSample(s *sample, now clock.Mono) {
	switch took := now.Sub(t.headAnsweredAt); {
	case s.sentAt == t.headAt && t.headAnsweredAt == 0:
		t.headAnsweredAt = now
	case s.sentAt == t.tailAt && t.headAnsweredAt != 0 && took > max(minTrainTime, 4*t.tailAt.Sub(t.headAt)):
		t.add(float64(s.landed-s.newlyLost) / took.Seconds())
	}
}

func (t *train) add(rate float64) {
	t.rates[t.count%trainSamples] = rate
	t.count++
	if n, sorted := min(t.count, trainSamples), t.rates; n >= minTrainSamples {
		slices.Sort(sorted[:n])
		t.capacity = sorted[n/2]
	}
}

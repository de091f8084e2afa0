package client

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

func TestInferenceFromUpstreamsCounters(t *testing.T) {
	const termLength, window, tick = 1 << 20, 128 << 10, 100 * time.Millisecond
	// Each case changes the state at tick i. 1,024 bytes are sent before the first.
	answers := func(_ int, s *senderState) { s.statuses++ }
	leavesAt := func(at int, answering bool) func(int, *senderState) {
		return func(i int, s *senderState) {
			if s.connected = i < at; answering && i <= at {
				s.statuses++
			}
		}
	}
	for name, c := range map[string]struct {
		change          func(i int, s *senderState)
		earliest, until int // the ticks between which it must be confirmed, or 0 for never
		missed          int64
	}{
		"the receiver answers":    {answers, 3, 6, 0},
		"the receiver has died":   {leavesAt(50, false), 0, 0, 0},
		"the receiver says bye":   {leavesAt(1, true), 1, 1, 0},
		"it rejects the stream":   {func(i int, s *senderState) { leavesAt(1, true)(i, s); s.rejected = true }, 0, 0, 0},
		"it leaves much unread":   {func(i int, s *senderState) { leavesAt(1, true)(i, s); s.sent = window / 2 }, 0, 0, 0},
		"it keeps on asking":      {func(i int, s *senderState) { s.statuses++; s.naks++ }, 0, 0, 0},
		"it asks for a second":    {func(i int, s *senderState) { s.statuses++; s.naks = int64(min(i, 10)) }, 13, 16, 0},
		"the limit proves it":     {func(i int, s *senderState) { s.naks++; s.limit = termLength }, 1, 1, 0},
		"only others may answer":  {func(i int, s *senderState) { s.statuses++; s.alone = false }, 60, 66, 0},
		"others answer, it died":  {func(i int, s *senderState) { s.statuses++; s.alone, s.connected = false, i < 50 }, 0, 0, 0},
		"another takes its place": {func(i int, s *senderState) { s.connected = i < 50 || i >= 70 }, 70, 70, 1024},
	} {
		s := senderState{at: clock.Mono(time.Hour), limit: window, alone: true, connected: true}
		f, confirmed := newInference(termLength, s), 0
		s.sent = 1024
		for i := 1; i < 200 && confirmed == 0; i++ {
			s.at = s.at.Add(tick)
			c.change(i, &s)
			if f.observe(s); f.delivered >= 1024 {
				confirmed = i
			}
		}
		if confirmed < c.earliest || confirmed > c.until || f.missed != c.missed {
			t.Errorf("%s: confirmed at tick %d, with %d bytes missed", name, confirmed, f.missed)
		}
	}
}

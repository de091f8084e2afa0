package survival

import (
	"context"
	"flag"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/park"
)

var wakeUps = flag.Int("wakeups", 20_000, "round trips of TestNoWakeUpIsLost")

// withoutBackstop takes away the timer that makes up for a missed ring, so that
// one lost wake-up is a hang.
func withoutBackstop(run func(context.Context, role) error) func(context.Context, role) error {
	return func(ctx context.Context, r role) error {
		park.Backstop = time.Hour
		return run(ctx, r)
	}
}

// Each message is sent after a delay that sweeps across the moment at which the
// echo, in another process, gives up spinning and goes to sleep.
func TestNoWakeUpIsLost(t *testing.T) {
	s := newStage(t)
	s.start("driver")
	s.start("bare-echo")
	c := s.connect()
	sub, err := c.AddSubscription(s.ctx, ipc, streamID+1)
	s.ok(err)
	pub, err := c.AddExclusivePublication(s.ctx, ipc, streamID)
	s.ok(err)
	rng := rand.New(rand.NewPCG(1, 1))
	var m aeron.Message
	for i := range *wakeUps {
		delay := time.Duration(rng.IntN([]int{4_000, 60_000, 120_000}[i/100%3]))
		for start := time.Now(); time.Since(start) < delay; {
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience/4)
		if _, err = pub.Send(ctx, []byte(strconv.Itoa(i))); err == nil {
			err = sub.Receive(ctx, &m)
		}
		if cancel(); err != nil || string(m.Data) != strconv.Itoa(i) {
			t.Fatalf("round trip %d gave %q: %v", i, m.Data, err)
		}
	}
}

package resource

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

type stream struct {
	busy  bool
	polls int
}

func (s *stream) Poll(clock.Now) bool { s.polls++; return s.busy }

func TestCostFollowsTheBusyStreams(t *testing.T) {
	var (
		list PollSet
		fake clock.Fake
	)
	cycles := func(n int) {
		for range n {
			fake.Advance(time.Millisecond)
			list.Poll(fake.Now())
		}
	}
	streams := make([]stream, 10*sweepBatch)
	for i := range streams {
		list.Add(&streams[i])
	}
	busy, quiet := &streams[7], &streams[2000]
	busy.busy = true
	cycles(100)
	if busy.polls < 100 || quiet.polls != 10 {
		t.Fatalf("a busy stream was polled %d times and a quiet one %d", busy.polls, quiet.polls)
	}
	now := fake.Now().Mono
	if list.Due(now) != now {
		t.Error("the conductor may sleep under a busy stream")
	}
	busy.busy = false
	cycles(200)
	if now = fake.Now().Mono; list.Due(now) != now.Add(quietPause) {
		t.Error("the stream has not cooled down")
	}
}

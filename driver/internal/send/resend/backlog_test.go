package resend

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

func TestBacklogSendsEachRangeOnceAndInOrder(t *testing.T) {
	var q Backlog
	const rtt = 20 * time.Millisecond
	now := clock.Mono(time.Hour)
	add := func(start, end, want int64) {
		t.Helper()
		if got := q.Add(Range{start, end}, now); got != want {
			t.Fatalf("%d to %d: %d bytes are news, want %d", start, end, got, want)
		}
	}
	send := func(want Range, end int64) {
		t.Helper()
		if got, _ := q.First(); got != want {
			t.Fatalf("the first is %v, want %v", got, want)
		}
		q.Sent(end, rtt, now)
	}
	add(500, 600, 100)
	add(500, 600, 0)
	add(300, 550, 200)
	q.Extend(Range{300, 500}, 900) // is not the last
	q.Extend(Range{500, 600}, 700)
	send(Range{300, 500}, 400)
	send(Range{400, 500}, 500)
	send(Range{500, 700}, 700)
	if r, ok := q.First(); ok {
		t.Fatalf("%v still waits", r)
	}
	now = now.Add(rtt - 1)
	add(400, 500, 0)
	now++
	add(400, 500, 100)
}

func TestBacklogIsBounded(t *testing.T) {
	var q Backlog
	for i := range int64(2 * maxRepairs) {
		if taken := q.Add(Range{64 * i, 64*i + 32}, 0) > 0; taken != (i < maxRepairs) {
			t.Fatalf("range %d: taken is %t", i, taken)
		}
	}
}

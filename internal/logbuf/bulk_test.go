package logbuf

import (
	"bytes"
	"testing"
	"time"
)

func TestCopyStreamingAtEveryAlignment(t *testing.T) {
	src := make([]byte, shortestBulk+200)
	for i := range src {
		src[i] = byte(i%251 + 1)
	}
	for offset := range 70 {
		for extra := range 70 {
			part := src[extra : 2*extra+shortestBulk]
			got, want := make([]byte, len(src)), make([]byte, len(src))
			copy(want[offset:], part)
			if copyStreaming(got[offset:offset+len(part)], part); !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at offset %d", len(part), offset)
			}
		}
	}
}

func TestBulkCopierFollowsTheQuickerWay(t *testing.T) {
	const lap = 10
	b := bulkCopier{lap: lap, left: trialLaps * lap}
	for _, c := range []struct {
		ordinary, streaming time.Duration
		want                bool
	}{{1, 2, false}, {4, 2, true}, {1, 2, false}, {0, 0, false}} {
		const period = (trialLaps + steadyLaps) * lap
		right := 0
		for i := range 3 * period {
			if b.left <= lap {
				b.spent += map[bool]time.Duration{false: c.ordinary, true: c.streaming}[b.streaming]
			}
			if b.advance(1); i >= 2*period && b.streaming == c.want {
				right++
			}
		}
		if right != steadyLaps*lap {
			t.Errorf("%+v: %d of %d bytes went the quicker way", c, right, period)
		}
	}
}

package streams

import (
	"math"
	"testing"
)

func TestSessionIDsWrapAndSkip(t *testing.T) {
	for _, c := range []struct{ start, low, high, first, second int32 }{
		{-2, -1, 1000, -2, 1002}, // 1001 is in use
		{math.MaxInt32, -1, 1000, math.MaxInt32, math.MinInt32},
		{5, 0, math.MaxInt32, math.MinInt32, math.MinInt32 + 1},
	} {
		table := newSessionTable(c.start, c.low, c.high)
		table.claim(session{scope: "elsewhere", streamID: 1, id: 1001})
		if first, second := table.nextID(1), table.nextID(1); first != c.first || second != c.second {
			t.Errorf("%+v gave %d and %d", c, first, second)
		}
	}
}

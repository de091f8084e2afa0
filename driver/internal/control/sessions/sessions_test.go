package sessions

import (
	"math"
	"testing"
)

func TestNextWrapsAndSkips(t *testing.T) {
	for _, c := range []struct{ start, low, high, first, second int32 }{
		{-2, -1, 1000, -2, 1002}, // 1001 is in use
		{math.MaxInt32, -1, 1000, math.MaxInt32, math.MinInt32},
		{5, 0, math.MaxInt32, math.MinInt32, math.MinInt32 + 1},
	} {
		table := New(c.start, c.low, c.high)
		table.Claim(Session{Scope: "elsewhere", StreamID: 1, ID: 1001})
		if first, second := table.Next(1), table.Next(1); first != c.first || second != c.second {
			t.Errorf("%+v gave %d and %d", c, first, second)
		}
	}
}

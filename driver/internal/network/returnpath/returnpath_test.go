package returnpath

import (
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

func TestAddressMovesOnlyAfterSilence(t *testing.T) {
	first, second := netip.MustParseAddrPort("10.0.0.1:1"), netip.MustParseAddrPort("10.0.0.1:2")
	var a Address
	now := clock.Mono(1)
	for i, step := range []struct {
		after      time.Duration
		from, want netip.AddrPort
	}{
		{0, first, first},
		{moveAfter - 1, second, first},
		{0, first, first},
		{moveAfter - 1, second, first},
		{1, second, second},
		{0, first, first},
	} {
		now = now.Add(step.after)
		if a.Heard(step.from, now); a.Addr != step.want {
			t.Fatalf("step %d: the address is %s", i, a.Addr)
		}
	}
}

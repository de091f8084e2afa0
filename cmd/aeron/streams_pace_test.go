package main

import (
	"testing"
	"time"

	"github.com/aeron/aeron/monitor"
)

func TestDescribePace(t *testing.T) {
	for want, s := range map[string]monitor.Sender{
		"round trip 20.123ms, paced to 2.0 MiB/s, 1.5% repairs": {RoundTrip: 20123456, PacingRate: 2 << 20, RepairShare: 0.015},
		"round trip 40µs, 0.0% repairs":                         {RoundTrip: 40 * time.Microsecond},
		"25.0% repairs":                                         {RepairShare: 0.25},
	} {
		if got := describePace(&s); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

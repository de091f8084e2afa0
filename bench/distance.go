//go:build linux

package main

import (
	"time"

	"github.com/aeron/aeron/internal/testkit/workload"
)

// A distance is how far apart the two cores were during a round. The host of a virtual machine
// moves them, and shared memory is several times slower between cores that share no cache.
type distance string

const (
	near    distance = "near"
	far     distance = "far"
	moved   distance = "moved"   // within the round, so its sides did not have the same machine
	unknown distance = "unknown" // there are more cores, and the workers may have used any
)

// measureDistance bounces a cache line between the cores for a moment.
func measureDistance() (distance, error) {
	if workload.Processors.Count() != 2 {
		return unknown, nil
	}
	const farTrip = 250 * time.Nanosecond
	r, err := bounceCacheLine(200 * time.Microsecond)
	if r.figures[p50] >= float64(farTrip) {
		return far, err
	}
	return near, err
}

//go:build !linux

package park

import "time"

// nap sleeps for a short period.
func nap(d time.Duration) { time.Sleep(d) }

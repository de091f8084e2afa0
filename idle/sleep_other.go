//go:build !linux

package idle

import "time"

func sleep(d time.Duration) { time.Sleep(d) }

// yieldThread leaves threads to the system's scheduler: x/sys offers a
// yielding call only on Linux.
func yieldThread() {}

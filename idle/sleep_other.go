//go:build !linux

package idle

import "time"

func sleep(d time.Duration) { time.Sleep(d) }

package idle

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// sleep uses the system call for periods that the runtime would round up.
func sleep(d time.Duration) {
	if d > time.Millisecond {
		time.Sleep(d)
		return
	}
	// A thread in a system call keeps its P at first, so let the goroutines
	// that are queued on it run now.
	runtime.Gosched()
	period := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&period, nil) // a signal only makes the sleep shorter
}

package park

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A napTimer is a timerfd that Go's poller watches.
type napTimer struct {
	file  *os.File
	fd    int
	ticks [8]byte
}

// idleTimers holds the timers that nobody is using.
var idleTimers = make(chan *napTimer, 16)

// nap sleeps for a period that may be far below the millisecond to which an idle Go runtime rounds its timers.
// A sleep in the kernel would be as exact, but keeps its processor from other goroutines and from the poller.
func nap(d time.Duration) {
	if d >= time.Millisecond || !napExactly(max(d, 1)) {
		time.Sleep(d)
	}
}

func napExactly(d time.Duration) bool {
	var t *napTimer
	select {
	case t = <-idleTimers:
	default:
		fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
		if err != nil {
			return false
		}
		t = &napTimer{file: os.NewFile(uintptr(fd), "timerfd"), fd: fd}
	}
	err := unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
	if err == nil {
		_, err = t.file.Read(t.ticks[:])
	}
	select {
	case idleTimers <- t:
	default:
		t.file.Close()
	}
	return err == nil
}

package node

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// prepareChild is called on the thread that starts the JVM. That is to die with this process,
// and is kept from a terminal's Ctrl-C, so that Run stops the parts in order.
func prepareChild() *syscall.SysProcAttr {
	// The consensus module polls, and Linux would lengthen each of its short sleeps by 50 µs.
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(5*time.Microsecond), 0, 0, 0)
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

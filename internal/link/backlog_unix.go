//go:build unix

package link

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// awaitClient reports whether a client may be in the backlog, and waits up to timeout for one. It needs no
// free descriptor. Without one, Linux fails an accept whether or not a client waits.
func awaitClient(l *net.UnixListener, timeout time.Duration) bool {
	waits := true
	if raw, err := l.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only once the listener is closed
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(timeout.Milliseconds()))
			waits = n != 0 && !errors.Is(err, unix.EINTR)
		})
	}
	return waits
}

package bell

import (
	"os"
	"syscall"
	"time"
)

// Waiter lets one goroutine at a time sleep on a [Listener] without a thread.
type Waiter struct {
	file  *os.File
	conn  syscall.RawConn
	drain func(fd uintptr) (heard bool)
}

// Wait returns once it has handed on at least one token. It fails when the
// deadline has passed or the listener is closed.
func (w *Waiter) Wait() error { return w.conn.Read(w.drain) }

// SetDeadline bounds Wait, also one that is under way.
func (w *Waiter) SetDeadline(t time.Time) { _ = w.file.SetReadDeadline(t) } // Wait reports a closed file

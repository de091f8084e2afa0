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

// Wait returns once it has passed at least one token to the callback. It fails when the
// deadline has passed or the listener is closed.
func (w *Waiter) Wait() error { return w.conn.Read(w.drain) }

// SetDeadline sets the deadline of Wait, including a call that is in progress.
func (w *Waiter) SetDeadline(t time.Time) { _ = w.file.SetReadDeadline(t) } // Wait reports a closed file

//go:build !unix

package link

import (
	"net"
	"time"
)

// awaitClient reports whether a client may be in the backlog.
func awaitClient(*net.UnixListener, time.Duration) bool { return true }

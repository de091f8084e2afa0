package link

import (
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/fdlimit"
)

const (
	// refused is the slot in a Welcome that turns the client away. The reason follows as text.
	refused bell.Slot = -2

	maxReason = 1024
)

// RefusedError is returned by [Dial] when the driver is alive but cannot take another client.
type RefusedError string

func (r RefusedError) Error() string { return "the driver cannot take another client: " + string(r) }

func readRefusal(conn net.Conn) error {
	reason, _ := io.ReadAll(io.LimitReader(conn, maxReason)) // the driver may reset the connection after the text
	return RefusedError(reason)
}

// refuse tells a client that the driver is short of descriptors. It does not wait for the client's
// greeting, so a stalled client holds nothing up.
func (s *Server) refuse(conn net.Conn) {
	reason := fdlimit.Explain(syscall.EMFILE)
	s.cfg.Report(fmt.Errorf("refusing a client: %w", reason))
	if send(conn, Welcome{Slot: refused}) == nil {
		_, _ = io.WriteString(conn, reason.Error())
	}
	_ = conn.Close()
}

// usesReserve reports whether conn has one of the descriptors that the driver needs to keep working.
func usesReserve(conn *net.UnixConn) (reserved bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { reserved = fdlimit.Reserved(int(fd)) })
	}
	return reserved
}

// spareDescriptor is held so that it can be given up when the process has no other. The server can
// then still accept a client, in order to refuse it.
type spareDescriptor struct{ file *os.File }

// hold reports false if the process has no descriptor for it.
func (s *spareDescriptor) hold() bool {
	var err error
	if s.file == nil {
		s.file, err = os.Open(os.DevNull)
	}
	return !fdlimit.Exhausted(err)
}

// release reports whether it has freed a descriptor.
func (s *spareDescriptor) release() bool {
	file := s.file
	s.file = nil
	return file != nil && file.Close() == nil
}

package link

import (
	"net"
	"os"
	"syscall"
	"testing"
)

func TestSocketErrorsOfEachSystem(t *testing.T) {
	for errno, want := range map[syscall.Errno]struct{ dead, unsupported bool }{
		syscall.ECONNREFUSED: {dead: true},
		10061:                {dead: true},
		10047:                {unsupported: true},
		syscall.EPERM:        {unsupported: true},
		syscall.EOPNOTSUPP:   {unsupported: true},
		syscall.EMFILE:       {},
		syscall.EAGAIN:       {},
	} {
		err := &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", errno)}
		if nobodyListens(err) != want.dead || Unsupported(err) != want.unsupported {
			t.Errorf("%v: want %+v", err, want)
		}
	}
}

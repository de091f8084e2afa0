//go:build unix && (!linux || portable)

package agent

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/clock"
)

// watcher waits for one descriptor in poll(2) and posts itself each time that is readable.
type watcher struct {
	handler Handler
	handled chan struct{} // closed to stop
	stopped bool
}

func startWatcher(p *Poller, fd int, h Handler) (stop func(), err error) {
	quit, quitter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	w := &watcher{handler: h, handled: make(chan struct{}, 1)}
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}, {Fd: int32(quit.Fd()), Events: unix.POLLIN}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			if _, err := unix.Poll(fds, -1); err != nil {
				continue
			}
			if fds[1].Revents != 0 {
				return
			}
			p.Post(w)
			<-w.handled
		}
	}()
	return func() {
		w.stopped = true
		_ = quitter.Close()
		close(w.handled)
		<-done
		_ = quit.Close()
	}, nil
}

// OnReady implements Handler.
func (w *watcher) OnReady(now clock.Now) (work int) {
	if !w.stopped {
		work = w.handler.OnReady(now)
	}
	if !w.stopped {
		w.handled <- struct{}{}
	}
	return work
}

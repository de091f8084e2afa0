//go:build !linux || portable

package agent

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// waiter sleeps on a channel and a runtime timer. Each watched descriptor has a goroutine that
// posts its handler.
type waiter struct {
	wake    chan struct{}
	timer   *time.Timer
	watched map[int]func() // stops the goroutine
}

func (p *Poller) open() error {
	p.waiter = waiter{wake: make(chan struct{}, 1), timer: time.NewTimer(0), watched: map[int]func(){}}
	return nil
}

func (p *Poller) watch(fd int, h Handler) error {
	stop, err := startWatcher(p, fd, h)
	if err == nil {
		p.watched[fd] = stop
	}
	return err
}

func (w *waiter) unwatch(fd int) {
	if stop := w.watched[fd]; stop != nil {
		stop()
		delete(w.watched, fd)
	}
}

func (*waiter) ownsProcessor() bool { return false }

func (*waiter) poll(clock.Now) int { return 0 }

func (w *waiter) wait(now, deadline clock.Mono) {
	w.timer.Reset(time.Duration(deadline - now))
	select {
	case <-w.wake:
	case <-w.timer.C:
	}
}

func (w *waiter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *waiter) close() error {
	w.timer.Stop()
	for fd := range w.watched {
		w.unwatch(fd)
	}
	return nil
}

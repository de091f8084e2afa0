package agent

import (
	"sync/atomic"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
)

// SpareProcs is the GOMAXPROCS from which runners keep their processor through short sleeps, which
// saves two thread switches on each wake-up. With fewer, that would starve other goroutines. A
// process that only runs a driver should raise GOMAXPROCS to this, however few cores it has.
const SpareProcs = 6

// Handler reacts to a source that has something to read.
type Handler interface {
	// OnReady reads a bounded amount without blocking and reports the work done.
	OnReady(now clock.Now) int
}

// The states of a Poller's runner. Wake signals it only when it is asleep.
const (
	awake int32 = iota
	asleep
	woken
)

// Poller is what one runner sleeps on. Wake and Post are safe from any goroutine; the rest belongs
// to the runner's goroutine, or to whoever builds it before it starts.
type Poller struct {
	state  atomic.Int32
	posted *Queue[Handler]
	waiter
}

// NewPoller returns a poller that watches nothing yet.
func NewPoller() (*Poller, error) {
	p := &Poller{}
	p.posted = NewQueue[Handler](p)
	if err := p.open(); err != nil {
		return nil, err
	}
	return p, nil
}

// Watch calls h in each cycle in which the descriptor is readable, until Unwatch.
func (p *Poller) Watch(fd int, h Handler) error { return p.watch(fd, h) }

// Unwatch undoes Watch. It must come before the descriptor is closed.
func (p *Poller) Unwatch(fd int) { p.unwatch(fd) }

// Post has h called once in the next cycle. It serves sources that have no descriptor.
func (p *Poller) Post(h Handler) { p.posted.Push(h) }

// Wake ends the runner's sleep, or cancels its next one.
func (p *Poller) Wake() {
	if p.state.Swap(woken) == asleep {
		p.signal()
	}
}

// Close frees the poller, once its runner has stopped. A later Wake or Post is harmless.
func (p *Poller) Close() error { return p.close() }

func (p *Poller) dispatch(now clock.Now) int {
	work := p.poll(now)
	p.posted.Drain(func(h Handler) { work += h.OnReady(now) })
	return work
}

// sleep blocks until deadline or an event. The final swap may discard a Wake. That is safe, because
// the next cycle starts after it, and so sees whatever the waker had published.
func (p *Poller) sleep(now, deadline clock.Mono) {
	if p.state.CompareAndSwap(awake, asleep) {
		p.wait(now, deadline)
	}
	p.state.Swap(awake)
}

// WatchBell passes each token that is rung on l to onToken, on the runner's goroutine.
func (p *Poller) WatchBell(l *bell.Listener, onToken func(token int64)) error {
	return p.Watch(l.Fd(), bellHandler{l, onToken})
}

type bellHandler struct {
	listener *bell.Listener
	onToken  func(token int64)
}

func (b bellHandler) OnReady(clock.Now) int { return b.listener.Drain(b.onToken) }

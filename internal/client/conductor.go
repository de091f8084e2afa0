// Package client is the conductor behind an aeron.Client: it sends commands to
// the driver, routes its events, keeps the heartbeat going, and releases what
// closed handles leave behind. It is never on a message's path.
package client

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/park"
)

const (
	// busyPeriod is the duty cycle while the conductor waits for something that causes no wake-up.
	busyPeriod = time.Millisecond
	// pollPeriod is the duty cycle of an idle client that has no bell.
	pollPeriod = 16 * time.Millisecond
)

// Config is aeron.Config with its defaults filled in.
type Config struct {
	Dir           string
	Name          string
	DriverTimeout time.Duration
	UseInvoker    bool
	PreTouch      bool
	IdlePoll      time.Duration
	Logger        *slog.Logger
	Clock         clock.Clock

	// Refusal makes the error for a command that the driver has refused.
	Refusal func(code command.ErrorCode, message string) error

	// These are called as callbacks are: in order, without the conductor's lock.
	OnCounter          func(registrationID int64, counterID int32, available bool)
	OnPublicationError func(registrationID int64, e *command.Event)
}

// Conductor handles one client's exchanges with its driver. Its methods are safe for
// any goroutine.
type Conductor struct {
	*attachment
	cfg       Config
	callbacks callbacks
	logs      logs
	waiters   park.Group
	mail      chan struct{} // wakes run
	done      chan struct{}
	err       atomic.Pointer[error]
	unlinked  atomic.Bool

	mu            sync.Mutex
	inbox         []command.Event
	outbox        []command.Command // waiting for room in the ring
	scratch       []byte
	requests      map[int64]*Request
	retries       []*Request
	publications  map[int64]*Publication
	subscriptions map[int64]*Subscription
	counters      map[int64]*Counter
	releases      []release
	life          liveness
	running       bool // the goroutine of run exists
	closed        bool // Close was called
	cuttingOff    bool // a shared log is waiting for the link to close, so no unfinished write may delay that
	left          bool // ClientClose has been sent, or the driver is gone
}

// Connect waits for the driver and starts a client.
func Connect(ctx context.Context, cfg Config) (*Conductor, error) {
	a, err := attach(ctx, &cfg)
	if err != nil {
		return nil, err
	}
	c := &Conductor{
		attachment:    a,
		cfg:           cfg,
		callbacks:     callbacks{inline: cfg.UseInvoker},
		logs:          logs{open: map[int64]*sharedLog{}},
		mail:          make(chan struct{}, 1),
		done:          make(chan struct{}),
		requests:      map[int64]*Request{},
		publications:  map[int64]*Publication{},
		subscriptions: map[int64]*Subscription{},
		counters:      map[int64]*Counter{},
		life:          newLiveness(a, &cfg),
	}
	c.waiters.IdlePoll = cfg.IdlePoll
	if cfg.UseInvoker {
		c.waiters.DoWork = func() { c.DoWork() }
	}
	if a.slot != bell.None {
		c.waiters.Listen(a.logBell, c.logs.notify)
		mail := a.mailBell.Waiter(func(int64) { c.nudge() })
		go func() {
			for mail.Wait() == nil {
			}
		}()
	}
	if a.link != nil {
		go func() {
			a.link.Wait()
			c.unlinked.Store(true)
			c.nudge()
		}()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resume()
	return c, nil
}

// ID returns the client id.
func (c *Conductor) ID() int64 { return c.id }

// File returns the driver's cnc.dat. It reads as zeros once the client is closed.
func (c *Conductor) File() *cnc.File { return c.file }

// Slot returns the bell with which to register for wake-ups from logs, or bell.None.
func (c *Conductor) Slot() bell.Slot { return c.slot }

// Done is closed when the client stops, for whatever reason.
func (c *Conductor) Done() <-chan struct{} { return c.done }

// Err returns why the client has stopped, or nil.
func (c *Conductor) Err() error {
	if err := c.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *Conductor) counterValues() logbuf.Counters {
	return logbuf.Counters{Values: c.file.Counters.Values(), Mapping: c.file.Mapping}
}

func (c *Conductor) counter(id int32) (counters.Counter, error) { return c.file.Counters.Counter(id) }

func (c *Conductor) nudge() {
	select {
	case c.mail <- struct{}{}:
	default:
	}
}

// resume wakes the duty cycle's goroutine, and starts it if need be. In invoker mode it runs
// only after Close, when the program no longer calls DoWork.
func (c *Conductor) resume() {
	if !c.running && (c.closed || !c.cfg.UseInvoker) {
		c.running = true
		go c.run()
	}
	c.nudge()
}

// run is the duty cycle's own goroutine. It ends once nothing is left to release.
func (c *Conductor) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		c.mu.Lock()
		now := c.cfg.Clock.Now()
		c.cycle(now)
		pause, finished := c.pause(now), c.left && len(c.releases) == 0
		c.running = !finished
		if finished && c.closed {
			c.report(c.file.Mapping.Retire())
		}
		c.mu.Unlock()
		if finished {
			return
		}
		if pause > 0 {
			timer.Reset(pause)
			select {
			case <-c.mail:
			case <-timer.C:
			}
		}
	}
}

// pause returns how long run may sleep unless it is woken.
func (c *Conductor) pause(now clock.Now) time.Duration {
	pause := c.life.next.Sub(now.Mono)
	switch {
	case len(c.inbox) > 0:
		return 0
	case len(c.outbox) > 0, len(c.retries) > 0, c.slot == bell.None && len(c.requests) > 0:
		return busyPeriod
	case len(c.releases) > 0:
		// The newest is the likeliest to finish soon.
		age := now.Mono.Sub(c.releases[len(c.releases)-1].since)
		pause = min(pause, max(busyPeriod, age/4))
	}
	if c.slot == bell.None {
		return min(pause, pollPeriod)
	}
	return pause
}

// DoWork runs one duty cycle, and the callbacks that it gives rise to.
func (c *Conductor) DoWork() int {
	c.mu.Lock()
	work := c.cycle(c.cfg.Clock.Now())
	c.mu.Unlock()
	return work + c.callbacks.run()
}

// CatchUp takes in the events that the driver has already sent. Unlike DoWork, it runs no callback.
func (c *Conductor) CatchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for more := true; more && c.Err() == nil; more = len(c.inbox) > 0 {
		c.cycle(c.cfg.Clock.Now())
		c.resume() // the cycle may have left something to release
	}
}

// Waiters returns the group of the wait queues on which the client's calls block.
func (c *Conductor) Waiters() *park.Group { return &c.waiters }

func (c *Conductor) cycle(now clock.Now) int {
	work := 0
	if c.Err() == nil {
		work += c.readEvents(now)
		c.resend(now)
	}
	c.checkLiveness(now)
	work += c.release(now)
	if !c.left {
		c.flush()
	}
	return work
}

// Close stops the client. It does not wait for handlers that are running, which
// may be its caller: the driver is told once they have returned.
func (c *Conductor) Close() {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return
	}
	c.closed = true
	now := c.cfg.Clock.Now()
	c.stop(ErrClosed, now)
	for _, s := range c.subscriptions { // those left to drain after a lost driver
		s.stop(ErrClosed, now)
	}
	c.release(now)
	c.resume()
	c.mu.Unlock()
	if c.cfg.UseInvoker {
		c.callbacks.run()
	}
}

// stop fails the client and all its handles with err, unless it has already stopped.
func (c *Conductor) stop(err error, now clock.Now) {
	if !c.err.CompareAndSwap(nil, &err) {
		return
	}
	close(c.done)
	c.inbox = nil
	c.failRequests(err)
	for _, p := range c.publications {
		p.stop(err, now)
	}
	for _, counter := range c.counters {
		counter.stop()
	}
	for _, s := range c.subscriptions {
		s.stop(err, now)
	}
	// The driver lets publishers overwrite a handler's bytes as soon as it gets ClientClose.
	c.later(now, func(clock.Now) bool {
		for _, r := range c.releases {
			if r.reading != nil && r.reading.Busy() {
				return false
			}
		}
		c.send(command.Command{Type: command.ClientClose, CorrelationID: -1})
		c.left = true
		c.waiters.Close()
		return true
	})
	// When the link closes, the driver takes it that this client can no longer write to any log.
	c.later(now, func(clock.Now) bool {
		if !c.left || !errors.Is(err, ErrDriverLost) && c.logs.any(func(l *sharedLog) bool { return l.written }) {
			return false
		}
		c.hangUp()
		return true
	})
}

// report logs a fault that no call can return.
func (c *Conductor) report(err error) {
	if err != nil {
		c.callbacks.add(func() { c.cfg.Logger.Error("aeron client", "dir", c.cfg.Dir, "error", err) })
	}
}

// Package receiver is the agent that turns datagrams into images. It owns their sockets and their
// state, and visits only those that have had data or have a timer due.
package receiver

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

const maxAlarmsPerCycle = 64

// Config is what a receiver needs.
type Config struct {
	Poller   *agent.Poller
	Settings *settings.Resolved
	System   *counters.System
	Bell     *bell.Listener // on slot bell.Receiver; nil if there are no bells
	Ringer   bell.Ringer
	Rand     *rand.Rand  // for the receiver's use only
	Emit     func(Event) // called on the receiver's goroutine
	Error    func(error) // likewise
}

// Receiver is an agent.Duty.
type Receiver struct {
	config   Config
	env      netimage.Env
	commands *agent.Queue[Command]
	batch    udp.Batch
	outbox   udp.Outbox
	now      clock.Now

	endpoints map[int64]*endpoint
	images    map[int64]*image
	touched   []*image // those that await a call of Settle
	alarms    agent.Schedule[*image]
	timers    agent.Schedule[*endpoint]
	wanted    int // ImageWanted events that are unanswered
}

// image is an image with the receiver's own state for it.
type image struct {
	*netimage.Image
	id       int64
	stream   wire.Stream
	rejoin   bool
	endpoint *endpoint
	alarm    agent.Alarm[*image]
	touched  bool
}

// New returns a receiver that listens to nothing.
func New(c Config) (*Receiver, error) {
	r := &Receiver{
		config: c, commands: agent.NewQueue[Command](c.Poller),
		env:       netimage.Env{Settings: c.Settings, System: c.System, Ringer: c.Ringer, Rand: c.Rand, HasBell: c.Bell != nil},
		endpoints: map[int64]*endpoint{}, images: map[int64]*image{},
	}
	if c.Bell != nil {
		return r, c.Poller.WatchBell(c.Bell, r.onBell)
	}
	return r, nil
}

// Do queues a command. It is safe from any goroutine.
func (r *Receiver) Do(c Command) { r.commands.Push(c) }

// Leave tells the senders that their images have ended, so that they stop waiting for this driver.
// Its runner must have stopped, and the logs and counters must still be mapped.
func (r *Receiver) Leave() {
	for _, m := range r.images {
		if !m.Subscribed() {
			m.Abandon(r.now.Mono) // its Unsubscribe is still queued
		}
		m.Deactivate(r.now.Mono)
		m.Settle(r.now)
	}
	r.outbox.Flush(r.now.Mono)
}

// Close closes every socket that the receiver was given. Its runner must have stopped.
func (r *Receiver) Close() error {
	var errs []error
	r.commands.Drain(func(c Command) {
		if add, ok := c.(AddTransport); ok {
			errs = append(errs, add.Socket.Close())
		}
	})
	for _, e := range r.endpoints {
		for _, t := range e.transports {
			errs = append(errs, t.port.Close())
		}
	}
	clear(r.images)
	clear(r.endpoints)
	return errors.Join(errs...)
}

// onBell takes the token that a subscriber rang with.
func (r *Receiver) onBell(token int64) {
	if m := r.images[token]; m != nil {
		r.touch(m)
	} else if token == bell.Overflow {
		for _, m := range r.images {
			r.touch(m)
		}
	}
}

// touch queues m for a call of Settle before the cycle ends.
func (r *Receiver) touch(m *image) {
	if !m.touched {
		m.touched = true
		r.touched = append(r.touched, m)
	}
}

// DoWork implements agent.Duty.
func (r *Receiver) DoWork(now clock.Now) int {
	r.now = now
	work := r.commands.Drain(func(c Command) {
		c.apply(r)
		r.settle()
	})
	for range maxAlarmsPerCycle {
		m, ok := r.alarms.Pop(now.Mono)
		if !ok {
			break
		}
		r.touch(m)
	}
	if e, ok := r.timers.Pop(now.Mono); ok {
		e.runTimers()
	}
	r.settle()
	return work
}

// Rest implements agent.Duty.
func (r *Receiver) Rest(clock.Now) clock.Mono { return min(r.alarms.Next(), r.timers.Next()) }

// settle calls Settle on the images that were touched, and sends the control frames that are queued.
func (r *Receiver) settle() {
	for _, m := range r.touched {
		m.touched = false
		if r.images[m.id] != m {
			continue
		}
		m.Settle(r.now)
		switch m.Phase() {
		case netimage.Ended:
			r.release(m)
			continue
		case netimage.Draining:
			m.endpoint.onDraining(m)
		case netimage.Active:
		}
		r.alarms.NoLaterThan(&m.alarm, m.Deadline())
	}
	clear(r.touched)
	r.touched = r.touched[:0]
	r.outbox.Flush(r.now.Mono)
}

func (r *Receiver) release(m *image) {
	r.alarms.Cancel(&m.alarm)
	delete(r.images, m.id)
	m.endpoint.onEnded(m)
	r.config.Emit(ImageEnded{ID: m.id})
}

func epochNano() int64 { return time.Now().UnixNano() }

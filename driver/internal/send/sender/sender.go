// Package sender is the agent that puts UDP publications on the wire. It owns their sockets and
// their state, and visits only those that have data or a timer due.
package sender

import (
	"errors"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/send/netpub"
	"github.com/aeron/aeron/driver/internal/send/pacing"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
)

const (
	// warmTime is how long a publication is still polled after its last data, if the sender is
	// too busy to sleep.
	warmTime = 20 * time.Millisecond

	// Up to this many publications that ring no bell are polled in every cycle, even when idle.
	maxIdlePolled = 8

	// secondLook is when a publication is looked at again after it was armed; see logbuf.Waiters.
	secondLook = 2 * time.Millisecond

	maxAlarmsPerCycle = 64
)

// Config is what a sender needs.
type Config struct {
	Poller   *agent.Poller
	Settings *settings.Resolved
	System   *counters.System
	Bell     *bell.Listener // on slot bell.Sender; nil if there are no bells
	Ringer   bell.Ringer
	Emit     func(Event) // called on the sender's goroutine
	Error    func(error) // likewise
}

// Sender is an agent.Duty.
type Sender struct {
	config   Config
	env      netpub.Env
	commands *agent.Queue[Command]
	batch    udp.Batch
	outbox   udp.Outbox
	now      clock.Mono

	endpoints    map[int64]*endpoint
	publications map[int64]*publication
	pacer        pacing.Pacer
	alarms       agent.Schedule[*publication]
	checkAt      clock.Mono // of the endpoints
	resolveAt    clock.Mono

	warm    []*publication // polled in every cycle
	dozing  []*publication // idle, but ring no bell; polled at sweepAt
	sweepAt clock.Mono
}

// publication is a publication with the sender's own state for it.
type publication struct {
	*netpub.Publication
	route
	id      int64
	alarm   agent.Alarm[*publication]
	dataAt  clock.Mono // when it last made progress
	warm    bool
	dozing  bool
	armed   bool
	drained bool
	settled bool
}

// New returns a sender with nothing to send.
func New(c Config) (*Sender, error) {
	s := &Sender{
		config: c, commands: agent.NewQueue[Command](c.Poller),
		endpoints: map[int64]*endpoint{}, publications: map[int64]*publication{}, checkAt: clock.Never,
		env: netpub.Env{
			Settings: c.Settings, System: c.System, Ringer: c.Ringer,
			EpochNano: func() int64 { return time.Now().UnixNano() },
		},
	}
	if c.Bell != nil {
		return s, c.Poller.WatchBell(c.Bell, s.onBell)
	}
	return s, nil
}

// Do queues a command. It is safe from any goroutine.
func (s *Sender) Do(c Command) { s.commands.Push(c) }

// Close closes every socket that the sender was given. Its runner must have stopped.
func (s *Sender) Close() error {
	var errs []error
	s.commands.Drain(func(c Command) {
		if open, ok := c.(OpenEndpoint); ok {
			errs = append(errs, open.Socket.Close())
		}
	})
	for _, e := range s.endpoints {
		errs = append(errs, e.port.Close())
	}
	clear(s.endpoints)
	return errors.Join(errs...)
}

// onBell takes the token that a publisher rang with.
func (s *Sender) onBell(token int64) {
	if p := s.publications[token]; p != nil {
		s.rouse(p)
	} else if token == bell.Overflow {
		for _, p := range s.publications {
			s.rouse(p)
		}
	}
}

// rouse puts p on the list of publications that are polled in every cycle.
func (s *Sender) rouse(p *publication) {
	p.armed = false
	if !p.warm {
		p.warm = true
		s.warm = append(s.warm, p)
	}
}

// DoWork implements agent.Duty.
func (s *Sender) DoWork(now clock.Now) int {
	s.now = now.Mono
	work := s.commands.Drain(func(c Command) { c.apply(s) })
	work += s.pollWarm() + s.pacer.Release(s.now)
	if len(s.dozing) > 0 && s.now >= s.sweepAt {
		work += s.sweep()
	}
	for range maxAlarmsPerCycle {
		p, ok := s.alarms.Pop(s.now)
		if !ok {
			break
		}
		// Data goes first, since it makes a heartbeat needless.
		if !p.warm && s.transmit(p) {
			s.rouse(p)
			work++
		}
		s.maintain(p)
	}
	s.outbox.Flush(s.now)
	if s.now >= s.checkAt {
		s.checkEndpoints()
	}
	return work
}

func (s *Sender) transmit(p *publication) bool {
	sent := p.Transmit(s.now)
	if sent {
		p.dataAt = s.now
	}
	if sent || p.Stalled() {
		s.alarms.NoLaterThan(&p.alarm, p.Deadline())
	}
	return sent
}

// resume gives p the turn that it has waited for.
func (s *Sender) resume(p *publication) {
	p.SendRepairs(s.now)
	s.transmit(p)
	s.rouse(p)
	s.alarms.NoLaterThan(&p.alarm, p.Deadline())
}

func (s *Sender) polled(p *publication) bool {
	return p.NeedsPolling() || s.config.Bell == nil && !p.Stalled()
}

func (s *Sender) pollWarm() (work int) {
	kept := s.warm[:0]
	for _, p := range s.warm {
		stale := s.now.Sub(p.dataAt) > warmTime
		switch {
		case p.Phase() == netpub.Done:
			p.warm = false
		case s.transmit(p):
			p.armed = false
			work++
		case s.polled(p):
			if stale && len(s.warm) > maxIdlePolled {
				s.doze(p)
			}
		case p.armed || p.Stalled():
			p.warm = false // its bell, a status message, its turn or its alarm will bring it back
		case stale:
			s.arm(p)
		}
		if p.warm {
			kept = append(kept, p)
		}
	}
	clear(s.warm[len(kept):])
	s.warm = kept
	return work
}

// arm asks p's publishers to ring. p is still polled once more, in case data has just come.
func (s *Sender) arm(p *publication) {
	p.Arm()
	p.armed = true
	s.alarms.NoLaterThan(&p.alarm, s.now.Add(secondLook))
}

// doze moves an idle publication that rings no bell to the list that is polled rarely.
func (s *Sender) doze(p *publication) {
	p.warm = false
	if !p.dozing {
		p.dozing = true
		s.dozing = append(s.dozing, p)
	}
}

func (s *Sender) sweep() (work int) {
	s.sweepAt = s.now.Add(agent.MaxPollInterval)
	s.dozing = slices.DeleteFunc(s.dozing, func(p *publication) bool {
		if p.Phase() == netpub.Done || p.warm {
			p.dozing = false
		} else if s.transmit(p) || !s.polled(p) {
			p.dozing = false
			s.rouse(p)
			work++
		}
		return !p.dozing
	})
	return work
}

// maintain runs p's timers and follows up whatever they, a command or a frame have changed.
func (s *Sender) maintain(p *publication) {
	stalled := p.Stalled()
	p.Maintain(s.now)
	p.CheckPath(p.endpoint.port.Failure(s.now), s.now)
	s.settle(p, stalled)
}

// settle emits the events that p's state calls for, and schedules its next work.
func (s *Sender) settle(p *publication, wasStalled bool) {
	if p.Phase() >= netpub.Lingering && !p.drained {
		p.drained = true
		s.config.Emit(Drained{ID: p.id})
	}
	if !p.settled && p.Settled(s.now) {
		p.settled = true
		s.config.Emit(Settled{ID: p.id})
	}
	if p.Phase() == netpub.Done {
		p.Close()
		s.alarms.Cancel(&p.alarm)
		delete(s.publications, p.id)
		delete(p.endpoint.publications, p.stream)
		s.config.Emit(Done{ID: p.id, GaveUp: p.GaveUp()})
		return
	}
	if wasStalled && !p.Stalled() || !p.dozing && s.polled(p) {
		s.rouse(p)
	}
	s.alarms.NoLaterThan(&p.alarm, p.Deadline())
}

// Rest implements agent.Duty.
func (s *Sender) Rest(now clock.Now) clock.Mono {
	deadline := min(s.alarms.Next(), s.pacer.Deadline(), s.checkAt)
	if len(s.dozing) > 0 {
		deadline = min(deadline, s.sweepAt)
	}
	for _, p := range s.warm {
		if p.Phase() != netpub.Done && s.polled(p) {
			deadline = min(deadline, now.Mono.Add(agent.PollInterval(now.Mono.Sub(p.dataAt))))
			continue
		}
		if p.Phase() != netpub.Done && !p.armed {
			s.arm(p)
		}
		deadline = now.Mono
	}
	return deadline
}

// Package conductor is the agent that reads clients' commands and the other
// agents' events, and routes each to the registry that owns its subject. The
// state and its rules are in those registries.
package conductor

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/control/channels"
	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/home"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/link"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/settings"
)

const (
	commandsPerCycle = 32
	// maxPending is the number of unfinished commands at which further commands are
	// left in the ring.
	maxPending = 16 << 10

	// Upstream's clients ring no bell, so the command ring is polled: rarely while
	// there are none, and often just after one has sent a command.
	pollWithoutForeign = 40 * time.Millisecond
	pollQuietForeign   = 4 * time.Millisecond
	foreignQuietAfter  = 2 * time.Second

	// deadClientGrace is the longest that the release of a dead client waits for its last
	// commands to be read from the ring.
	deadClientGrace = 20 * time.Millisecond
	// longestTick is the most that one tick counts against a silent client, so
	// that a pause of the whole machine evicts nobody.
	longestTick = time.Second
)

// Config is what a conductor needs.
type Config struct {
	Now        clock.Now // the time of the start
	Settings   *settings.Resolved
	Dir        *home.Dir
	CnC        *cnc.Owned
	Workers    *resource.Workers
	Ringer     bell.Ringer
	Rand       *rand.Rand
	Report     func(error) // writes to the error log; safe from any goroutine
	Poller     *agent.Poller
	Bell       *bell.Listener // on slot bell.Conductor; nil if there are no bells
	Network    udp.Network
	Lookup     channels.Lookup
	Loss       *lossreport.Writer
	ToSender   func(sender.Command)
	ToReceiver func(receiver.Command)
	// Terminate is called for a terminate command that the validator accepts.
	Terminate func()
}

// Conductor is an agent.Duty. Its methods that begin with On, and Shutdown, are
// safe from any goroutine.
type Conductor struct {
	settings  *settings.Resolved
	cnc       *cnc.Owned
	report    func(error)
	terminate func()
	inbox     *agent.Queue[func()]
	cycle     cycleClock

	tasks    task.Scheduler
	polled   resource.PollSet
	workers  *resource.Workers
	logs     *resource.Logs
	clients  *clients.Registry
	streams  *streams.Registry
	channels *channels.Registry

	batch     []command.Command
	rung      []int64 // the ids of the IPC logs whose subscribers have rung the conductor's bell
	dead      []deadClient
	tickedAt  clock.Mono
	foreignAt clock.Mono // when a client without a bell last sent a command

	closing     bool
	drained     chan struct{} // nil unless a shutdown waits
	progress    chan struct{}
	unconfirmed int64 // bytes that the shutdown was last waiting for
}

// cycleClock gives the registries the time at which the current cycle began.
type cycleClock struct{ now clock.Now }

func (c *cycleClock) Now() clock.Now { return c.now }

type deadClient struct {
	id int64
	at clock.Mono
}

// New returns a conductor that has no clients yet.
func New(cfg Config) (*Conductor, error) {
	s := cfg.Settings
	c := &Conductor{
		settings: s, cnc: cfg.CnC, report: cfg.Report, terminate: cfg.Terminate, workers: cfg.Workers,
		inbox: agent.NewQueue[func()](cfg.Poller), cycle: cycleClock{cfg.Now}, tickedAt: cfg.Now.Mono,
	}
	allocator := resource.NewCounters(cfg.CnC, &c.cycle)
	c.logs = &resource.Logs{Dir: cfg.Dir, Settings: s, System: cfg.CnC.System, Workers: cfg.Workers, Polled: &c.polled, Report: cfg.Report}
	c.clients = clients.NewRegistry(clients.Config{
		Clock: &c.cycle, CnC: cfg.CnC, Ringer: cfg.Ringer, LivenessTimeout: s.ClientLivenessTimeout, Report: cfg.Report,
	})
	c.streams = streams.NewRegistry(streams.Config{
		Clock: &c.cycle, Settings: s, Counters: allocator, Logs: c.logs, Polled: &c.polled, Tasks: &c.tasks,
		Clients: c.clients, Ringer: cfg.Ringer, Rand: cfg.Rand, Report: cfg.Report,
	})
	c.channels = channels.NewRegistry(channels.Config{
		Settings: s, Counters: allocator, Logs: c.logs, Workers: cfg.Workers, Tasks: &c.tasks, Streams: c.streams,
		Network: cfg.Network, Lookup: cfg.Lookup, Loss: cfg.Loss, NextID: cfg.CnC.ToDriver.NextCorrelationID, Report: cfg.Report,
		ToSender: cfg.ToSender, ToReceiver: cfg.ToReceiver,
	})
	if cfg.Bell == nil {
		return c, nil
	}
	return c, cfg.Poller.WatchBell(cfg.Bell, func(token int64) {
		if token != bell.Mail {
			c.rung = append(c.rung, token)
		}
	})
}

// OnSenderEvent queues an event from the sender.
func (c *Conductor) OnSenderEvent(e sender.Event) {
	c.inbox.Push(func() { c.channels.OnSenderEvent(e) })
}

// OnReceiverEvent queues an event from the receiver.
func (c *Conductor) OnReceiverEvent(e receiver.Event) {
	c.inbox.Push(func() { c.channels.OnReceiverEvent(e) })
}

// OnLinked queues the arrival of a Go client.
func (c *Conductor) OnLinked(p link.Peer) { c.inbox.Push(func() { c.clients.Link(p) }) }

// OnUnlinked queues the end of a Go client.
func (c *Conductor) OnUnlinked(p link.Peer) {
	c.inbox.Push(func() {
		c.clients.Unlink(p)
		c.streams.Unlink(p.ClientID)
		c.dead = append(c.dead, deadClient{p.ClientID, c.cycle.now.Mono})
	})
}

// Shutdown refuses further adds and ends every publication. The first channel is
// closed when it has done so, and the second when nothing is left that could
// still be delivered. The third is signalled when remote drivers confirm more.
// Call it only once.
func (c *Conductor) Shutdown() (begun, drained, progress <-chan struct{}) {
	b, d, p := make(chan struct{}), make(chan struct{}), make(chan struct{}, 1)
	c.inbox.Push(func() {
		c.closing, c.drained, c.progress = true, d, p
		c.streams.Shutdown()
		close(b)
	})
	return b, d, p
}

// Undelivered reports the messages that a Shutdown leaves behind. Call it once the
// agents have stopped, and before Close.
func (c *Conductor) Undelivered() error { return c.streams.Undelivered() }

// Close closes unused sockets and unmaps the logs, once the agents and workers
// have stopped.
func (c *Conductor) Close() {
	c.channels.Close()
	c.streams.Unmap()
}

// DoWork implements agent.Duty.
func (c *Conductor) DoWork(now clock.Now) int {
	c.cycle.now = now
	// A client links before it writes a command. So the ring is read before the inbox,
	// but its commands are run after it, and each finds its client's link recorded.
	c.readCommands()
	work := len(c.batch) + c.inbox.Drain(func(f func()) { f() })
	for i := range c.batch {
		c.route(c.batch[i])
	}
	clear(c.batch)
	c.batch = c.batch[:0]

	work += c.releaseDead() + c.workers.Complete() + c.tasks.Run() + c.polled.Poll(now)
	for _, id := range c.rung {
		if p := c.streams.IPCPublication(id); p != nil {
			p.CheckDrained()
		}
	}
	c.rung = c.rung[:0]
	c.streams.Repair()
	if now.Mono >= c.tickAt() {
		c.tick()
	}
	if c.drained != nil {
		c.followShutdown()
	}
	return work + c.clients.Flush()
}

func (c *Conductor) followShutdown() {
	if c.streams.Drained() {
		close(c.drained)
		c.drained = nil
		return
	}
	unconfirmed := c.streams.Unconfirmed()
	if unconfirmed < c.unconfirmed {
		select {
		case c.progress <- struct{}{}:
		default:
		}
	}
	c.unconfirmed = unconfirmed
}

func (c *Conductor) readCommands() {
	if _, delayed := c.clients.Backlog(); delayed || c.tasks.Pending() >= maxPending {
		return
	}
	_, err := c.cnc.ToDriver.Read(func(typeID int32, payload []byte) {
		if cmd, err := command.Decode(typeID, payload); err != nil {
			c.fail(&cmd, err)
		} else {
			c.batch = append(c.batch, cmd)
		}
	}, commandsPerCycle)
	if err != nil {
		c.report(err)
	}
}

// releaseDead releases the clients whose link has closed, once their last commands
// have been read.
func (c *Conductor) releaseDead() int {
	before := len(c.dead)
	c.dead = slices.DeleteFunc(c.dead, func(d deadClient) bool {
		if !c.cnc.ToDriver.Empty() && c.cycle.now.Mono.Sub(d.at) < deadClientGrace {
			return false
		}
		c.clients.Close(d.id, clients.Died)
		return true
	})
	return before - len(c.dead)
}

func (c *Conductor) tickAt() clock.Mono { return c.tickedAt.Add(c.settings.TimerInterval) }

func (c *Conductor) tick() {
	s := c.settings
	elapsed := min(c.cycle.now.Mono.Sub(c.tickedAt), s.TimerInterval+longestTick)
	c.tickedAt = c.cycle.now.Mono
	c.cnc.SetHeartbeat(c.cycle.now.WallMs)
	if c.cnc.ToDriver.Unblock(c.cycle.now.Mono, s.ClientLivenessTimeout) {
		c.cnc.System[counters.UnblockedCommands].Add(1)
	}
	c.clients.Tick(elapsed)
	c.streams.Tick()
	c.logs.Tick()
}

// Rest implements agent.Duty.
func (c *Conductor) Rest(now clock.Now) clock.Mono {
	pause := pollWithoutForeign
	switch quiet := now.Mono.Sub(c.foreignAt); {
	case quiet < foreignQuietAfter:
		pause = agent.PollInterval(quiet)
	case c.clients.AnyForeign():
		pause = pollQuietForeign
	}
	if c.drained != nil || len(c.dead) > 0 {
		pause = min(pause, time.Millisecond)
	}
	deadline := min(now.Mono.Add(pause), c.tickAt(), c.polled.Due(now.Mono), c.streams.RepairDue())
	if due, delayed := c.clients.Backlog(); delayed {
		deadline = min(deadline, max(due, now.Mono.Add(time.Millisecond)))
	}
	if c.tasks.Ready() {
		return now.Mono
	}
	return deadline
}

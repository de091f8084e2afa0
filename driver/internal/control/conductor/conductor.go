// Package conductor is the agent that reads clients' commands and the other
// agents' events, and routes each to the registry that owns its subject. The
// state and its rules are in those registries.
package conductor

import (
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/egress"
	"github.com/aeron/aeron/driver/internal/control/ingress"
	"github.com/aeron/aeron/driver/internal/control/ipcpub"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/link"
	"github.com/aeron/aeron/internal/lossreport"
)

const (
	commandsPerCycle = 32
	// maxPending is the number of unfinished commands at which the rest are left
	// in the ring.
	maxPending = 16 << 10

	// Upstream's clients do not ring, so the ring is polled: rarely while there
	// are none, and often just after one has sent a command.
	pollWithoutForeign = 40 * time.Millisecond
	pollQuietForeign   = 4 * time.Millisecond
	foreignQuietAfter  = 2 * time.Second

	// lastWords is how long a dead client's commands may be held up in the ring
	// before it is released without them.
	lastWords = 20 * time.Millisecond
	// longestTick is the most that one tick counts against a silent client, so
	// that a pause of the whole machine evicts nobody.
	longestTick = time.Second
)

// Config is what a conductor needs.
type Config struct {
	Env        *core.Env
	Poller     *agent.Poller
	Bell       *bell.Listener // on slot bell.Conductor; nil if there are no bells
	Network    udp.Network
	Lookup     route.Lookup
	Loss       *lossreport.Writer
	ToSender   func(sender.Command)
	ToReceiver func(receiver.Command)
	// Terminate is called for a terminate command that the validator accepts.
	Terminate func()
}

// Conductor is an agent.Duty. Its methods that begin with On, and Shutdown, are
// safe from any goroutine.
type Conductor struct {
	env       *core.Env
	inbox     *agent.Queue[func()]
	terminate func()

	clients  *clients.Registry
	pubs     *pubs.Registry
	index    subs.Index
	resolver *route.Resolver
	opener   *sockets.Opener
	ipc      *ipcpub.Registry
	egress   *egress.Registry
	ingress  *ingress.Registry

	batch     []command.Command
	rung      []int64 // logs whose subscribers have rung
	dead      []deadClient
	tickedAt  clock.Mono
	foreignAt clock.Mono // when a client without a bell last sent a command

	closing bool
	drained chan struct{} // nil unless a shutdown waits
}

type deadClient struct {
	id int64
	at clock.Mono
}

// New returns a conductor that has no clients yet.
func New(cfg Config) (*Conductor, error) {
	env, s := cfg.Env, cfg.Env.Settings
	c := &Conductor{
		env: env, inbox: agent.NewQueue[func()](cfg.Poller), terminate: cfg.Terminate,
		clients: clients.NewRegistry(env), tickedAt: env.Now.Mono,
		resolver: &route.Resolver{Env: env, Lookup: cfg.Lookup}, opener: sockets.NewOpener(env, cfg.Network),
	}
	c.pubs = pubs.NewRegistry(env, c.clients)
	c.ipc = &ipcpub.Registry{Env: env, Clients: c.clients, Pubs: c.pubs, Index: &c.index}
	c.ingress = &ingress.Registry{
		Env: env, Clients: c.clients, Index: &c.index, Resolver: c.resolver, Opener: c.opener,
		Ports: sockets.Range{Low: s.ReceiverPorts.Low, High: s.ReceiverPorts.High}, Loss: cfg.Loss, Send: cfg.ToReceiver,
		Memory: ingress.ImageMemory(s, env.Logs.Dir.Path()),
	}
	c.egress = &egress.Registry{
		Env: env, Pubs: c.pubs, Index: &c.index, Resolver: c.resolver, Opener: c.opener,
		Ports: sockets.Range{Low: s.SenderPorts.Low, High: s.SenderPorts.High}, Responses: c.ingress, Send: cfg.ToSender,
	}
	if cfg.Bell == nil {
		return c, nil
	}
	return c, cfg.Poller.WatchBell(cfg.Bell, func(token int64) {
		if token != bell.Mail {
			c.rung = append(c.rung, token)
		}
	})
}

// OnSenderEvent queues news from the sender.
func (c *Conductor) OnSenderEvent(e sender.Event) { c.inbox.Push(func() { c.egress.OnEvent(e) }) }

// OnReceiverEvent queues news from the receiver.
func (c *Conductor) OnReceiverEvent(e receiver.Event) { c.inbox.Push(func() { c.ingress.OnEvent(e) }) }

// OnLinked queues the arrival of a Go client.
func (c *Conductor) OnLinked(p link.Peer) { c.inbox.Push(func() { c.clients.Link(p) }) }

// OnUnlinked queues the end of a Go client.
func (c *Conductor) OnUnlinked(p link.Peer) {
	c.inbox.Push(func() {
		c.clients.Unlink(p)
		c.dead = append(c.dead, deadClient{p.ClientID, c.env.Now.Mono})
	})
}

// Shutdown refuses further adds and ends every publication. The first channel is
// closed when it has done so, and the second when nothing is left that could
// still be delivered. Call it only once.
func (c *Conductor) Shutdown() (begun, drained <-chan struct{}) {
	b, d := make(chan struct{}), make(chan struct{})
	c.inbox.Push(func() {
		c.closing, c.drained = true, d
		c.pubs.Shutdown()
		close(b)
	})
	return b, d
}

// Close lets go of all that the conductor holds, once the agents and workers
// have stopped. It reports what a Shutdown had not delivered.
func (c *Conductor) Close() error {
	err := c.pubs.Undelivered()
	c.opener.Close()
	c.pubs.Unmap()
	c.ingress.Unmap()
	return err
}

// DoWork implements agent.Duty.
func (c *Conductor) DoWork(now clock.Now) int {
	env := c.env
	env.Now = now
	// A client links before it writes a command, so the inbox is read after the
	// ring and acted on first.
	c.readCommands()
	work := len(c.batch) + c.inbox.Drain(func(f func()) { f() })
	for i := range c.batch {
		c.route(c.batch[i])
	}
	clear(c.batch)
	c.batch = c.batch[:0]

	work += c.buryDead() + env.Workers.Complete() + env.Tasks.Run() + env.Watch.Poll(now)
	for _, id := range c.rung {
		if p := c.ipc.Find(id); p != nil {
			p.Check()
		}
	}
	c.rung = c.rung[:0]
	if now.Mono >= c.tickAt() {
		c.tick()
	}
	if c.drained != nil && c.pubs.Drained() {
		close(c.drained)
		c.drained = nil
	}
	return work + c.clients.Flush()
}

func (c *Conductor) readCommands() {
	if _, delayed := c.clients.Backlog(); delayed || c.env.Tasks.Pending() >= maxPending {
		return
	}
	_, err := c.env.CnC.ToDriver.Read(func(typeID int32, payload []byte) {
		if cmd, err := command.Decode(typeID, payload); err != nil {
			c.fail(&cmd, err)
		} else {
			c.batch = append(c.batch, cmd)
		}
	}, commandsPerCycle)
	if err != nil {
		c.env.Errors.Report(err)
	}
}

// buryDead releases the clients whose link has closed, once their last commands
// have been read.
func (c *Conductor) buryDead() int {
	before := len(c.dead)
	c.dead = slices.DeleteFunc(c.dead, func(d deadClient) bool {
		if !c.env.CnC.ToDriver.Empty() && c.env.Now.Mono.Sub(d.at) < lastWords {
			return false
		}
		c.clients.Close(d.id, clients.Died)
		return true
	})
	return before - len(c.dead)
}

func (c *Conductor) tickAt() clock.Mono { return c.tickedAt.Add(c.env.Settings.TimerInterval) }

func (c *Conductor) tick() {
	env, s := c.env, c.env.Settings
	elapsed := min(env.Now.Mono.Sub(c.tickedAt), s.TimerInterval+longestTick)
	c.tickedAt = env.Now.Mono
	env.CnC.SetHeartbeat(env.Now.WallMs)
	if env.CnC.ToDriver.Unblock(env.Now.Mono, s.ClientLivenessTimeout) {
		env.Count(counters.UnblockedCommands)
	}
	c.clients.Tick(elapsed)
	c.ipc.Tick()
	c.egress.Tick()
	c.ingress.Tick()
	env.Logs.Tick()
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
	deadline := min(now.Mono.Add(pause), c.tickAt(), c.env.Watch.Due(now.Mono))
	if due, delayed := c.clients.Backlog(); delayed {
		deadline = min(deadline, max(due, now.Mono.Add(time.Millisecond)))
	}
	if c.env.Tasks.Ready() {
		return now.Mono
	}
	return deadline
}

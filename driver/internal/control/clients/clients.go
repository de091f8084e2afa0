// Package clients keeps the driver's record of each client: whether it lives,
// what it owns, and how to tell it of events.
package clients

import (
	"time"

	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/link"
)

// Ending is the way in which a client lets go of a resource.
type Ending int

// The endings.
const (
	Closed  Ending = iota // the client asked
	Revoked               // it asked for a publication to end without draining
	Died                  // it died, or fell silent
)

// Client is one client of the driver.
type Client struct {
	ID int64

	registry  *Registry
	slot      bell.Slot
	heartbeat counters.Counter
	lastBeat  int64
	silence   time.Duration
	owned     map[int64]func(Ending) // what releases each resource, by registration id
	ids       orderedset.Set[int64]  // the keys of owned
	gone      bool
}

// Foreign reports whether the client has no bell, as upstream's clients do not. It
// cannot wake the driver or be woken by it, so each has to poll for the other.
func (c *Client) Foreign() bool { return c.slot == bell.None }

// Gone reports whether the client has closed or died.
func (c *Client) Gone() bool { return c.gone }

// Send broadcasts an event that is meant for c.
func (c *Client) Send(e command.Event) { c.registry.out.post(&e, c.slot) }

// Wake rings c's bell, so that it reads the events that were broadcast so far.
func (c *Client) Wake() { c.registry.out.post(nil, c.slot) }

// Own records a resource under its registration id, which must be new. release is
// called once, when the client removes the resource or goes.
func (c *Client) Own(id int64, release func(Ending)) {
	c.owned[id] = release
	c.ids.Add(id)
	c.registry.owners[id] = c
}

// Release lets go of the resource with this registration id.
func (c *Client) Release(id int64, how Ending) {
	release := c.owned[id]
	delete(c.owned, id)
	delete(c.registry.owners, id)
	c.ids.Remove(id)
	release(how)
}

// Config holds the dependencies of a [Registry].
type Config struct {
	Clock           clock.Clock
	CnC             *cnc.Owned
	Ringer          bell.Ringer
	LivenessTimeout time.Duration
	Report          func(error) // writes to the error log
}

// Registry holds the clients.
type Registry struct {
	cfg     Config
	out     outbox
	byID    map[int64]*Client
	all     orderedset.Set[*Client]
	owners  map[int64]*Client // by registration id
	foreign int

	peers           map[int64]link.Peer
	counterWatchers orderedset.Set[bell.Slot]
	counters        map[int64]counters.Counter // those that clients own, by registration id
	static          map[counterName]counters.Counter
}

// NewRegistry returns a registry without clients.
func NewRegistry(cfg Config) *Registry {
	return &Registry{
		cfg: cfg, out: outbox{cfg: cfg}, counters: make(map[int64]counters.Counter),
		byID: make(map[int64]*Client), owners: make(map[int64]*Client),
		peers: make(map[int64]link.Peer), static: make(map[counterName]counters.Counter),
	}
}

// Link notes that a Go client has connected.
func (r *Registry) Link(p link.Peer) {
	r.peers[p.ClientID] = p
	if p.Slot != bell.None {
		r.out.listeners.Add(p.Slot)
		if p.CounterEvents {
			r.counterWatchers.Add(p.Slot)
		}
	}
}

// Unlink notes that a Go client's socket has closed, which frees its bell for
// another client. Call Close as well, once its last commands have been read.
func (r *Registry) Unlink(p link.Peer) {
	delete(r.peers, p.ClientID)
	r.out.listeners.Remove(p.Slot)
	r.counterWatchers.Remove(p.Slot)
}

// Peer returns the link of a Go client, which outlasts its eviction or close.
func (r *Registry) Peer(clientID int64) (p link.Peer, linked bool) {
	p, linked = r.peers[clientID]
	return p, linked
}

func (r *Registry) slot(clientID int64) bell.Slot {
	if p, ok := r.peers[clientID]; ok {
		return p.Slot
	}
	return bell.None
}

// CanRing reports whether a client has a bell.
func (r *Registry) CanRing(clientID int64) bool { return r.slot(clientID) != bell.None }

// Reply broadcasts an event for a client that need not have a record.
func (r *Registry) Reply(clientID int64, e command.Event) { r.out.post(&e, r.slot(clientID)) }

// Get returns a client's record, or nil.
func (r *Registry) Get(id int64) *Client { return r.byID[id] }

// Admit returns a client's record, making it on the client's first add.
func (r *Registry) Admit(id int64) (*Client, error) {
	if c := r.byID[id]; c != nil {
		return c, nil
	}
	heartbeat, err := r.allocate(counters.HeartbeatSpec(id, r.cfg.Clock.Now().WallMs))
	if err != nil {
		return nil, err
	}
	c := &Client{
		ID: id, registry: r, slot: r.slot(id), owned: make(map[int64]func(Ending)),
		heartbeat: heartbeat, lastBeat: heartbeat.Get(),
	}
	r.byID[id] = c
	r.all.Add(c)
	if c.Foreign() {
		r.foreign++
	}
	c.announceCounter(command.Event{Type: command.OnCounterReady, CorrelationID: id, CounterID: heartbeat.ID()})
	return c, nil
}

// Owner returns the client that owns the resource with this registration id, or nil.
func (r *Registry) Owner(id int64) *Client { return r.owners[id] }

// AnyForeign reports whether some client sends commands without ringing.
func (r *Registry) AnyForeign() bool { return r.foreign > 0 }

// KeepAlive updates the heartbeat of a client that sent a keepalive command instead
// of storing to the counter itself.
func (r *Registry) KeepAlive(id int64) {
	if c := r.byID[id]; c != nil {
		c.heartbeat.Set(r.cfg.Clock.Now().WallMs)
		c.silence = 0
	}
}

// Tick evicts the clients whose heartbeat has stood still for too long. Only its
// changes count, not its value, so a step of the wall clock evicts nobody.
func (r *Registry) Tick(elapsed time.Duration) {
	for c := range r.all.Backward() {
		if beat := c.heartbeat.Get(); beat != c.lastBeat {
			c.lastBeat, c.silence = beat, 0
		} else if c.silence += elapsed; c.silence > r.cfg.LivenessTimeout {
			r.Evict(c.ID)
		}
	}
}

// Evict tells a client that it has timed out, and closes it. An unknown id is ignored.
func (r *Registry) Evict(id int64) {
	if c := r.byID[id]; c != nil {
		r.cfg.CnC.System[counters.ClientTimeouts].Add(1)
		c.Send(command.Event{Type: command.OnClientTimeout, ClientID: id})
		r.Close(id, Died)
	}
}

// Close releases a client and all that it owns. An unknown id is ignored.
func (r *Registry) Close(id int64, how Ending) {
	c := r.byID[id]
	if c == nil {
		return
	}
	c.gone = true
	delete(r.byID, id)
	r.all.Remove(c)
	if c.Foreign() {
		r.foreign--
	}
	c.withdrawCounter(id, c.heartbeat)
	for id := range c.ids.Backward() {
		c.Release(id, how)
	}
}

// Flush ends a cycle: it wakes the clients that have events to read, and returns
// how many delayed events it sent.
func (r *Registry) Flush() int { return r.out.flush() }

// Backlog reports whether events are delayed, and when the next of them is due.
func (r *Registry) Backlog() (due clock.Mono, ok bool) { return r.out.due(), len(r.out.backlog) > 0 }

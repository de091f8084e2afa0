// Package streams holds the conductor's record of every publication, image and
// subscription. It matches subscriptions with streams, and decides when a
// stream's log and counters are freed.
//
// A stream is one log with its subscribers: an IPC publication, a UDP publication
// (whose local subscribers are spies), or an image of a remote publication. The
// lifetime that all three share is in stream.go. Sockets, and the commands to the
// sender and the receiver, are in package channels.
//
// Everything here runs on the conductor's goroutine.
package streams

import (
	"math/rand/v2"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/settings"
)

// Config holds the dependencies of a [Registry].
type Config struct {
	Clock    clock.Clock
	Settings *settings.Resolved
	Counters *resource.Counters
	Logs     *resource.Logs
	Polled   *resource.PollSet
	Tasks    *task.Scheduler
	Clients  *clients.Registry
	Ringer   bell.Ringer
	Rand     *rand.Rand
	Report   func(error) // writes to the error log
}

// Registry holds all streams and subscriptions.
type Registry struct {
	cfg Config

	all   orderedset.Set[*stream]
	timed orderedset.Set[*stream] // all but the UDP publications that have no timer running
	index index

	subscriptions map[int64]*Subscription
	unmatched     unmatched

	sessions     *sessionTable
	publications orderedset.Set[*Publication]
	byID         map[int64]*Publication // by the id of the add that created it, until it is freed
	byPublisher  map[int64]*Publication // by the id of each add, until that is removed
	bySession    map[session]*Publication
	shared       map[shareKey]*Publication
	tagged       map[tagKey]*Publication

	written   orderedset.Groups[int64, *Publication] // by the id of a linked client that has had them
	repairing orderedset.Set[*Publication]           // those with a hole that cannot wait for the next tick
	repairAt  clock.Mono

	awaited     orderedset.Set[*Publication] // those that a shutdown still waits for
	undelivered shortfalls                   // of the publications that have been freed
}

// NewRegistry returns an empty registry.
func NewRegistry(cfg Config) *Registry {
	s := cfg.Settings
	return &Registry{
		cfg: cfg, subscriptions: make(map[int64]*Subscription),
		sessions: newSessionTable(int32(cfg.Rand.Uint32()), *s.ReservedSessionIDLow, *s.ReservedSessionIDHigh),
		byID:     make(map[int64]*Publication), byPublisher: make(map[int64]*Publication), bySession: make(map[session]*Publication),
		shared: make(map[shareKey]*Publication), tagged: make(map[tagKey]*Publication),
	}
}

func (r *Registry) now() clock.Mono { return r.cfg.Clock.Now().Mono }

// Publication returns the publication that the add with this registration id
// created, or nil. It is found until it is freed, which may be long after its close.
func (r *Registry) Publication(id int64) *Publication { return r.byID[id] }

// HeldPublication returns the publication that a client has open under this
// registration id, or nil. Adds that share a log each have their own id.
func (r *Registry) HeldPublication(id int64) *Publication { return r.byPublisher[id] }

// Subscription returns the open subscription with this registration id, or nil.
func (r *Registry) Subscription(id int64) *Subscription { return r.subscriptions[id] }

// NextSessionID returns a session id that the stream does not have.
func (r *Registry) NextSessionID(streamID int32) int32 { return r.sessions.nextID(streamID) }

// Tick runs the streams' timers.
func (r *Registry) Tick() {
	for p := range r.publications.Backward() {
		p.checkForHoles()
	}
	for s := range r.timed.Backward() {
		s.tick()
	}
	r.listUnmatched()
}

// Unmap unmaps every log, once the driver has stopped.
func (r *Registry) Unmap() {
	for s := range r.all.All() {
		_ = s.Log.Mapping().Unmap() // fails only for a range that is not mapped
	}
}

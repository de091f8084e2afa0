package pubs

import (
	"errors"
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/sessions"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/uri"
)

// ErrUndelivered is wrapped by the error of a shutdown that left messages behind.
var ErrUndelivered = errors.New("messages were not delivered")

// maxShortfalls bounds the streams that such an error lists.
const maxShortfalls = 10

// shareKey is what concurrent requests must agree on to get the same log.
type shareKey struct {
	scope      string
	streamID   int32
	responseID int64
}

// tagKey names a publication by its entity tag. IPC and UDP each have their own.
type tagKey struct {
	ipc bool
	tag int64
}

// Registry holds all publications.
type Registry struct {
	env       *core.Env
	clients   *clients.Registry
	sessions  *sessions.Table
	all       roster.Set[*Publication]
	byID      map[int64]*Publication
	bySession map[sessions.Session]*Publication
	shared    map[shareKey]*Publication
	tagged    map[tagKey]*Publication

	owing roster.Set[*Publication] // those that a shutdown still waits for
	lost  []error
}

// NewRegistry returns a registry without publications.
func NewRegistry(env *core.Env, c *clients.Registry) *Registry {
	s := env.Settings
	return &Registry{
		env: env, clients: c,
		sessions: sessions.New(int32(env.Rand.Uint32()), *s.ReservedSessionIDLow, *s.ReservedSessionIDHigh),
		byID:     make(map[int64]*Publication), bySession: make(map[sessions.Session]*Publication),
		shared: make(map[shareKey]*Publication), tagged: make(map[tagKey]*Publication),
	}
}

// Find returns the publication that the add with this registration id made, or nil.
func (r *Registry) Find(id int64) *Publication { return r.byID[id] }

// NextSessionID returns a session id that the stream does not have.
func (r *Registry) NextSessionID(streamID int32) int32 { return r.sessions.Next(streamID) }

func (p *Publication) shareKey() shareKey {
	return shareKey{p.session.Scope, p.session.StreamID, p.Params.ResponseID}
}

func (p *Publication) tagKey() tagKey { return tagKey{p.Params.IPC, p.Params.Tags.Entity} }

func (r *Registry) list(p *Publication) {
	r.all.Add(p)
	r.byID[p.ID], r.bySession[p.session] = p, p
	if !p.Exclusive {
		r.shared[p.shareKey()] = p
	}
	if key := p.tagKey(); key.tag != uri.NoTag && r.tagged[key] == nil {
		r.tagged[key] = p
	}
}

// unlist hides a publication that has ended from new requests.
func (r *Registry) unlist(p *Publication) {
	if r.shared[p.shareKey()] == p {
		delete(r.shared, p.shareKey())
	}
	if r.tagged[p.tagKey()] == p {
		delete(r.tagged, p.tagKey())
	}
}

// Shutdown ends every publication, so that what it has accepted drains.
func (r *Registry) Shutdown() {
	for p := range r.all.Backward() {
		if !p.Log.Revoked() {
			p.owed = p.Log.Connected() || p.CutOff.Load()
			p.owedSpies = !p.owed && p.unspied() > 0
		}
		if p.owed || p.owedSpies {
			r.owing.Add(p)
		}
		p.end(clients.Closed)
	}
}

// Drained reports whether Shutdown has nothing left to wait for.
func (r *Registry) Drained() bool {
	for p := range r.owing.Backward() {
		if p.owed && !p.Carrier.Delivered() || p.owedSpies && p.unspied() > 0 {
			return false
		}
		r.owing.Remove(p)
	}
	return true
}

// Undelivered returns an error that lists what has not arrived since Shutdown,
// or nil.
func (r *Registry) Undelivered() error {
	lost := r.lost
	for p := range r.all.All() {
		if err := p.shortfall(); err != nil {
			lost = append(lost, err)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	if more := len(lost) - maxShortfalls; more > 0 {
		lost = append(lost[:maxShortfalls:maxShortfalls], fmt.Errorf("and more on %d other streams", more))
	}
	return fmt.Errorf("%w: %w", ErrUndelivered, errors.Join(lost...))
}

// Unmap lets go of every log, once the driver has stopped.
func (r *Registry) Unmap() {
	for p := range r.all.All() {
		_ = p.Log.Mapping().Unmap() // fails only for a range that is not mapped
	}
}

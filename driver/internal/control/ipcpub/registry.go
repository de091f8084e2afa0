// Package ipcpub runs publications in shared memory. Publishers and subscribers
// map the same log, so the driver copies nothing: it keeps the limit and the
// connected flag right, repairs abandoned claims, and ends the stream.
package ipcpub

import (
	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/control/tether"
	"github.com/aeron/aeron/driver/internal/roster"
)

// Registry holds the IPC publications.
type Registry struct {
	Env     *core.Env
	Clients *clients.Registry
	Pubs    *pubs.Registry
	Index   *subs.Index

	all roster.Set[*Publication]
}

// Add is the step that carries out a request for an IPC publication.
func (r *Registry) Add(t *task.Task, q *pubs.Request) error {
	if err := r.Pubs.Inherit(q); err != nil {
		return err
	}
	var p *Publication
	shared, err := r.Pubs.Add(t, q, pubs.Medium{
		Scope: subs.IPC, StatusID: subs.NoStatus,
		Carry: func(shared *pubs.Publication) (pubs.Carrier, error) {
			p = r.carry(shared)
			return p, nil
		},
	})
	if shared == nil {
		return err
	}
	if q.Params.Mode == params.ModeResponse {
		r.answer(q.Params.ResponseID, p.Log.SessionID())
	}
	r.Index.Offer(p.subscribers, p.topics)
	return nil
}

func (r *Registry) carry(shared *pubs.Publication) *Publication {
	log := shared.Log
	p := &Publication{
		Publication: shared, registry: r, env: r.Env,
		topics: subs.Topics(log.StreamID(), log.SessionID(), subs.IPC), lead: shared.Start,
	}
	p.subscribers = tether.NewSet(r.Env, p, log, tether.LocalSource, shared.Params.Untethered)
	log.Follow(log.ProducerPosition, func() { p.Flow.Advance() })
	r.all.Add(p)
	p.PublishersChanged()
	p.SubscribersChanged()
	return p
}

// answer gives a session to the subscription that a request publication named
// for its responses.
func (r *Registry) answer(requestID int64, sessionID int32) {
	if request := r.Pubs.Find(requestID); request != nil && request.Params.IPC {
		resource, _ := r.Clients.Find(request.Params.ResponseID)
		if sub, ok := resource.(*subs.Subscription); ok && sub.Params.IPC {
			sub.Answer(sessionID)
		}
	}
}

// Find returns the IPC publication whose log has this id, or nil.
func (r *Registry) Find(id int64) *Publication {
	if shared := r.Pubs.Find(id); shared != nil {
		p, _ := shared.Carrier.(*Publication)
		return p
	}
	return nil
}

// Tick runs every publication's timers.
func (r *Registry) Tick() {
	for p := range r.all.Backward() {
		p.tick()
	}
}

package streams

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/uri"
)

// Request is a client's request for a publication. It keeps the state of the
// request's task from one run of the step to the next.
type Request struct {
	ID        int64
	StreamID  int32
	Client    *clients.Client
	Params    *params.Publication
	Exclusive bool

	inherited bool
	draft     *Publication // the new publication, until Commit
	logParams logbuf.Params
	log       resource.PendingLog
}

// Medium describes the channel that a publication is added on.
type Medium struct {
	// Scope identifies the channel. Within a scope, publications are shared and
	// session ids are unique.
	Scope string
	// SubscriberScopes are the scopes of the local subscriptions that match it.
	SubscriberScopes []string
	StatusID         int32        // the channel status counter
	Group            bool         // whether it may have several receivers
	Endpoint         SendEndpoint // nil for IPC
}

// shareKey is what concurrent requests must agree on to get the same log.
type shareKey struct {
	scope      string
	streamID   int32
	responseID int64
}

// tagKey names a publication by its entity tag. IPC and UDP each have their own tags.
type tagKey struct {
	ipc bool
	tag int64
}

func (p *Publication) shareKey() shareKey {
	return shareKey{p.session.scope, p.session.streamID, p.Params.ResponseID}
}

func (p *Publication) tagKey() tagKey { return tagKey{p.Params.IPC, p.Params.Tags.Entity} }

// Inherit completes a request whose session id names a tagged publication.
func (r *Registry) Inherit(q *Request) error {
	tag := q.Params.SessionTag
	if tag == uri.NoTag || q.inherited {
		return nil
	}
	from := r.tagged[tagKey{q.Params.IPC, tag}]
	if from == nil {
		from = r.tagged[tagKey{!q.Params.IPC, tag}]
	}
	if from == nil {
		return fmt.Errorf("session-id=tag:%d must reference a publication with that entity tag: channel=%s", tag, q.Params.Text)
	}
	q.inherited = true
	return q.Params.Inherit(from.session.id, from.Params.MTU, from.Params.TermLength)
}

// ShareOrCreate is part of a task step. If the request can share a publication, it
// answers the client and returns nil. Otherwise it returns a new publication, to
// whose Counters the caller may add. The caller then calls Commit and Offer, unless
// Counters.Check fails.
func (r *Registry) ShareOrCreate(t *task.Task, q *Request, m Medium) (*Publication, error) {
	if p := r.shared[shareKey{m.Scope, q.StreamID, q.Params.ResponseID}]; p != nil && !q.Exclusive {
		if err := p.checkShareable(q.Params); err != nil {
			return nil, err
		}
		p.addPublisher(q, m.StatusID)
		return nil, nil
	}
	if q.draft == nil {
		if err := r.plan(t, q, m); err != nil {
			return nil, err
		}
	}
	p := q.draft
	var err error
	if p.Log, err = q.log.Await(t, r.cfg.Logs, q.logParams); err != nil {
		return nil, err
	}
	stream := p.CounterStream()
	p.Position = p.Counters.AddAt(stream.PublisherPosition(p.OwnerID, p.Exclusive), p.Start)
	p.Limit = p.Counters.AddAt(stream.Spec(counters.TypePublisherLimit, p.OwnerID), p.Start)
	if err := p.Counters.Check(); err != nil {
		return nil, err
	}
	p.Flow = p.Log.Flow(r.cfg.Counters.Values(), p.Limit.ID(), logbuf.DriverTag, r.cfg.Ringer)
	return p, nil
}

// Commit registers the publication that ShareOrCreate returned, and answers the client.
func (r *Registry) Commit(q *Request, m Medium) {
	p := q.draft
	q.draft = nil
	q.log.Keep()
	p.endpoint = m.Endpoint
	p.register(p, localSource, p.Params.Untethered, m.SubscriberScopes...)
	p.Log.GrowAhead(p.Log.ProducerPosition, func() { p.Flow.Advance() })
	if p.Params.IPC {
		p.startIPC()
	}
	r.publications.Add(p)
	r.byID[p.ID], r.bySession[p.session] = p, p
	if !p.Exclusive {
		r.shared[p.shareKey()] = p
	}
	if key := p.tagKey(); key.tag != uri.NoTag && r.tagged[key] == nil {
		r.tagged[key] = p
	}
	p.addPublisher(q, m.StatusID)
}

// stopSharing hides a publication that has ended from new requests.
func (r *Registry) stopSharing(p *Publication) {
	if r.shared[p.shareKey()] == p {
		delete(r.shared, p.shareKey())
	}
	if r.tagged[p.tagKey()] == p {
		delete(r.tagged, p.tagKey())
	}
}

// plan claims the session of a new publication, and works out the parameters of its log.
func (r *Registry) plan(t *task.Task, q *Request, m Medium) error {
	a := q.Params
	session := session{scope: m.Scope, streamID: q.StreamID, id: a.SessionID}
	if !a.HasSessionID {
		session.id = r.sessions.nextID(q.StreamID)
	} else if err := r.sessions.checkFree(session); err != nil {
		return fmt.Errorf("%w: channel=%s", err, a.Text)
	}
	r.sessions.claim(session)
	t.Defer(func() {
		if q.draft != nil {
			r.sessions.release(session)
		}
	})
	initialTermID, start := int32(r.cfg.Rand.Uint32()), int64(0)
	if a.HasPosition {
		initialTermID = a.InitialTermID
		start = logbuf.NewGeometry(initialTermID, int(a.TermLength)).Position(a.TermID, a.TermOffset)
	}
	q.draft = &Publication{
		stream: stream{registry: r, Counters: r.cfg.Counters.NewGroup()},
		ID:     q.ID, OwnerID: q.Client.ID, Params: a, Exclusive: q.Exclusive, Start: start, session: session,
	}
	q.logParams = logbuf.Params{
		RegistrationID: q.ID, SessionID: session.id, StreamID: q.StreamID, InitialTermID: initialTermID, Position: start,
		TermLength: int(a.TermLength), MTU: int(a.MTU), Window: int(a.Window),
		Network: !a.IPC, ForeignPublisher: q.Client.Foreign(), Sparse: a.Sparse,
		SendBuffer: logbuf.SocketBuffer{Configured: a.SndBuf}, ReceiveBuffer: logbuf.SocketBuffer{Configured: a.RcvBuf},
		MaxResend: a.MaxResend, EntityTag: a.Tags.Entity, ResponseCorrelationID: a.ResponseID, Linger: a.Linger,
		UntetheredWindowLimit: a.Untethered.WindowLimit, UntetheredLinger: a.Untethered.Linger, UntetheredResting: a.Untethered.Resting,
		Group: m.Group, Response: a.Mode == params.ModeResponse, SignalEOS: a.SignalEOS, SpiesAsConnection: a.SpiesSimulateConnection,
	}
	if q.Exclusive {
		q.logParams.Kind = logbuf.KindExclusive
	}
	return nil
}

// checkShareable compares the parameters that a request states with those of the
// publication that it would share.
func (p *Publication) checkShareable(a *params.Publication) error {
	own := p.Params
	termID, termOffset := p.Log.InitialTermID(), int32(0)
	if own.HasPosition {
		termID, termOffset = own.TermID, own.TermOffset
	}
	for _, field := range []struct {
		key                 string
		stated              bool
		existing, requested any
	}{
		{"session-id", a.HasSessionID, p.session.id, a.SessionID},
		{"mtu", a.HasMTU, own.MTU, a.MTU},
		{"term-length", a.HasTermLength, own.TermLength, a.TermLength},
		{"init-term-id", a.HasPosition, p.Log.InitialTermID(), a.InitialTermID},
		{"term-id", a.HasPosition, termID, a.TermID},
		{"term-offset", a.HasPosition, termOffset, a.TermOffset},
		{"ssc", !a.IPC, own.SpiesSimulateConnection, a.SpiesSimulateConnection},
	} {
		if field.stated && field.existing != field.requested {
			return fmt.Errorf("existing publication has different '%s': existing=%v requested=%v existingChannel=%s channel=%s",
				field.key, field.existing, field.requested, own.Text, a.Text)
		}
	}
	return nil
}

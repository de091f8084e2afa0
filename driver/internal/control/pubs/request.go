package pubs

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/sessions"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/uri"
)

// Request is a client's request for a publication, for as long as its task runs.
type Request struct {
	ID        int64
	StreamID  int32
	Client    *clients.Client
	Params    *params.Publication
	Exclusive bool

	inherited bool
	draft     *Publication // the new publication, while its log is being made
	shape     logbuf.Params
	order     resource.Order
}

// Medium is what a kind of channel adds to a request.
type Medium struct {
	// Scope stands for the channel: publications are shared, and session ids
	// are unique, within it.
	Scope    string
	StatusID int32
	Group    bool
	// Carry returns the carrier of a new publication, or fails and leaves no trace.
	Carry func(*Publication) (Carrier, error)
}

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
	return q.Params.Inherit(from.session.ID, from.Params.MTU, from.Params.TermLength)
}

// Add is the step that shares or makes a publication and answers the client.
// It returns the publication if it is new, and the caller then offers it to
// subscribers.
func (r *Registry) Add(t *task.Task, q *Request, m Medium) (*Publication, error) {
	if p := r.shared[shareKey{m.Scope, q.StreamID, q.Params.ResponseID}]; p != nil && !q.Exclusive {
		if err := p.agrees(q.Params); err != nil {
			return nil, err
		}
		p.admit(q, m.StatusID)
		return nil, nil
	}
	if q.draft == nil {
		if err := r.plan(t, q, m); err != nil {
			return nil, err
		}
	}
	p := q.draft
	var err error
	if p.Log, err = q.order.Await(t, r.env.Logs, q.shape); err != nil {
		return nil, err
	}
	env, stream := r.env, p.Stream()
	p.Position = p.Counters.AddAt(env, stream.PublisherPosition(p.OwnerID, p.Exclusive), p.Start)
	p.Limit = p.Counters.AddAt(env, stream.Spec(counters.TypePublisherLimit, p.OwnerID), p.Start)
	if err := p.Counters.Check(env); err != nil {
		return nil, err
	}
	p.Flow = p.Log.Flow(env.CnC.Counters.Values(), p.Limit.ID(), logbuf.DriverOwner, env.Ringer)
	if p.Carrier, err = m.Carry(p); err != nil {
		p.Counters.Free(env)
		return nil, err
	}
	q.order.Take()
	q.draft = nil
	r.list(p)
	p.admit(q, m.StatusID)
	return p, nil
}

// plan settles the session and the shape of a new publication's log.
func (r *Registry) plan(t *task.Task, q *Request, m Medium) error {
	a := q.Params
	session := sessions.Session{Scope: m.Scope, StreamID: q.StreamID, ID: a.SessionID}
	if !a.HasSessionID {
		session.ID = r.sessions.Next(q.StreamID)
	} else if err := r.sessions.Check(session); err != nil {
		return fmt.Errorf("%w: channel=%s", err, a.Text)
	}
	r.sessions.Claim(session)
	t.Defer(func() {
		if q.draft != nil {
			r.sessions.Release(session)
		}
	})
	initialTermID, start := int32(r.env.Rand.Uint32()), int64(0)
	if a.HasPosition {
		initialTermID = a.InitialTermID
		start = logbuf.NewGeometry(initialTermID, int(a.TermLength)).Position(a.TermID, a.TermOffset)
	}
	q.draft = &Publication{ID: q.ID, OwnerID: q.Client.ID, Params: a, Exclusive: q.Exclusive, Start: start, registry: r, session: session}
	q.shape = logbuf.Params{
		RegistrationID: q.ID, SessionID: session.ID, StreamID: q.StreamID, InitialTermID: initialTermID, Position: start,
		TermLength: int(a.TermLength), MTU: int(a.MTU), Window: int(a.Window),
		Network: !a.IPC, ForeignPublisher: q.Client.Foreign(), Sparse: a.Sparse,
		SendBuffer: logbuf.SocketBuffer{Configured: a.SndBuf}, ReceiveBuffer: logbuf.SocketBuffer{Configured: a.RcvBuf},
		MaxResend: a.MaxResend, EntityTag: a.Tags.Entity, ResponseCorrelationID: a.ResponseID, Linger: a.Linger,
		UntetheredWindowLimit: a.Untethered.WindowLimit, UntetheredLinger: a.Untethered.Linger, UntetheredResting: a.Untethered.Resting,
		Group: m.Group, Response: a.Mode == params.ModeResponse, SignalEOS: a.SignalEOS, SpiesAsConnection: a.SpiesSimulateConnection,
	}
	if q.Exclusive {
		q.shape.Kind = logbuf.KindExclusive
	}
	return nil
}

// agrees checks what a request states against the publication that it would share.
func (p *Publication) agrees(a *params.Publication) error {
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
		{"session-id", a.HasSessionID, p.session.ID, a.SessionID},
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

// admit makes the request's client a publisher, and answers it.
func (p *Publication) admit(q *Request, statusID int32) {
	h := &Publisher{Publication: p, client: q.Client}
	p.publishers.Add(h)
	q.Client.Own(q.ID, h)
	if q.Client.Foreign() {
		p.countForeign(1)
	}
	ready := command.OnPublicationReady
	if p.Exclusive {
		ready = command.OnExclusivePublicationReady
	}
	q.Client.Send(command.Event{
		Type: ready, CorrelationID: q.ID, RegistrationID: p.ID, SessionID: p.session.ID, StreamID: p.session.StreamID,
		CounterID: p.Limit.ID(), StatusCounterID: statusID, LogPath: p.Log.Path(),
	})
}

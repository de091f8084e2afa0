package streams

import (
	"math"
	"strconv"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// Publication is a log that clients publish to, over IPC or UDP. The rules that
// differ between the two are in publication_ipc.go and publication_udp.go.
type Publication struct {
	stream

	ID        int64 // the registration id of the add that created it
	OwnerID   int64 // the client that sent that add
	Params    *params.Publication
	Exclusive bool
	Start     int64 // the position of its first message
	Flow      *logbuf.Flow

	Position, Limit counters.Counter

	session           session
	publishers        orderedset.Set[*publisher]
	foreignPublishers int
	failures          int // how often Fail was called
	repair            repairState
	abandonAt         clock.Mono // when a draining log's unfinished writes are given up

	// The next fields are for IPC only.
	owed          bool       // it had a subscriber when the driver began to shut down
	rejectedUntil clock.Mono // when subscribers may rejoin after a rejection; 0 otherwise

	// The remaining fields are for UDP only.
	SenderPosition counters.Counter
	settled        bool         // the sender has nobody left to wait for
	endpoint       SendEndpoint // nil once the sender has stopped using the log
}

// publisher is one add of a publication by one client.
type publisher struct {
	id     int64
	client *clients.Client
}

// CounterStream identifies the publication in the keys and labels of its counters.
func (p *Publication) CounterStream() counters.Stream {
	return counters.Stream{RegistrationID: p.ID, SessionID: p.session.id, StreamID: p.session.streamID, Channel: p.Params.Text}
}

// Scope returns the scope that the publication was added in: see [Medium].
func (p *Publication) Scope() string { return p.session.scope }

// addPublisher makes the request's client a publisher, and answers it.
func (p *Publication) addPublisher(q *Request, statusID int32) {
	h := &publisher{q.ID, q.Client}
	p.publishers.Add(h)
	p.registry.byPublisher[h.id] = p
	q.Client.Own(h.id, func(how clients.Ending) { p.removePublisher(h, how) })
	if q.Client.Foreign() {
		p.countForeign(1)
	}
	p.addWriter(q.Client.ID)
	ready := command.OnPublicationReady
	if p.Exclusive {
		ready = command.OnExclusivePublicationReady
	}
	q.Client.Send(command.Event{
		Type: ready, CorrelationID: q.ID, RegistrationID: p.ID, SessionID: p.session.id, StreamID: p.session.streamID,
		CounterID: p.Limit.ID(), StatusCounterID: statusID, LogPath: p.Log.Path(),
	})
}

func (p *Publication) removePublisher(h *publisher, how clients.Ending) {
	p.publishers.Remove(h)
	delete(p.registry.byPublisher, h.id)
	if how == clients.Revoked || p.publishers.Len() == 0 {
		p.end(how)
	} else if h.client.Foreign() {
		p.countForeign(-1)
	}
}

// countForeign keeps the log's foreign publisher flag right. It wakes the log's
// readers, the sender among them, because they must poll while the flag is set.
func (p *Publication) countForeign(delta int) {
	p.foreignPublishers += delta
	if foreign := p.foreignPublishers > 0; foreign != p.Log.ForeignPublisher() {
		p.Log.SetForeignPublisher(foreign)
		p.Log.Readers().Wake(p.registry.cfg.Ringer)
		if p.Params.IPC {
			p.updatePolling()
		}
	}
}

// end starts the draining. It follows the last publisher's close, any publisher's
// revocation, or the driver's shutdown.
func (p *Publication) end(how clients.Ending) {
	if p.phase != active {
		return
	}
	p.phase = draining
	p.registry.stopSharing(p)
	if how == clients.Died {
		p.Log.SetReason(logbuf.ReasonPublisherDied)
		p.Log.Abandon(p.Log.ProducerPosition()) // it may only be stopped
	} else {
		p.abandonAt = p.registry.now().Add(p.registry.cfg.Settings.TimerInterval) // it may be finishing an offer
	}
	if p.Params.IPC {
		p.endIPC(how)
	} else {
		p.endpoint.OnPublicationEnded(p, how == clients.Revoked)
	}
}

// maxQuotedErrors is how many subscribers' errors the log quotes for one publication.
const maxQuotedErrors = 16

// Fail logs an error that a subscriber reported, and passes it to the publishers.
// A remote subscriber can report errors without end, so they are not passed on while
// other events are waiting to be broadcast.
func (p *Publication) Fail(e command.Event) {
	cfg := &p.registry.cfg
	e.Type, e.RegistrationID = command.OnPublicationError, p.ID
	e.SessionID, e.StreamID = p.session.id, p.session.streamID
	who, why := "subscribers", "the later reasons are not logged"
	if p.failures++; p.failures <= maxQuotedErrors {
		who, why = "a subscriber at "+e.Address.String(), strconv.Quote(e.Message)
	}
	cfg.Report(command.Errorf(command.CodeImageRejected, "%s refused stream %d of channel %s: %s", who, e.StreamID, p.Params.Text, why))
	if _, delayed := cfg.Clients.Backlog(); delayed {
		return
	}
	// Every client reads the one broadcast, so the others only need waking.
	for i := range p.publishers.Len() {
		if client := p.publishers.At(i).client; i == 0 {
			client.Send(e)
		} else {
			client.Wake()
		}
	}
}

// releaseSession lets a new publication take the session id before this one is freed.
func (p *Publication) releaseSession() {
	if r := p.registry; r.bySession[p.session] == p {
		delete(r.bySession, p.session)
		r.sessions.release(p.session)
	}
}

func (p *Publication) accepting() bool {
	if p.Params.IPC {
		return p.rejectedUntil == 0 && (p.phase == active || p.phase == draining && !p.readToEnd())
	}
	return p.phase < lingering && p.joinPosition() < p.Log.EndOfStream()
}

// joinPosition starts a spy where the sender is. An IPC subscriber starts with the
// slowest other subscriber, or else at the first byte that nobody has read.
func (p *Publication) joinPosition() int64 {
	switch {
	case !p.Params.IPC:
		return p.SenderPosition.Get()
	case p.readers.holding > 0:
		return math.MaxInt64
	}
	return p.Flow.Delivered()
}

func (p *Publication) readersChanged() {
	switch {
	case p.endpoint != nil:
		p.registry.timed.Add(&p.stream)
		p.endpoint.OnSpiesChanged(p, p.readers.positions())
	case p.phase == active:
		p.updateLimit()
	case p.phase == draining:
		p.registry.cfg.Tasks.Later(p.CheckDrained) // a new subscriber must be told of its image before it loses it
	default:
		p.freeIfUnused()
	}
}

func (p *Publication) runTimers() {
	if p.Params.IPC {
		p.runIPCTimers()
	} else {
		p.runSpyTimers()
	}
}

func (p *Publication) inUse() bool { return p.publishers.Len() > 0 || p.endpoint != nil }

func (p *Publication) unregister() {
	r := p.registry
	r.undelivered.add(p.shortfall())
	p.releaseSession()
	p.forgetWriters()
	r.publications.Remove(p)
	r.awaited.Remove(p)
	delete(r.byID, p.ID)
}

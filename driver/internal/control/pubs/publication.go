// Package pubs is what IPC and network publications have in common: who
// publishes to a log, when a request shares one, and its session and tag.
package pubs

import (
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/sessions"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// Carrier takes a publication's data to its subscribers.
type Carrier interface {
	// PublishersChanged follows a change to the log's foreign publisher flag.
	PublishersChanged()
	// End is called once, when the last publisher goes or any revokes. The
	// carrier calls [Publication.Free] when it has finished.
	End(clients.Ending)
	// Delivered reports, after End, whether nothing is left to wait for.
	Delivered() bool
	// SlowestSpy returns the lowest position of a spy, if there is one.
	SlowestSpy() (position int64, ok bool)
}

// Publication is a log that clients publish to.
type Publication struct {
	ID        int64 // registration id of the add that made it
	OwnerID   int64 // the client that sent that add
	Params    *params.Publication
	Exclusive bool
	Start     int64 // position
	Log       *resource.Log
	Flow      *logbuf.Flow
	Carrier   Carrier

	// Counters holds Position, Limit and any that the carrier adds.
	Counters        core.Counters
	Position, Limit counters.Counter

	// CutOff is set by the sender while the publication is unconnected because
	// its receivers fell silent, and so have not given up what they lack.
	CutOff atomic.Bool

	registry   *Registry
	session    sessions.Session
	publishers roster.Set[*Publisher]
	foreign    int
	failures   int
	ended      bool
	owed       bool // it had a subscriber when the driver began to shut down
	owedSpies  bool // it had only spies then
}

// Stream names the publication in its counters.
func (p *Publication) Stream() counters.Stream {
	return counters.Stream{RegistrationID: p.ID, SessionID: p.session.ID, StreamID: p.session.StreamID, Channel: p.Params.Text}
}

// Publisher is one client's hold on a publication.
type Publisher struct {
	Publication *Publication
	client      *clients.Client
}

// Release implements [clients.Resource].
func (h *Publisher) Release(how clients.Ending) {
	p := h.Publication
	p.publishers.Remove(h)
	if how == clients.Died {
		p.Flow.Forget(h.client.ID)
	}
	if how == clients.Revoked || p.publishers.Len() == 0 {
		p.end(how)
	} else if h.client.Foreign() {
		p.countForeign(-1)
	}
}

func (p *Publication) countForeign(delta int) {
	p.foreign += delta
	if foreign := p.foreign > 0; foreign != p.Log.ForeignPublisher() {
		p.Log.SetForeignPublisher(foreign)
		p.Log.Readers().Wake(p.registry.env.Ringer)
		p.Carrier.PublishersChanged()
	}
}

func (p *Publication) end(how clients.Ending) {
	if p.ended {
		return
	}
	p.ended = true
	p.registry.unlist(p)
	if how == clients.Died {
		p.Log.SetReason(logbuf.ReasonPublisherDied)
	}
	p.Carrier.End(how)
}

// Held reports whether some client still has the publication open.
func (p *Publication) Held() bool { return p.publishers.Len() > 0 }

// maxQuotedErrors is how many subscribers' errors the log quotes for one publication.
const maxQuotedErrors = 16

// Fail tells the publishers of an error that a subscriber reported, and logs it.
// A remote one may report them without end, so they give way to all other events.
func (p *Publication) Fail(e command.Event) {
	e.Type, e.RegistrationID = command.OnPublicationError, p.ID
	e.SessionID, e.StreamID = p.session.ID, p.session.StreamID
	who, why := "subscribers", "the later reasons are not logged"
	if p.failures++; p.failures <= maxQuotedErrors {
		who, why = "a subscriber at "+e.Address.String(), strconv.Quote(e.Message)
	}
	p.registry.env.Errors.Report(command.Errorf(command.CodeImageRejected, "%s refused stream %d of channel %s: %s", who, e.StreamID, p.Params.Text, why))
	if _, delayed := p.registry.clients.Backlog(); delayed {
		return
	}
	for i := range p.publishers.Len() {
		if client := p.publishers.At(i).client; i == 0 {
			client.Send(e)
		} else {
			client.Wake()
		}
	}
}

// ReleaseSession lets a new publication take the session id, before Free.
func (p *Publication) ReleaseSession() {
	if p.registry.bySession[p.session] == p {
		delete(p.registry.bySession, p.session)
		p.registry.sessions.Release(p.session)
	}
}

// Free deletes the log and the counters of a publication that is not Held.
func (p *Publication) Free() {
	r := p.registry
	if err := p.shortfall(); err != nil {
		r.lost = append(r.lost, err)
	}
	p.ReleaseSession()
	r.all.Remove(p)
	r.owing.Remove(p)
	delete(r.byID, p.ID)
	p.Counters.Free(r.env)
	p.Log.Delete()
}

// Missing returns how many bytes some consumer has yet to get. Padding after the
// last message does not count: a subscriber has no reason to poll for it.
func (p *Publication) Missing() int64 { return p.after(p.Flow.Delivered()) }

// unspied returns how many bytes some spy has yet to read.
func (p *Publication) unspied() int64 {
	if position, ok := p.Carrier.SlowestSpy(); ok {
		return p.after(position)
	}
	return 0
}

func (p *Publication) after(position int64) int64 {
	end := p.Log.ProducerPosition()
	return max(0, end-p.Log.PastPadding(position, end))
}

// shortfall describes what a shutdown has not delivered of the publication.
func (p *Publication) shortfall() error {
	var missing int64
	if p.owed {
		missing = p.Missing() + p.Log.Missed()
	} else if p.owedSpies {
		missing = p.unspied()
	}
	if missing > 0 {
		return fmt.Errorf("%d bytes of stream %d, session %d, on %s", missing, p.session.StreamID, p.session.ID, p.Params.Text)
	}
	return nil
}

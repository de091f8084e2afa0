// Package egress is the conductor's side of sending over UDP: send endpoints,
// their destinations, network publications and their spies. The sender does the
// sending, and is told of each change by a command.
package egress

import (
	"fmt"
	"slices"

	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/endpoints"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/route"
	"github.com/aeron/aeron/driver/internal/control/sockets"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/roster"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
)

// Responses is the receiving side's part in response channels.
type Responses interface {
	// CheckRequester checks that a subscription can take the responses to a request.
	CheckRequester(subscriptionID int64) error
	// Expect makes that subscription take the session that will respond.
	Expect(subscriptionID int64, sessionID int32)
	// CheckRequest checks that an image has asked for a response.
	CheckRequest(imageID int64) error
	// Announce has the image tell its sender which session responds, until Settle.
	Announce(imageID int64, sessionID int32)
	Settle(imageID int64)
}

// Registry holds everything that this driver sends.
type Registry struct {
	Env       *core.Env
	Pubs      *pubs.Registry
	Index     *subs.Index
	Resolver  *route.Resolver
	Opener    *sockets.Opener
	Ports     sockets.Range
	Responses Responses
	Send      func(sender.Command)

	endpoints endpoints.Table[*endpoint]
	timed     roster.Set[*publication] // those with spies, or waiting to be freed
}

// AddPublication returns the step that carries out a request for a publication.
func (r *Registry) AddPublication(q *pubs.Request) func(*task.Task) error {
	var (
		lookup route.Order
		socket sockets.Order
		e      *endpoint
	)
	return func(t *task.Task) error {
		way, err := lookup.Await(t, r.Resolver, &q.Params.Channel)
		if err != nil {
			return err
		}
		if err := r.prepare(q); err != nil {
			return err
		}
		if e == nil {
			if e, err = r.acquire(t, &socket, q, way); err != nil {
				return err
			}
			t.Defer(e.release)
		}
		var p *publication
		shared, err := r.Pubs.Add(t, q, pubs.Medium{
			Scope: e.Scope, StatusID: e.Status.ID(), Group: e.group(),
			Carry: func(shared *pubs.Publication) (_ pubs.Carrier, err error) {
				p, err = r.carry(shared, e, spyScopes(e.Route, way))
				return p, err
			},
		})
		if shared != nil {
			p.start()
		}
		return err
	}
}

// spyScopes returns the scopes of a publication's own channel and of its endpoint's.
func spyScopes(endpoint, own *route.Route) []string {
	scopes := slices.Concat(endpoint.SpyScopes(), own.SpyScopes())
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// prepare completes a request, and checks its part in a response channel.
func (r *Registry) prepare(q *pubs.Request) error {
	if err := r.Pubs.Inherit(q); err != nil {
		return err
	}
	switch a := q.Params; {
	case a.Mode != params.ModeResponse && a.ResponseID == params.NoResponse:
		return nil
	case a.Mode != params.ModeResponse:
		return r.Responses.CheckRequester(a.ResponseID)
	case a.ResponseID == params.NoResponse:
		return fmt.Errorf("control-mode=response was specified, but no response-correlation-id set: channel=%s", a.Text)
	case a.ResponseID == params.PrototypeResponse:
		// It only holds the socket open, so the smallest log will do.
		a.TermLength, a.Window = logbuf.MinTermLength, min(a.Window, logbuf.MinTermLength/2)
		return nil
	default:
		return r.Responses.CheckRequest(a.ResponseID)
	}
}

func (r *Registry) find(id int64) *publication {
	if shared := r.Pubs.Find(id); shared != nil {
		p, _ := shared.Carrier.(*publication)
		return p
	}
	return nil
}

// OnEvent acts on news from the sender.
func (r *Registry) OnEvent(event sender.Event) {
	// A publication stays registered until Done, and an endpoint until EndpointClosed.
	switch e := event.(type) {
	case sender.EndpointClosed:
		r.endpoints.ByID(e.ID).closed()
	case sender.Silent:
		r.endpoints.ByID(e.Endpoint).refresh(e.Destination)
	case sender.Drained:
		r.find(e.ID).linger()
	case sender.Done:
		r.find(e.ID).finish()
	case sender.Rejected:
		groupTag := int64(-1)
		if e.Frame.GroupTag.Set {
			groupTag = e.Frame.GroupTag.Value
		}
		r.find(e.ID).Fail(command.Event{
			DestinationID: e.Destination, ReceiverID: e.Frame.ReceiverID, GroupTag: groupTag,
			Address: e.Source, Code: command.ErrorCode(e.Frame.Code), Message: string(e.Frame.Text),
		})
	case sender.ResponseSetup:
		r.Responses.Expect(r.find(e.ID).Params.ResponseID, e.SessionID)
	case sender.ResponseConnected:
		r.find(e.ID).settleResponse()
	}
}

// Tick runs the timers of spies.
func (r *Registry) Tick() {
	for p := range r.timed.Backward() {
		p.tick()
	}
}

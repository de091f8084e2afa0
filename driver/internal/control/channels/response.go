package channels

import (
	"fmt"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/receive/receiver"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// A response channel pairs two streams. The requester's publication names the
// subscription that takes its responses. The responder's publication names the
// image of the request, and that image announces the responding session to the
// requester until the requester has connected to it.

// prepareResponse checks a new publication's part in a response channel, if it has one.
func (r *Registry) prepareResponse(a *params.Publication) error {
	id := a.ResponseID
	switch {
	case a.Mode != params.ModeResponse:
		if id != params.NoResponse && r.subscribed[r.cfg.Streams.Subscription(id)] == nil {
			return fmt.Errorf("unable to find response subscription for response-correlation-id=%d", id)
		}
	case id == params.NoResponse:
		return fmt.Errorf("control-mode=response was specified, but no response-correlation-id set: channel=%s", a.Text)
	case id == params.PrototypeResponse:
		// A prototype only holds the socket open, so the smallest log will do.
		a.TermLength, a.Window = logbuf.MinTermLength, min(a.Window, logbuf.MinTermLength/2)
	case r.images[id] == nil:
		return fmt.Errorf("image.correlationId=%d not found", id)
	case !r.images[id].wantsResponse:
		return fmt.Errorf("image.correlationId=%d did not request a response channel", id)
	}
	return nil
}

// announceIfResponse has the image of the request tell its sender that p responds.
func (r *Registry) announceIfResponse(p *streams.Publication) {
	if a := p.Params; a.Mode == params.ModeResponse && a.ResponseID != params.PrototypeResponse {
		r.announcing[p] = true
		r.cfg.ToReceiver(receiver.SetResponse{ID: a.ResponseID, SessionID: p.Log.SessionID()})
	}
}

func (r *Registry) stopAnnouncing(p *streams.Publication) {
	if r.announcing[p] {
		delete(r.announcing, p)
		r.cfg.ToReceiver(receiver.ClearResponse{ID: p.Params.ResponseID})
	}
}

// expectResponse makes a requester's subscription take the session that was announced
// to it. If it does so already, the responder is asked for its setup frame again.
func (r *Registry) expectResponse(subscriptionID int64, sessionID int32) {
	sub := r.cfg.Streams.Subscription(subscriptionID)
	switch e := r.subscribed[sub]; {
	case e == nil:
	case sub.NeedsResponse(sessionID):
		e.subscribe(streams.Filter{StreamID: sub.StreamID, SessionID: sessionID, OneSession: true})
		e.unsubscribe(sub.AddResponse(sessionID))
	default:
		r.cfg.ToReceiver(receiver.RequestSetup{Endpoint: e.id, Stream: wire.Stream{SessionID: sessionID, StreamID: sub.StreamID}})
	}
}

package channels

import (
	"slices"

	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/driver/internal/send/netpub"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

var flowStrategies = map[string]flow.Strategy{"max": flow.Max, "min": flow.Min, "tagged": flow.Tagged}

// AddPublication returns the task step that carries out a request for a UDP publication.
func (r *Registry) AddPublication(q *streams.Request) func(*task.Task) error {
	var (
		lookup pendingRoute
		socket pendingSocket
		e      *sendEndpoint
	)
	return func(t *task.Task) error {
		way, err := r.awaitRoute(t, &lookup, &q.Params.Channel)
		if err != nil {
			return err
		}
		if err := r.cfg.Streams.Inherit(q); err != nil {
			return err
		}
		if err := r.prepareResponse(q.Params); err != nil {
			return err
		}
		if e == nil {
			if e, err = r.acquireSendEndpoint(t, &socket, q, way); err != nil {
				return err
			}
			t.Defer(e.release)
		}
		return e.addPublication(t, q, way)
	}
}

// addPublication shares a publication of the endpoint, or creates one and hands it
// to the sender.
func (e *sendEndpoint) addPublication(t *task.Task, q *streams.Request, way *route) error {
	r := e.registry
	// A spy may name the publication's own channel, or the one that opened the endpoint.
	spyScopes := slices.Concat(e.route.spyScopes(), way.spyScopes())
	slices.Sort(spyScopes)
	medium := streams.Medium{
		Scope: e.scope, SubscriberScopes: slices.Compact(spyScopes), StatusID: e.status.ID(), Group: e.group(), Endpoint: e,
	}
	p, err := r.cfg.Streams.ShareOrCreate(t, q, medium)
	if err != nil {
		return err
	}
	if p == nil {
		// The new publisher shares a log, which a remote driver may have refused already.
		if shared := r.cfg.Streams.HeldPublication(q.ID); r.refusals[shared] != "" {
			r.tellRefusal(shared, r.refusals[shared])
		}
		return nil
	}
	showPeers := e.peerCounter(p)
	config, err := e.senderConfig(p)
	if err != nil {
		return err
	}
	p.SenderPosition = config.Counters.SenderPosition
	r.cfg.Streams.Commit(q, medium)
	e.users++
	e.publications.Add(p)
	p.Flow.Join(p.SenderPosition.ID(), p.Start)
	r.cfg.ToSender(sender.AddPublication{Endpoint: e.id, Config: config, ShowPeers: showPeers})
	r.announceIfResponse(p)
	p.Offer()
	return nil
}

// peerCounter allocates the counter that names the receivers of a secure publication, and returns
// the function that updates it.
func (e *sendEndpoint) peerCounter(p *streams.Publication) func(names []string) {
	if !e.route.params.Secure {
		return nil
	}
	c, table := p.Counters.Add(counters.PeerSpec(p.ID, p.OwnerID)), e.registry.cfg.Counters
	return func(names []string) {
		table.SetLabel(c, counters.PeerLabel(names))
		c.Set(int64(len(names)))
	}
}

// senderConfig allocates the sender's counters for p, and describes p to the sender.
func (e *sendEndpoint) senderConfig(p *streams.Publication) (netpub.Config, error) {
	a, stream := p.Params, p.CounterStream()
	add := func(typeID int32, value int64) counters.Counter {
		return p.Counters.AddAt(stream.Spec(typeID, p.OwnerID), value)
	}
	fc := a.FlowControl(e.group())
	config := netpub.Config{
		ID: p.ID, Stream: wire.Stream{SessionID: stream.SessionID, StreamID: stream.StreamID}, Log: p.Log.Log, Flow: p.Flow,
		Counters: netpub.Counters{
			PublisherPosition: p.Position, PublisherLimit: p.Limit,
			SenderPosition: add(counters.TypeSenderPosition, p.Start), SenderLimit: add(counters.TypeSenderLimit, p.Start),
			BackPressure: add(counters.TypeSenderBackPressure, 0), NAKsReceived: add(counters.TypeSenderNAKs, 0),
		},
		FlowControl: flow.Config{
			Strategy: flowStrategies[fc.Strategy], GroupTag: fc.Tag, MinGroupSize: fc.MinSize,
			ReceiverTimeout: fc.Timeout, ResendWindows: fc.ResendWindows,
		},
		Group: e.group(), MaxResend: a.MaxResend, Linger: a.Linger, Stamp: a.SendStamp,
		SignalEndOfStream: a.SignalEOS, SpiesSimulateConnection: a.SpiesSimulateConnection,
		WantsResponse: a.Mode != params.ModeResponse && a.ResponseID != params.NoResponse,
	}
	if config.FlowControl.Strategy != flow.Max {
		config.Counters.Receivers = add(counters.TypeFlowReceivers, 0)
	}
	if e.route.multicast() {
		config.TTL = int32(e.route.params.TTL)
	}
	return config, p.Counters.Check()
}

// OnSpiesChanged implements [streams.SendEndpoint].
func (e *sendEndpoint) OnSpiesChanged(p *streams.Publication, positions []counters.Counter) {
	e.registry.cfg.ToSender(sender.SetSpies{ID: p.ID, Positions: positions})
}

// OnPublicationEnded implements [streams.SendEndpoint].
func (e *sendEndpoint) OnPublicationEnded(p *streams.Publication, revoked bool) {
	r := e.registry
	r.stopAnnouncing(p)
	if revoked {
		r.cfg.ToSender(sender.Revoke{ID: p.ID})
	} else {
		r.cfg.ToSender(sender.Drain{ID: p.ID})
	}
}

// finishPublication releases a publication that the sender has stopped using.
func (r *Registry) finishPublication(p *streams.Publication, gaveUp bool) {
	e := r.sendEndpoints.byScope[p.Scope()]
	e.publications.Remove(p)
	delete(r.refusals, p)
	e.release()
	p.SenderDone(gaveUp)
}

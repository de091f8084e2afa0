package egress

import (
	"math"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/tether"
	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/driver/internal/send/netpub"
	"github.com/aeron/aeron/driver/internal/send/sender"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

var strategies = map[string]flow.Strategy{"max": flow.Max, "min": flow.Min, "tagged": flow.Tagged}

// publication is a log that the sender puts on the wire.
type publication struct {
	*pubs.Publication
	registry *Registry
	endpoint *endpoint
	config   netpub.Config
	spies    *tether.Set
	topics   []subs.Topic

	announcing bool       // it is a response that its requester has yet to connect to
	freeAt     clock.Mono // set once it lingers, which leaves spies time to open the log
	done       bool       // the sender has let go
}

func (r *Registry) carry(shared *pubs.Publication, e *endpoint, scopes []string) (*publication, error) {
	env, a, stream, log := r.Env, shared.Params, shared.Stream(), shared.Log
	add := func(typeID int32, value int64) counters.Counter {
		return shared.Counters.AddAt(env, stream.Spec(typeID, shared.OwnerID), value)
	}
	fc := a.FlowControl(e.group())
	config := netpub.Config{
		ID: shared.ID, Stream: wire.Stream{SessionID: stream.SessionID, StreamID: stream.StreamID}, Log: log.Log, Flow: shared.Flow,
		CutOff: &shared.CutOff,
		Counters: netpub.Counters{
			PublisherPosition: shared.Position, PublisherLimit: shared.Limit,
			SenderPosition: add(counters.TypeSenderPosition, shared.Start), SenderLimit: add(counters.TypeSenderLimit, shared.Start),
			BackPressure: add(counters.TypeSenderBackPressure, 0), NAKsReceived: add(counters.TypeSenderNAKs, 0),
		},
		FlowControl: flow.Config{
			Strategy: strategies[fc.Strategy], GroupTag: fc.Tag, MinGroupSize: fc.MinSize,
			ReceiverTimeout: fc.Timeout, ResendWindows: fc.ResendWindows,
		},
		Group: e.group(), MaxResend: a.MaxResend, Linger: a.Linger, Stamp: a.SendStamp,
		Exclusive: shared.Exclusive, SignalEndOfStream: a.SignalEOS, SpiesSimulateConnection: a.SpiesSimulateConnection,
		WantsResponse: a.Mode != params.ModeResponse && a.ResponseID != params.NoResponse,
	}
	if config.FlowControl.Strategy != flow.Max {
		config.Counters.Receivers = add(counters.TypeFlowReceivers, 0)
	}
	if e.Route.Multicast() {
		config.TTL = int32(e.Route.Params.TTL)
	}
	if err := shared.Counters.Check(env); err != nil {
		return nil, err
	}
	p := &publication{
		Publication: shared, registry: r, endpoint: e, config: config,
		topics: subs.Topics(stream.StreamID, stream.SessionID, scopes...),
	}
	p.spies = tether.NewSet(env, p, log, tether.LocalSource, a.Untethered)
	return p, nil
}

// start hands a registered publication to the sender.
func (p *publication) start() {
	r, e := p.registry, p.endpoint
	e.users++
	e.publications.Add(p)
	p.Flow.Join(p.config.Counters.SenderPosition.ID(), p.Start)
	p.Log.Follow(p.Log.ProducerPosition, func() { p.Flow.Advance() })
	r.Send(sender.AddPublication{Endpoint: e.ID, Config: p.config})
	if p.Params.Mode == params.ModeResponse && p.Params.ResponseID != params.PrototypeResponse {
		p.announcing = true
		r.Responses.Announce(p.Params.ResponseID, p.config.SessionID)
	}
	r.Index.Offer(p.spies, p.topics)
}

func (p *publication) settleResponse() {
	if p.announcing {
		p.announcing = false
		p.registry.Responses.Settle(p.Params.ResponseID)
	}
}

func (p *publication) lingering() bool { return p.freeAt != 0 }

// Accepting implements [tether.Stream].
func (p *publication) Accepting() bool {
	return !p.lingering() && p.JoinPosition() < p.Log.EndOfStream()
}

// JoinPosition implements [tether.Stream].
func (p *publication) JoinPosition() int64 { return p.config.Counters.SenderPosition.Get() }

// SubscribersChanged implements [tether.Stream].
func (p *publication) SubscribersChanged() {
	if p.done {
		p.freeIfUnused()
		return
	}
	p.registry.timed.Add(p)
	p.registry.Send(sender.SetSpies{ID: p.ID, Positions: p.spies.Positions()})
}

// PublishersChanged implements [pubs.Carrier]. The sender, being one of the log's
// readers, has been woken already.
func (p *publication) PublishersChanged() {}

// End implements [pubs.Carrier].
func (p *publication) End(how clients.Ending) {
	p.settleResponse()
	if how == clients.Revoked {
		p.registry.Send(sender.Revoke{ID: p.ID})
	} else {
		p.registry.Send(sender.Drain{ID: p.ID})
	}
}

// Delivered implements [pubs.Carrier].
func (p *publication) Delivered() bool {
	switch {
	case p.done:
		return true
	case p.lingering():
		return !p.Log.Connected() || p.Missing() == 0
	}
	// A spy that stands before the last padding keeps the sender from lingering.
	return p.spies.Holding() > 0 && p.Log.EndOfStream() != logbuf.NoEndOfStream && p.Missing() == 0
}

// SlowestSpy implements [pubs.Carrier].
func (p *publication) SlowestSpy() (position int64, ok bool) {
	position = math.MaxInt64
	for _, spy := range p.spies.Positions() {
		position, ok = min(position, spy.Get()), true
	}
	return position, ok
}

func (p *publication) linger() {
	env := p.registry.Env
	p.freeAt = env.Now.Mono.Add(env.Settings.TimerInterval)
	p.registry.Index.Retract(p.spies, p.topics)
	p.spies.Withdraw()
}

func (p *publication) finish() {
	p.done = true
	p.ReleaseSession()
	p.endpoint.publications.Remove(p)
	p.endpoint.release()
	p.registry.timed.Add(p)
	p.freeIfUnused()
}

func (p *publication) freeIfUnused() {
	if !p.Held() && (p.spies.Len() == 0 || p.registry.Env.Now.Mono >= p.freeAt) {
		p.registry.timed.Remove(p)
		p.spies.Clear()
		p.Free()
	}
}

func (p *publication) tick() {
	switch {
	case p.done:
		p.freeIfUnused()
	case p.spies.Len() == 0:
		p.registry.timed.Remove(p)
	case !p.lingering():
		p.spies.Tick(p.JoinPosition(), p.Log.Window())
	}
}

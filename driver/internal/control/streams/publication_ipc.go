package streams

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/params"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// The publishers and subscribers of an IPC stream map the same log, so the driver
// copies nothing. It keeps the limit and the connected flag right, and ends the stream.

// AddIPCPublication is the task step that carries out a request for an IPC publication.
func (r *Registry) AddIPCPublication(t *task.Task, q *Request) error {
	if err := r.Inherit(q); err != nil {
		return err
	}
	medium := Medium{Scope: IPCScope, SubscriberScopes: []string{IPCScope}, StatusID: noStatusCounter}
	p, err := r.ShareOrCreate(t, q, medium)
	if p == nil {
		return err
	}
	r.Commit(q, medium)
	if q.Params.Mode == params.ModeResponse {
		r.respondOverIPC(q.Params.ResponseID, p.session.id)
	}
	p.Offer()
	return nil
}

func (p *Publication) startIPC() {
	p.registry.timed.Add(&p.stream)
	p.updatePolling()
	p.updateLimit()
}

// respondOverIPC gives a session to the subscription that a request publication
// named for its responses.
func (r *Registry) respondOverIPC(requestID int64, sessionID int32) {
	if request := r.IPCPublication(requestID); request != nil {
		if sub := r.subscriptions[request.Params.ResponseID]; sub != nil && sub.Params.IPC {
			sub.AddResponse(sessionID)
		}
	}
}

// IPCPublication is [Registry.Publication], but returns nil for a UDP publication.
func (r *Registry) IPCPublication(id int64) *Publication {
	if p := r.byID[id]; p != nil && p.Params.IPC {
		return p
	}
	return nil
}

// updateLimit brings the limit and the connected flag into line with the subscribers.
func (p *Publication) updateLimit() {
	connected := p.readers.holding > 0
	if connected {
		p.Flow.Advance()
	} else {
		p.Limit.Set(min(p.Limit.Get(), p.Flow.Delivered()))
	}
	switch {
	case p.rejectedUntil != 0:
		p.Log.SetReason(logbuf.ReasonRejected)
	case !connected:
		p.Log.SetReason(logbuf.ReasonNoSubscriber)
	case !p.Log.Connected():
		p.Log.SetReason(logbuf.ReasonNone)
	}
	if connected != p.Log.Connected() {
		p.Log.SetConnected(connected)
		p.Log.Writers().Wake(p.registry.cfg.Ringer)
	}
}

// updatePolling has the conductor poll the log while it has one of upstream's
// publishers. Go publishers raise their own limit, but those need the driver to.
func (p *Publication) updatePolling() {
	if polled := p.registry.cfg.Polled; p.phase == active && p.Log.ForeignPublisher() {
		polled.Add(p)
	} else {
		polled.Remove(p)
	}
}

// Poll implements [resource.Pollable]. It raises the limit in steps of an eighth
// of the window, since each store takes a cache line from the publisher.
func (p *Publication) Poll(clock.Now) bool {
	p.Position.Set(p.Log.ProducerPosition())
	slowest, _, ok := p.Flow.Span()
	window := int64(p.Log.Window())
	return ok && slowest+window-window/8 >= p.Limit.Get() && p.Flow.Advance()
}

func (p *Publication) endIPC(how clients.Ending) {
	cfg := &p.registry.cfg
	end := p.Log.ProducerPosition()
	if how == clients.Revoked {
		p.Log.SetRevoked()
		p.Log.SetConnected(false)
		cfg.Counters.Increment(counters.PublicationsRevoked)
	}
	p.Log.SetEndOfStream(end)
	p.Limit.Set(min(p.Limit.Get(), end))
	p.Position.Set(end)
	p.Log.Writers().Wake(cfg.Ringer)
	p.updatePolling()
	if how == clients.Revoked {
		p.lingerIPC()
	} else {
		p.CheckDrained()
	}
}

// readToEnd reports whether every subscriber has read all that was written.
func (p *Publication) readToEnd() bool {
	slowest, _, ok := p.Flow.Span()
	return !ok || slowest >= p.Log.ProducerPosition()
}

// finishDraining ends a stream that has been read to its end, and reports
// whether the draining is over.
func (p *Publication) finishDraining() bool {
	if p.phase == draining && p.readToEnd() {
		p.lingerIPC()
	}
	return p.phase != draining
}

// CheckDrained ends a draining IPC stream if its subscribers have read it all.
// Otherwise they wake the conductor when they have. Upstream's subscribers keep
// their image until the next tick, as they do with their own drivers.
func (p *Publication) CheckDrained() {
	if p.phase != draining || p.readers.foreign > 0 {
		return
	}
	p.Log.Writers().Arm(bell.Conductor, p.Log.ProducerPosition())
	p.finishDraining()
}

func (p *Publication) lingerIPC() {
	p.releaseSession()
	p.linger(p.registry.cfg.Settings.TimerInterval)
}

// Reject takes the image of an IPC stream from every subscriber, until the image
// liveness timeout has passed.
func (p *Publication) Reject(reason string) {
	p.Fail(command.Event{
		DestinationID: -1, ReceiverID: -1, GroupTag: -1, Code: command.CodeImageRejected, Message: reason,
		Address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0),
	})
	p.rejectedUntil = p.registry.now().Add(p.registry.cfg.Settings.ImageLivenessTimeout)
	p.Log.SetReason(logbuf.ReasonRejected)
	p.readers.withdrawAll()
	p.readers.removeAll()
	p.readersChanged()
}

func (p *Publication) runIPCTimers() {
	now := p.registry.now()
	if p.phase == draining {
		// An offer that was under way at the end may have lengthened the stream.
		p.Log.SetEndOfStream(p.Log.ProducerPosition())
		p.Limit.Set(min(p.Limit.Get(), p.Log.EndOfStream()))
		p.finishDraining()
		return
	}
	if p.rejectedUntil != 0 && now >= p.rejectedUntil {
		p.rejectedUntil = 0
		p.Offer()
	}
	p.Position.Set(p.Log.ProducerPosition())
	p.readers.checkUntethered(p.Flow.Lead(), p.Log.Window())
	p.updateLimit()
}

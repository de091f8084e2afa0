package ipcpub

import (
	"math"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/driver/internal/control/core"
	"github.com/aeron/aeron/driver/internal/control/pubs"
	"github.com/aeron/aeron/driver/internal/control/subs"
	"github.com/aeron/aeron/driver/internal/control/tether"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

type phase int

const (
	active    phase = iota
	draining        // the publishers have gone, and subscribers read what is left
	lingering       // the subscribers have been told, and may still be opening the log
	freed
)

// Publication is one IPC log.
type Publication struct {
	*pubs.Publication
	registry    *Registry
	env         *core.Env
	subscribers *tether.Set
	topics      []subs.Topic

	phase     phase
	lead      int64      // the furthest that any subscriber has read
	flowingAt clock.Mono // when the log last did not look blocked
	coolUntil clock.Mono // after a rejection; 0 otherwise
	settleAt  clock.Mono // when draining may repair the log, or lingering ends
}

// Accepting implements [tether.Stream].
func (p *Publication) Accepting() bool {
	return p.coolUntil == 0 && (p.phase == active || p.phase == draining && !p.drained())
}

// JoinPosition implements [tether.Stream]. A newcomer starts with the slowest
// subscriber, or else with the first byte that nobody has read.
func (p *Publication) JoinPosition() int64 {
	if p.subscribers.Holding() > 0 {
		return math.MaxInt64
	}
	return p.Flow.Delivered()
}

// SubscribersChanged implements [tether.Stream].
func (p *Publication) SubscribersChanged() {
	switch p.phase {
	case active:
		p.regulate()
	case draining:
		p.env.Tasks.Later(p.Check) // a newcomer must hear of its image before it can lose it
	case lingering:
		p.freeIfUnused()
	case freed:
	}
}

// regulate brings the limit and the connected flag into line with the subscribers.
func (p *Publication) regulate() {
	connected := p.subscribers.Holding() > 0
	if connected {
		p.Flow.Advance()
	} else {
		p.Limit.Set(min(p.Limit.Get(), p.Flow.Delivered()))
	}
	switch {
	case p.coolUntil != 0:
		p.Log.SetReason(logbuf.ReasonRejected)
	case !connected:
		p.Log.SetReason(logbuf.ReasonNoSubscriber)
	case !p.Log.Connected():
		p.Log.SetReason(logbuf.ReasonNone)
	}
	if connected != p.Log.Connected() {
		p.Log.SetConnected(connected)
		p.Log.Writers().Wake(p.env.Ringer)
	}
}

// PublishersChanged implements [pubs.Carrier]. Go publishers raise their own
// limit; for any other the driver has to.
func (p *Publication) PublishersChanged() {
	if p.phase == active && p.Log.ForeignPublisher() {
		p.env.Watch.Add(p)
	} else {
		p.env.Watch.Remove(p)
	}
}

// Poll implements [watch.Item]. It raises the limit in steps of an eighth of the
// window, since each store takes a cache line from the publisher.
func (p *Publication) Poll(clock.Now) bool {
	p.Position.Set(p.Log.ProducerPosition())
	slowest, _, ok := p.Flow.Span()
	window := int64(p.Log.Window())
	return ok && slowest+window-window/8 >= p.Limit.Get() && p.Flow.Advance()
}

// End implements [pubs.Carrier].
func (p *Publication) End(how clients.Ending) {
	end := p.Log.ProducerPosition()
	if how == clients.Revoked {
		p.Log.SetRevoked()
		p.Log.SetConnected(false)
		p.env.Count(counters.PublicationsRevoked)
	}
	p.Log.SetEndOfStream(end)
	p.Limit.Set(min(p.Limit.Get(), end))
	p.Position.Set(end)
	p.Log.Writers().Wake(p.env.Ringer)
	p.env.Watch.Remove(p)
	p.phase, p.settleAt = draining, p.env.Now.Mono
	if how == clients.Closed {
		// A live client may be finishing an offer.
		p.settleAt = p.settleAt.Add(p.env.Settings.TimerInterval)
	}
	if how == clients.Revoked {
		p.linger()
	} else {
		p.Check()
	}
}

// Delivered implements [pubs.Carrier].
func (p *Publication) Delivered() bool { return p.finishDraining() || p.Missing() == 0 }

// SlowestSpy implements [pubs.Carrier]. Only UDP publications have spies.
func (p *Publication) SlowestSpy() (position int64, ok bool) { return 0, false }

// finishDraining ends a stream that has been read to its end, and reports
// whether the draining is over.
func (p *Publication) finishDraining() bool {
	if p.phase == draining && p.drained() {
		p.linger()
	}
	return p.phase != draining
}

func (p *Publication) drained() bool {
	slowest, _, ok := p.Flow.Span()
	return !ok || slowest >= p.Log.ProducerPosition()
}

// Check ends a draining stream if its subscribers have read it all, and asks to
// be rung otherwise. Upstream's subscribers keep their image until the next
// tick, as they do with their own drivers.
func (p *Publication) Check() {
	if p.phase != draining || p.subscribers.AnyForeign() {
		return
	}
	p.Log.Writers().Arm(bell.Conductor, p.Log.ProducerPosition())
	p.finishDraining()
}

func (p *Publication) linger() {
	p.phase, p.settleAt = lingering, p.env.Now.Mono.Add(p.env.Settings.TimerInterval)
	p.registry.Index.Retract(p.subscribers, p.topics)
	p.ReleaseSession()
	p.subscribers.Withdraw()
	p.freeIfUnused()
}

func (p *Publication) freeIfUnused() {
	if !p.Held() && (p.subscribers.Len() == 0 || p.env.Now.Mono >= p.settleAt) {
		p.phase = freed
		p.registry.all.Remove(p)
		p.subscribers.Clear()
		p.Free()
	}
}

// Reject takes the image from every subscriber, for a while.
func (p *Publication) Reject(reason string) {
	p.Fail(command.Event{
		DestinationID: -1, ReceiverID: -1, GroupTag: -1, Code: command.CodeImageRejected, Message: reason,
		Address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0),
	})
	p.coolUntil = p.env.Now.Mono.Add(p.env.Settings.ImageLivenessTimeout)
	p.Log.SetReason(logbuf.ReasonRejected)
	p.subscribers.Withdraw()
	p.subscribers.Clear()
	p.SubscribersChanged()
}

func (p *Publication) tick() {
	now := p.env.Now.Mono
	switch p.phase {
	case active:
		if p.coolUntil != 0 && now >= p.coolUntil {
			p.coolUntil = 0
			p.registry.Index.Offer(p.subscribers, p.topics)
		}
		p.Position.Set(p.Log.ProducerPosition())
		if moved := p.trackLead(); moved || p.Exclusive || p.flowingAt == 0 || !p.Log.Blocked(p.lead) {
			p.flowingAt = now
		} else if now.Sub(p.flowingAt) >= p.env.Settings.UnblockTimeout {
			p.unblock(false)
		}
		p.subscribers.Tick(p.lead, p.Log.Window())
		p.regulate()
	case draining:
		// An offer that was under way at the end has lengthened the stream.
		p.Log.SetEndOfStream(p.Log.ProducerPosition())
		p.Limit.Set(min(p.Limit.Get(), p.Log.EndOfStream()))
		if !p.finishDraining() && now >= p.settleAt {
			p.trackLead()
			p.unblock(true)
		}
	case lingering:
		p.freeIfUnused()
	case freed:
	}
}

func (p *Publication) trackLead() (moved bool) {
	_, fastest, _ := p.Flow.Span()
	fastest = max(fastest, p.Flow.Delivered())
	moved, p.lead = fastest > p.lead, max(fastest, p.lead)
	return moved
}

// unblock repairs the log where its furthest subscriber is stuck.
func (p *Publication) unblock(abandoned bool) {
	if p.Log.Unblock(p.lead, abandoned) {
		p.env.Count(counters.UnblockedPublications)
		p.Log.Readers().Wake(p.env.Ringer)
	}
}

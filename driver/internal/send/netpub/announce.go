package netpub

import (
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// Setups start quickly, in case the subscription comes a moment later, and slow down.
	minSetupInterval = 10 * time.Millisecond
	setupInterval    = 100 * time.Millisecond

	// Only a heartbeat shows that the last datagram was lost, so the first follows soon after the
	// data. The interval then doubles, and jumps to its longest once the receivers have it all.
	minHeartbeatInterval = 1500 * time.Microsecond
	heartbeatInterval    = 100 * time.Millisecond
)

// announcer times the setups, heartbeats and probes.
type announcer struct {
	answered   bool // a receiver has reported a position
	setupAsked bool

	setupSentAt, setupAt, heartbeatAt, probeAt clock.Mono
	setupInterval, heartbeatInterval           time.Duration
}

func (a *announcer) onDataSent(now clock.Mono) {
	a.heartbeatInterval = minHeartbeatInterval
	a.heartbeatAt = now.Add(minHeartbeatInterval)
}

func (a *announcer) askSetup() {
	a.setupAsked = true
	a.setupAt = min(a.setupAt, a.setupSentAt.Add(minSetupInterval))
}

func (p *Publication) wantsSetup() bool { return (!p.answered || p.setupAsked) && !p.ended }

// heartbeatDue returns when to send a heartbeat. Data that waits for its turn will reveal any loss, so
// meanwhile there are no quick ones.
func (p *Publication) heartbeatDue() clock.Mono {
	if p.pace.Waiting() && !p.ended {
		return p.heartbeatAt.Add(heartbeatInterval - p.heartbeatInterval)
	}
	return p.heartbeatAt
}

func (p *Publication) announceAt() clock.Mono {
	at := clock.Never
	if p.wantsSetup() {
		at = p.setupAt
	}
	if p.answered {
		at = min(at, p.heartbeatDue())
	}
	if p.flow.WantsProbe() {
		at = min(at, p.probeAt)
	}
	return at
}

func (p *Publication) announce(now clock.Mono) {
	if p.wantsSetup() && now >= p.setupAt {
		p.sendSetup(now)
	}
	// The probe goes first, because an image that has heard the end no longer answers.
	if p.flow.WantsProbe() && now >= p.probeAt {
		p.sendProbe(now)
		p.probeAt = now.Add(flow.ProbeInterval)
	}
	if p.answered && now >= p.heartbeatDue() {
		p.sendHeartbeat(now)
	}
}

func (p *Publication) sendSetup(now clock.Mono) {
	c, l := &p.config, p.log
	p.path.Post(wire.Setup{
		Stream: c.Stream, InitialTermID: l.InitialTermID(),
		TermID: l.TermID(p.position), TermOffset: int32(l.TermOffset(p.position)),
		TermLength: int32(l.TermLength()), MTU: int32(l.MTU()), TTL: c.TTL,
		WantsResponse: c.WantsResponse, Group: c.Group, Extended: true,
	}.Append(p.scratch()), now)
	p.flow.OnSetup(p.position)
	if c.Group {
		p.awaitJoiner(now) // any listener may join on a setup that another has asked for
	}
	p.setupAsked = p.setupAsked && !p.flow.Live()
	if l.ForeignPublisher() {
		// Upstream's programs get upstream's pace. A caller of Archive counts on a short replay still
		// being there just after it has subscribed.
		p.setupInterval = setupInterval
	}
	p.setupSentAt, p.setupAt = now, agent.Coarse(now, p.setupInterval)
	p.setupInterval = min(2*p.setupInterval, setupInterval)
}

// failure returns how the stream has failed, once its end is to be announced.
func (p *Publication) failure() wire.Failure {
	switch {
	case !p.ended || !p.config.SignalEndOfStream:
	case p.log.Aborted():
		return wire.PublisherAborted
	case p.log.Reason() == logbuf.ReasonPublisherDied:
		return wire.PublisherDied
	}
	return wire.NoFailure
}

func (p *Publication) sendHeartbeat(now clock.Mono) {
	// An aborted stream has no end-of-stream flag, so upstream's receivers time it out and do not take it for complete.
	failure := p.failure()
	complete := p.ended && p.config.SignalEndOfStream && failure != wire.PublisherAborted
	p.path.Post(wire.Data{
		Stream: p.config.Stream, TermID: p.log.TermID(p.position), TermOffset: int32(p.log.TermOffset(p.position)),
		EndOfStream: p.revoked || complete, Revoked: p.revoked, Failure: failure,
	}.AppendHeartbeat(p.scratch()), now)
	p.env.System[counters.HeartbeatsSent].AddOwned(1)
	p.heartbeatInterval = min(2*p.heartbeatInterval, heartbeatInterval)
	p.heartbeatAt = agent.Coarse(now, p.heartbeatInterval)
}

// slowHeartbeats ends the quick heartbeats, once all data is confirmed.
func (p *Publication) slowHeartbeats(now clock.Mono) {
	if p.heartbeatInterval > minHeartbeatInterval && p.heartbeatInterval < heartbeatInterval && !p.ended {
		p.heartbeatInterval, p.heartbeatAt = heartbeatInterval, agent.Coarse(now, heartbeatInterval)
	}
}

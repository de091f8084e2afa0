package netpub

import (
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// Phase is a stage in a publication's life.
type Phase int

// The phases, in order.
const (
	Active    Phase = iota
	Draining        // it has no publishers, and sends what they left
	Lingering       // it only repairs loss and announces its end
	Done
)

const (
	// drainCheckInterval is how often a publication that has begun to drain looks whether it has finished.
	drainCheckInterval = 5 * time.Millisecond

	// farewellWait is how long receivers that have all the data are given to acknowledge the end.
	farewellWait = 500 * time.Millisecond
)

type lifetime struct {
	phase      Phase
	phaseAt    clock.Mono
	checkAt    clock.Mono
	movedAt    clock.Mono // when the sender position last moved
	advancedAt clock.Mono

	origin            int64 // where the stream started
	delivered, missed int64 // as last published
	reason            logbuf.Reason

	ended        bool // the sender position is final
	revoked      bool
	rejected     bool // the last word from a receiver was an error
	receiverLeft bool // the only receiver has finished with the stream
}

// Phase returns the publication's phase.
func (p *Publication) Phase() Phase { return p.phase }

// Drain says that the last publisher has gone.
func (p *Publication) Drain(now clock.Mono) {
	if p.phase == Active {
		p.enter(Draining, now)
		p.seal()
	}
}

// Revoke ends the stream where it stands.
func (p *Publication) Revoke(now clock.Mono) {
	if p.phase >= Lingering {
		return
	}
	p.env.System[counters.PublicationsRevoked].Add(1)
	p.revoked = true
	p.log.SetRevoked()
	p.enter(Lingering, now)
	p.seal()
	p.end(now)
	// It lingers from the first heartbeat that announces the revocation.
	p.heartbeatAt = now.Add(p.endPause())
	p.phaseAt = p.heartbeatAt
	p.publishConnection()
}

func (p *Publication) enter(phase Phase, now clock.Mono) {
	p.phase, p.phaseAt, p.checkAt = phase, now, now
}

// seal ends the log at the producer position, and returns that.
func (p *Publication) seal() int64 {
	end := p.log.ProducerPosition()
	if end != p.log.EndOfStream() {
		p.log.SetEndOfStream(end)
		p.config.Counters.PublisherPosition.Set(end)
		p.config.Counters.PublisherLimit.Set(end)
		p.log.Readers().Wake(p.env.Ringer)
	}
	return end
}

// end starts the heartbeats that announce the end.
func (p *Publication) end(now clock.Mono) {
	if p.ended {
		return
	}
	p.ended, p.heartbeatAt, p.heartbeatInterval = true, now, minHeartbeatInterval
	if p.config.SignalEndOfStream && !p.revoked {
		p.flow.OnEnd(p.position, now)
		p.probeAt = now
	}
}

// quietFor returns for how long the receivers of a closed publication have made no progress.
func (p *Publication) quietFor(now clock.Mono) time.Duration {
	return now.Sub(max(p.phaseAt, p.flow.ProgressAt()))
}

// Settled reports whether a driver that is shutting down has nothing more to wait for: the spies have
// read every message, and the receivers have either gone, or have all and have had time to hear of the end.
func (p *Publication) Settled(now clock.Mono) bool {
	if p.phase == Active {
		return false
	}
	end := p.log.EndOfStream()
	unread := func(spy counters.Counter) bool { return p.log.PastPadding(spy.Get(), end) < end }
	if p.phase == Draining && (slices.ContainsFunc(p.spies, unread) || p.followsSpies() && p.undelivered()) {
		return false
	}
	toldEnd := !p.config.SignalEndOfStream || p.quietFor(now) >= farewellWait
	return !p.flow.Live() || p.ended && p.flow.AllHave(p.position) && toldEnd
}

// undelivered reports whether a closed publication has messages that no receiver has confirmed.
func (p *Publication) undelivered() bool {
	end := p.log.EndOfStream()
	return p.log.PastPadding(p.delivered, end) < end
}

// GaveUp reports whether a publication that is Done has left a receiver without data that it wanted.
func (p *Publication) GaveUp() bool {
	return !p.revoked && p.undelivered() && !p.flow.AllLeft()
}

func (p *Publication) ageAt() clock.Mono {
	if p.phase == Lingering && p.receiverLeft {
		return 0
	}
	return p.checkAt
}

// age moves the publication through its life. It may be called early.
func (p *Publication) age(now clock.Mono) {
	interval := min(p.env.Settings.TimerInterval, heartbeatInterval)
	switch p.phase {
	case Active:
		p.ageActive(now, interval)
	case Draining:
		interval = min(interval, max(drainCheckInterval, now.Sub(p.phaseAt)/2))
		p.ageDraining(now)
	case Lingering:
		// The linger starts again whenever a receiver confirms more, so a slow path gets all of its
		// repairs. Even a publication that is not to linger stays long enough to announce its end.
		if p.receiverLeft || p.quietFor(now) >= max(p.config.Linger, interval) {
			p.flow.GiveUp()
			p.publishDelivery(now)
			p.phase = Done
		}
	case Done:
	}
	p.checkAt = agent.Coarse(now, interval)
}

func (p *Publication) ageActive(now clock.Mono, interval time.Duration) {
	p.config.Counters.PublisherPosition.Set(p.log.ProducerPosition())
	p.publishConnection()
	if now.Sub(p.advancedAt) >= interval/2 {
		p.advancedAt = now
		p.config.Flow.Advance()
	}
}

func (p *Publication) ageDraining(now clock.Mono) {
	end := p.seal()
	switch {
	case p.position < end:
		if p.flow.Live() {
			return
		}
	case p.config.SignalEndOfStream && now.Sub(max(p.movedAt, p.phaseAt)) < p.endPause():
		return
	default:
		p.end(now)
	}
	if !slices.ContainsFunc(p.spies, func(spy counters.Counter) bool { return spy.Get() < end }) {
		if p.followsSpies() {
			p.followSpies(now) // so that what they have just read counts as delivered
		}
		p.enter(Lingering, now)
	}
}

// endPause returns how long to wait before announcing that the stream has ended or was revoked.
// Upstream's drivers wait for the next heartbeat, and its programs count on that. Without the pause,
// Archive ends a replication before it has seen that it is synchronized, and a Cluster follower's
// catch-up stream ends before the follower has added the live one.
func (p *Publication) endPause() time.Duration {
	if p.log.ForeignPublisher() {
		return heartbeatInterval
	}
	return 0
}

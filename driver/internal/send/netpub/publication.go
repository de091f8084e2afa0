// Package netpub holds the rules of one UDP publication: what it sends and when, what it makes of
// its receivers' answers, and how it ends. It belongs to the sender's goroutine and does no I/O.
package netpub

import (
	"net/netip"
	"time"

	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/driver/internal/send/pacing"
	"github.com/aeron/aeron/driver/internal/send/resend"
	"github.com/aeron/aeron/driver/internal/send/slicing"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// A batch is at most this many datagrams and bytes. At the default MTU that is four of the
	// kernel's segmented buffers.
	batchDatagrams = 184
	batchBytes     = 256 << 10

	// fullSocketPause is the wait after the socket's buffer was found full.
	fullSocketPause = 100 * time.Microsecond
)

// Path leads to a publication's receivers.
type Path interface {
	// Send sends datagrams to every destination and returns how many went.
	Send(datagrams [][]byte, now clock.Mono) int
	// Post sends a control frame to every destination, if it can.
	Post(frame []byte, now clock.Mono)
	// HasDestination reports whether there is anywhere to send to.
	HasDestination() bool
	// Refusal returns why encryption, or the lack of it, has lately kept a receiver away, or ReasonNone.
	Refusal() logbuf.Reason
}

// Env is what a sender's publications share.
type Env struct {
	Settings  *settings.Resolved
	System    *counters.System
	Ringer    bell.Ringer
	EpochNano func() int64 // for timestamps

	batch     [batchDatagrams][]byte
	slices    slicing.Batch
	frame     [64]byte
	receivers []pacing.Receiver
}

// Publication is the sending end of one stream.
type Publication struct {
	config  Config
	log     *logbuf.Log
	env     *Env
	path    Path
	flow    *flow.Control
	pace    *pacing.Stream
	resends resend.Queue
	backlog resend.Backlog // the repairs that are due, and wait for pacing
	spies   []counters.Counter

	position int64      // all before it has been sent
	limited  bool       // data is waiting for the receivers to make room
	retryAt  clock.Mono // set while the socket is full
	nakFrom  netip.Addr // the source of the last NAK
	repaired int64      // bytes

	watch pathWatch

	slicer
	announcer
	lifetime
}

// New returns a publication that starts at its sender position.
func New(c Config, env *Env, path Path, pace *pacing.Stream, now clock.Mono) *Publication {
	s, position := env.Settings, c.Counters.SenderPosition.Get()
	p := &Publication{
		config: c, log: c.Log, env: env, path: path, pace: pace, position: position,
		resends:   resend.Queue{Delay: s.RetransmitDelay, Linger: s.RetransmitLinger, Max: c.MaxResend, Group: c.Group},
		slicer:    slicer{datagramLength: c.Log.MTU()},
		announcer: announcer{setupInterval: minSetupInterval, heartbeatInterval: heartbeatInterval},
		lifetime:  lifetime{movedAt: now, origin: position, delivered: position},
	}
	p.flow = flow.New(c.FlowControl, flow.Stream{Start: position, Group: c.Group, LiveTimeout: s.ConnectionTimeout, NextMessage: p.nextMessage})
	p.publishReceivers(now)
	return p
}

// Transmit sends one batch of new data and reports whether it made progress.
func (p *Publication) Transmit(now clock.Mono) bool {
	if p.followsSpies() {
		return p.followSpies(now)
	}
	if p.Stalled() || !p.log.Committed(p.position) {
		return len(p.spies) > 0 && p.advanceForeign()
	}
	p.wakeSpies()
	datagrams, end, ok := p.cutPaced(p.position, p.flow.Limit(), now)
	if !ok {
		return false
	}
	if len(datagrams) == 0 {
		p.limited = true
		p.config.Counters.BackPressure.AddOwned(1)
		p.env.System[counters.SenderFlowControlLimits].AddOwned(1)
		return false
	}
	sent := p.sendData(p.position, datagrams, false, now)
	if !sent.all {
		end, p.retryAt = p.position+sent.frames, now.Add(fullSocketPause)
	}
	if end == p.position {
		return false
	}
	p.moveTo(end, now)
	if sent.sliced {
		p.sendBeacon(now)
	}
	p.onDataSent(now)
	return true
}

// Stalled reports whether new data would have to wait for a status message, a timer or its turn.
func (p *Publication) Stalled() bool {
	return p.limited && !p.followsSpies() || p.retryAt != 0 || p.pace.Waiting() || p.phase >= Lingering
}

// NeedsPolling reports whether Transmit can have work that nobody rings for.
func (p *Publication) NeedsPolling() bool {
	return p.phase < Lingering && (p.followsSpies() || p.log.ForeignPublisher() && (!p.Stalled() || len(p.spies) > 0))
}

// Arm asks the publishers to ring the sender when there is more data.
func (p *Publication) Arm() { p.log.Readers().Arm(bell.Sender, p.position+1) }

func (p *Publication) cut(from, limit int64, most int) ([][]byte, int64) {
	return p.log.Datagrams(p.env.batch[:0:min(most, batchDatagrams, batchBytes/p.log.MTU())], from, limit)
}

// scratch returns room in which to encode a frame for Path.Post.
func (p *Publication) scratch() []byte { return p.env.frame[:0] }

func (p *Publication) moveTo(position int64, now clock.Mono) {
	p.position, p.movedAt = position, now
	p.config.Counters.PublisherPosition.ProposeMax(position)
	p.config.Counters.SenderPosition.Set(position) // lets publishers reuse the log
	p.advanceForeign()
	p.log.Writers().WakeAt(position, p.env.Ringer)
}

// advanceForeign raises the limit of publishers that do not do so themselves.
func (p *Publication) advanceForeign() bool {
	return p.log.ForeignPublisher() && p.config.Flow.Advance()
}

// wakeSpies rings for a publisher that does not, since the sender looks for its data more often than a sleeping spy does.
func (p *Publication) wakeSpies() {
	if len(p.spies) > 0 && p.log.ForeignPublisher() {
		p.log.Readers().WakeAt(p.position+1, p.env.Ringer)
	}
}

// SetSpies replaces the positions of the spies.
func (p *Publication) SetSpies(positions []counters.Counter, now clock.Mono) {
	p.spies = positions
	p.publishReceivers(now)
	p.config.Flow.Advance()
}

func (p *Publication) spiesConnect() bool {
	return p.config.SpiesSimulateConnection && len(p.spies) > 0
}

func (p *Publication) followsSpies() bool {
	return p.spiesConnect() && !p.flow.Live() && p.phase < Lingering
}

// followSpies skips what the fastest spy has read, since there is nobody to send it to.
func (p *Publication) followSpies(now clock.Mono) bool {
	fastest := p.position
	for _, spy := range p.spies {
		fastest = max(fastest, spy.Get())
	}
	if fastest == p.position && p.log.Committed(p.position) {
		p.wakeSpies()
	}
	if fastest == p.position || fastest%wire.DataHeaderLength != 0 {
		return p.advanceForeign()
	}
	p.flow.Skip(fastest)
	p.publishDelivery(now)
	p.config.Counters.SenderLimit.ProposeMax(fastest)
	p.moveTo(fastest, now)
	return true
}

// Maintain does whatever is due, other than sending new data.
func (p *Publication) Maintain(now clock.Mono) {
	if p.retryAt != 0 && now >= p.retryAt {
		p.retryAt = 0
	}
	if now >= p.flow.Deadline() {
		p.flow.Expire(now)
		p.publishReceivers(now)
	}
	p.SendRepairs(now)
	p.age(now)
	p.announce(now)
	if p.reason != logbuf.ReasonNone && p.whyUnconnected(false) != p.reason && p.phase == Active {
		p.publishConnection() // a refusal has come or gone
	}
}

// Deadline returns when Maintain is next needed.
func (p *Publication) Deadline() clock.Mono {
	deadline := min(p.flow.Deadline(), p.resends.Deadline(), p.announceAt(), p.ageAt())
	if p.retryAt != 0 {
		deadline = min(deadline, p.retryAt)
	}
	return deadline
}

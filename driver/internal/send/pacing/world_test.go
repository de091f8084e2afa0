package pacing

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/receive/loss"
	"github.com/aeron/aeron/driver/internal/send/resend"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
	"github.com/aeron/aeron/internal/wire"
)

const (
	mbit = linkmodel.Mbit
	ms   = time.Millisecond
	mtu  = fullPacket - overhead

	controlFrame = 82
	hostDelay    = 20 * time.Microsecond // for each direction, beyond the link's
)

var remote = netip.MustParseAddr("10.0.0.2")

// A world is one link and the traffic on it. It runs from event to event, and moves no bytes.
type world struct {
	now         clock.Mono
	rand        *rand.Rand
	events      agent.Schedule[func()]
	forth, back *linkmodel.Link
}

func newWorld(link linkmodel.Config) *world {
	const seed = 1
	link.Delay += hostDelay
	return &world{
		now: clock.Mono(time.Hour), rand: rand.New(rand.NewPCG(seed, 0)),
		forth: linkmodel.New(link, seed), back: linkmodel.New(link, seed+1),
	}
}

func (w *world) at(t clock.Mono, f func()) { w.events.NoLaterThan(&agent.Alarm[func()]{Item: f}, t) }

func (w *world) every(d time.Duration, f func()) {
	w.at(w.now.Add(d), func() {
		f()
		w.every(d, f)
	})
}

func (w *world) run(d time.Duration) {
	end := w.now.Add(d)
	for w.events.Next() <= end {
		w.now = max(w.now, w.events.Next())
		f, _ := w.events.Pop(w.now)
		f()
	}
	w.now = end
}

// A process handles its events in order, but not while it is descheduled.
type process struct {
	*world
	stoppedUntil, lastAt, arrivedAt clock.Mono
}

func (p *process) do(f func()) {
	if p.now < p.stoppedUntil || p.now <= p.lastAt {
		p.lastAt = max(p.stoppedUntil, p.lastAt+1)
		p.at(p.lastAt, f)
	} else {
		f()
	}
}

// disturb deschedules the process for up to longest, about once in each period.
func (p *process) disturb(longest, period time.Duration) {
	p.at(p.now.Add(time.Duration(p.rand.Int64N(int64(2*period)))), func() {
		p.stoppedUntil = max(p.stoppedUntil, p.now.Add(time.Duration(p.rand.Int64N(int64(longest)))))
		p.disturb(longest, period)
	})
}

// carry sends a packet to the process.
func (p *process) carry(l *linkmodel.Link, size int, arrive func()) {
	if at, ok := l.Send(p.now, size); ok {
		p.arrivedAt = max(at, p.arrivedAt+1) // distinct times keep the order
		p.at(p.arrivedAt, func() { p.do(arrive) })
	}
}

// A host is a sending driver, and the driver that it sends to.
type host struct {
	process
	peer    process
	pacer   Pacer
	alarmAt clock.Mono
}

func (w *world) newHost() *host {
	return &host{process: process{world: w}, peer: process{world: w}, alarmAt: clock.Never}
}

func (h *host) path() *path { return h.pacer.paths[remote] }

// settle sets the timer for the pacer, which goes off a little late.
func (h *host) settle() {
	if at := h.pacer.Deadline(); at < h.alarmAt {
		h.alarmAt = at
		h.at(max(at, h.now).Add(time.Duration(h.rand.Int64N(int64(50*time.Microsecond)))), func() {
			h.do(func() {
				if h.alarmAt == at {
					h.alarmAt = clock.Never
					h.pacer.Release(h.now)
					h.settle()
				}
			})
		})
	}
}

// A flow is a publication and its image.
type flow struct {
	*host
	stream  *Stream
	repairs resend.Backlog

	window   int64
	upstream bool // the receiver asks only for its first gap, and reports only each quarter window

	filtered bool // a firewall drops its data, but not its probes

	offered, position, limit int64
	probes, repaired         int64

	timing          loss.Timing
	gaps            *loss.Gaps
	received        uint32
	reported        int64
	firstGap        loss.Range
	firstGapAskedAt clock.Mono
}

func (h *host) newFlow(window int64) *flow {
	f := &flow{host: h, window: window, limit: window}
	f.timing.OnRTT(2*h.forth.Delay + ms)
	f.gaps = loss.NewGaps(0, &f.timing)
	f.stream = h.pacer.NewStream(f.transmit)
	if f.stream.SetReceivers([]Receiver{{1, remote}}, false, h.now) {
		f.probe()
	}
	var announced int64
	h.every(max(5*ms, time.Duration(50*8*controlFrame*int64(time.Second)/h.forth.Rate)), func() {
		if position := f.position; position == announced && position > f.delivered() {
			h.peer.carry(h.forth, controlFrame, func() { f.gaps.Reach(position, h.now) })
		}
		announced = f.position
		h.peer.do(func() { f.answer(true) })
	})
	return f
}

func (f *flow) flood() *flow { return f.offer(1 << 40) }

func (f *flow) offer(datagrams int64) *flow {
	f.offered += datagrams * mtu
	f.do(f.transmit)
	return f
}

func (f *flow) delivered() int64 { return f.gaps.Rebuilt() }

func (f *flow) transmit() {
	defer f.settle()
	for {
		r, repair := f.repairs.First()
		if !repair {
			r = resend.Range{Start: f.position, End: min(f.offered, f.limit)}
		}
		if r.End-r.Start < mtu {
			return
		}
		n := min(f.stream.Allowance(mtu, f.now), int((r.End-r.Start)/mtu), 184)
		if n == 0 {
			return
		}
		for i := range int64(n) {
			if !f.filtered {
				f.peer.carry(f.forth, fullPacket, func() { f.receive(r.Start + i*mtu) })
			}
		}
		if end := r.Start + int64(n)*mtu; repair {
			f.repairs.Sent(end, f.stream.BaseRTT(), f.now)
			f.repaired += end - r.Start
		} else {
			f.position = end
		}
		if f.stream.Sent(n, n*mtu, f.now) {
			f.probe()
		}
	}
}

func (f *flow) probe() {
	f.probes++
	probe := f.stream.Probe(wire.Stream{}, f.now)
	f.peer.carry(f.forth, controlFrame, func() {
		answer := probe.Reply()
		if answer.ReceiverID = 1; !f.upstream {
			tally, _ := probe.Tally()
			answer.Delay = wire.Tally{Bytes: tally.Bytes - f.received}.Delay()
		}
		f.reply(func() {
			f.stream.OnAnswer(answer, f.now)
			f.at(f.now+1, func() { f.pacer.Release(f.now); f.settle() }) // the sender's next cycle
		})
	})
}

func (f *flow) reply(handle func()) {
	f.carry(f.back, controlFrame, func() {
		handle()
		f.transmit()
	})
}

func (f *flow) receive(position int64) {
	f.received += mtu
	f.gaps.Take(loss.Range{Start: position, End: position + mtu}, f.now)
	f.answer(false)
}

// answer sends the NAKs and the status message that are due.
func (f *flow) answer(timer bool) {
	nak := func(r loss.Range, _ int64) {
		f.reply(func() { f.stream.OnNAK(remote, f.repairs.Add(resend.Range(r), f.now)) })
	}
	if !f.upstream {
		f.gaps.Ask(f.now, nak)
	} else if r, ok := f.gaps.First(); ok && (r != f.firstGap || f.now.Sub(f.firstGapAskedAt) > ms) {
		f.firstGap, f.firstGapAskedAt = r, f.now
		nak(r, 0)
	}
	if due := f.delivered()-f.reported > f.window/4; due || timer {
		if due || !f.upstream {
			f.reported = f.delivered()
		}
		limit := f.reported + f.window
		f.reply(func() { f.limit = max(f.limit, limit) })
	}
}

// A tcp is a flow with CUBIC's window, which learns of a loss a round trip after it.
type tcp struct {
	*world
	cubic     cubic
	slowStart bool
	stopped   bool
	inFlight  float64
	ackAt     clock.Mono
	bytes     int64
}

func (w *world) newTCP() *tcp {
	t := &tcp{world: w, cubic: newCubic(10, w.now), slowStart: true, ackAt: w.now}
	t.send()
	return t
}

func (t *tcp) delivered() int64 { return t.bytes }

func (t *tcp) send() {
	for ; t.inFlight < t.cubic.window && !t.stopped; t.inFlight++ {
		sentAt, noticed := t.now, t.now.Add(t.forth.Backlog(t.now)+t.forth.Delay)
		at, ok := t.forth.Send(t.now, fullPacket)
		jitter := time.Duration(t.rand.Int64N(int64(200 * time.Microsecond))) // keeps flows from locking in phase
		t.at(max(at, noticed).Add(t.back.Delay+jitter), func() { t.onAck(sentAt, ok) })
	}
}

func (t *tcp) onAck(sentAt clock.Mono, arrived bool) {
	switch t.inFlight--; {
	case !arrived && sentAt >= t.cubic.cutAt:
		t.slowStart = false
		t.cubic.cut(t.now + 1)
	case arrived && t.slowStart:
		t.cubic.window++
	case arrived:
		t.cubic.grow(1, t.now.Sub(t.ackAt).Seconds())
	}
	if t.ackAt = t.now; arrived {
		t.bytes += mtu
	}
	t.send()
}

// A bbr is a flow in BBR's steady state. It sends at the best rate of its last ten rounds, with a
// quarter more and then less in two rounds of eight, and ignores loss.
type bbr struct {
	*world
	rates                       [10]float64
	round                       int
	roundAt                     clock.Mono
	roundBytes, bytes, inFlight int64
}

func (w *world) newBBR() *bbr {
	b := &bbr{world: w, roundAt: w.now}
	b.rates[0] = float64(w.forth.Rate) / 8
	b.send()
	return b
}

func (b *bbr) delivered() int64 { return b.bytes }

func (b *bbr) send() {
	rate := max(slices.Max(b.rates[:]), 100*fullPacket)
	if float64(b.inFlight) < 2*rate*(2*b.forth.Delay+ms).Seconds()+10*fullPacket {
		b.inFlight += fullPacket
		sentAt, noticed := b.now, b.now.Add(b.forth.Backlog(b.now)+2*b.forth.Delay)
		_, ok := b.forth.Send(b.now, fullPacket)
		b.at(noticed, func() { b.onAck(sentAt, ok) })
	}
	gain := [8]float64{1.25, 0.75, 1, 1, 1, 1, 1, 1}[b.round%8]
	b.at(b.now.Add(time.Duration((0.5+b.rand.Float64())*fullPacket/(gain*rate)*float64(time.Second))), b.send)
}

func (b *bbr) onAck(sentAt clock.Mono, arrived bool) {
	if b.inFlight -= fullPacket; arrived {
		b.bytes, b.roundBytes = b.bytes+mtu, b.roundBytes+fullPacket
	}
	if sentAt > b.roundAt {
		b.round++
		b.rates[b.round%len(b.rates)] = float64(b.roundBytes) / b.now.Sub(b.roundAt).Seconds()
		b.roundAt, b.roundBytes = b.now, 0
	}
}

// figures describe a stretch of a run.
type figures struct {
	shares       []float64 // of the link's rate, by flow
	dropped      float64
	median, tail time.Duration // of the queue; the tail is its 99th percentile
}

func (w *world) measure(d time.Duration, flows ...interface{ delivered() int64 }) (f figures) {
	for _, flow := range flows {
		f.shares = append(f.shares, float64(flow.delivered()))
	}
	w.forth.Counts = linkmodel.Counts{}
	queues := make([]time.Duration, 997)
	for i := range queues {
		w.run(d / time.Duration(len(queues)))
		queues[i] = w.forth.Backlog(w.now)
	}
	for i, flow := range flows {
		f.shares[i] = (float64(flow.delivered()) - f.shares[i]) / mtu * fullPacket * 8 / d.Seconds() / float64(w.forth.Rate)
	}
	slices.Sort(queues)
	f.dropped, f.median, f.tail = w.forth.DroppedShare(), queues[len(queues)/2], queues[len(queues)*99/100]
	return f
}

func link(rate int64, rtt time.Duration, queue int) linkmodel.Config {
	return linkmodel.Config{Rate: rate, Delay: rtt / 2, Queue: queue}
}

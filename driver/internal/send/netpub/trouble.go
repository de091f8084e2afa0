package netpub

import (
	"net/netip"
	"time"

	"github.com/aeron/aeron/driver/internal/send/resend"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// noticeInterval is how often receivers that have fallen silent are told so.
	noticeInterval = 500 * time.Millisecond

	// repeatTimeout is the pause after which a NAK or a notice no longer counts as being repeated.
	repeatTimeout = time.Second

	// futileRepairInterval is the least time between two repairs of a gap that repairs do not fill.
	futileRepairInterval = 100 * time.Millisecond
)

// pathWatch is the evidence of what is wrong with the path to the receivers. It has no timer of its
// own, since heartbeats and setups bring the sender to a publication often enough.
type pathWatch struct {
	statusAt   clock.Mono // when any receiver was last heard
	unheardAt  clock.Mono // when a receiver last said that it hears nothing
	unwantedAt clock.Mono // when a driver last said that it has no subscriber
	noticeAt   clock.Mono // when the next notice may be sent
	gap        askedGap
	search     sizeSearch
}

// askedGap is the earliest gap that a receiver keeps asking for.
type askedGap struct {
	start           int64
	from            netip.Addr
	firstAt, lastAt clock.Mono
	repairAt        clock.Mono
}

func (p *Publication) gapIsOpen(now clock.Mono) bool {
	g := &p.watch.gap
	return g.lastAt != 0 && now.Sub(g.lastAt) < repeatTimeout && p.delivered <= g.start
}

// repairsAreFutile reports whether one gap has been repaired for a long time, to no effect.
func (p *Publication) repairsAreFutile(now clock.Mono) bool {
	return p.gapIsOpen(now) && p.watch.gap.lastAt.Sub(p.watch.gap.firstAt) >= wire.NoticeAfter
}

// backOff returns the part of a requested range that is worth sending. A receiver that repairs do
// not reach gets only the first datagram that it lacks, now and then, until that arrives.
func (p *Publication) backOff(r resend.Range, from netip.Addr, now clock.Mono) resend.Range {
	g := &p.watch.gap
	switch {
	case !p.repairable(r):
	case !p.gapIsOpen(now) || r.Start < g.start:
		*g = askedGap{start: r.Start, from: from, firstAt: now, lastAt: now}
	case r.Start == g.start && from == g.from:
		g.lastAt = now
	}
	if from != g.from || !p.repairsAreFutile(now) {
		return r
	}
	if r.Start != g.start || now < g.repairAt {
		return resend.Range{}
	}
	g.repairAt = now.Add(futileRepairInterval)
	return resend.Range{Start: r.Start, End: min(r.End, r.Start+int64(p.log.MTU()))}
}

func (p *Publication) onNotice(n wire.Notice, now clock.Mono) {
	switch n {
	case wire.NoticeUnheard:
		p.watch.unheardAt = now
	case wire.NoticeUnwanted:
		p.watch.unwantedAt = now
	}
}

// CheckPath records in the log what is wrong with the path, tells receivers whose replies do not
// arrive, and shortens datagrams that the path drops. sendErr is the error with which sends are failing, or nil.
func (p *Publication) CheckPath(sendErr error, now clock.Mono) {
	if p.phase == Done {
		return
	}
	p.searchPathSize(now)
	w := &p.watch
	silent := p.answered && !p.rejected && !p.ended && !p.flow.AllLeft() && p.path.HasDestination() &&
		now.Sub(w.statusAt) >= max(wire.NoticeAfter, 4*p.env.Settings.StatusMessageTimeout)
	if silent && now >= w.noticeAt {
		w.noticeAt = now.Add(noticeInterval)
		p.path.Post(wire.NoticeUnheard.Append(p.scratch(), p.config.Stream), now)
	}
	var t logbuf.Trouble
	switch {
	case sendErr != nil:
		t = logbuf.SendFailure(sendErr)
	case w.unheardAt != 0 && w.statusAt.Sub(w.unheardAt) < repeatTimeout && !p.flow.AllLeft():
		// A receiver that hears nothing soon stops replying. Its last word stands until another comes.
		t.Kind = logbuf.TroubleDataDropped
	case silent:
		t.Kind = logbuf.TroubleNoReplies
	case p.repairsAreFutile(now):
		t = logbuf.Trouble{Kind: logbuf.TroubleTooLarge, Detail: uint16(p.log.MTU())}
	case w.unwantedAt != 0 && now.Sub(w.unwantedAt) < 2*repeatTimeout && !p.log.Connected():
		t.Kind = logbuf.TroubleUnwanted
	}
	p.log.SetTrouble(t)
}

package netpub

import (
	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/driver/internal/send/pacing"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

// cutPaced cuts as many datagrams as pacing allows now. It reports false if that is none: the
// publication then waits for its turn, and is resumed when that comes.
func (p *Publication) cutPaced(from, limit int64, now clock.Mono) (datagrams [][]byte, end int64, ok bool) {
	most := p.pace.Allowance(p.log.MTU(), now)
	if most == 0 {
		return nil, from, false
	}
	datagrams, end = p.cut(from, limit, most)
	return datagrams, end, true
}

// paceReceivers tells pacing who the receivers are. Without any, it sets no limit.
func (p *Publication) paceReceivers(now clock.Mono) {
	if p.env.Settings.NoPacing {
		return
	}
	fastest := p.config.FlowControl.Strategy == flow.Max || p.flow.Tracked() == 0
	receivers := p.env.receivers[:0]
	for id, addr := range p.flow.Awaited {
		receivers = append(receivers, pacing.Receiver{ID: id, Host: addr.Addr()})
	}
	p.env.receivers = receivers
	if p.pace.SetReceivers(receivers, fastest, now) {
		p.sendProbe(now)
	}
}

func (p *Publication) sendProbe(now clock.Mono) {
	p.path.Post(p.pace.Probe(p.config.Stream, now).Append(p.scratch()), now)
}

// publishPace tells operators what pacing knows.
func (p *Publication) publishPace() {
	rtt, rate := p.pace.Report()
	p.config.Counters.BackPressure.SetPace(counters.Pace{RoundTrip: rtt, Rate: rate, Repaired: p.repaired, Start: p.origin})
}

// Close gives up the publication's share of its paths. It must follow the phase Done.
func (p *Publication) Close() { p.pace.Close() }

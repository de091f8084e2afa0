package netpub

import (
	"net/netip"
	"time"

	"github.com/aeron/aeron/driver/internal/send/resend"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// resendWindow is the unit of the cap on one repair.
const resendWindow = 128 << 10

// Answered reports whether any receiver has ever reported a position.
func (p *Publication) Answered() bool { return p.answered }

// reach returns how far behind the sender position a receiver can be and still be repaired. That is
// the largest window, plus a padding frame that starts at its end. Padding is shorter than the
// fragments of the longest message, which with their headers take at most twice its length.
func (p *Publication) reach() int64 { return int64(p.log.TermLength()/2 + 2*p.log.MaxMessage()) }

// nextMessage skips the fragments at position that continue an earlier message.
func (p *Publication) nextMessage(position int64) int64 {
	for l := p.log; l.Committed(position); {
		frames := l.Term(position)[l.TermOffset(position):]
		if !wire.Continues(frames) {
			break
		}
		_, _, span := wire.NextFrame(frames)
		position += int64(span)
	}
	return position
}

// OnStatus takes a status message.
func (p *Publication) OnStatus(s wire.Status, from netip.AddrPort, now clock.Mono) {
	p.watch.statusAt = now
	p.noteReceiver(&s, now)
	if s.WantsSetup {
		if !p.ended {
			p.askSetup()
			p.flow.OnJoinRequest(s, now)
		}
		return
	}
	position := p.log.Position(s.TermID, s.TermOffset)
	if position < max(0, p.position-p.reach()) || position > p.position+int64(p.log.TermLength()/2) {
		p.env.System[counters.StatusMessagesRejected].AddOwned(1)
		return
	}
	if !p.answered && !s.EndOfStream {
		p.answered, p.heartbeatAt = true, now.Add(heartbeatInterval)
	}
	p.rejected = false
	p.flow.OnStatus(s, position, p.position, from, now)
	p.receiverLeft = (p.receiverLeft || s.EndOfStream) && !p.config.Group && !p.flow.Live()
	p.publishReceivers(now)
}

// OnDestinationRemoved says that nothing more is sent to a receiver.
func (p *Publication) OnDestinationRemoved(receiverID int64) { p.flow.Dismiss(receiverID, p.position) }

// OnError takes a receiver's rejection, and reports whether that receiver was live.
func (p *Publication) OnError(e wire.Error, now clock.Mono) bool {
	wasLive := p.flow.Remove(e.ReceiverID)
	p.rejected = true
	p.publishReceivers(now)
	return wasLive
}

// OnRTT answers a receiver's probe, or takes its answer to ours, or a notice.
func (p *Publication) OnRTT(probe wire.RTT, now clock.Mono) {
	switch notice, ok := probe.Notice(); {
	case ok:
		p.onNotice(notice, now)
	case probe.WantsReply:
		p.path.Post(probe.Reply().Append(p.scratch()), now)
	case probe.Timestamp < 0:
		p.watch.search.onAnswer(probe)
	default:
		p.flow.OnProbeAnswer(probe, now)
		p.pace.OnAnswer(probe, now)
	}
}

// OnNAK takes a request for a repair, and reports whether it was well formed.
func (p *Publication) OnNAK(n wire.NAK, from netip.Addr, now clock.Mono) bool {
	l := p.log
	if int(n.TermOffset) >= l.TermLength() {
		return false
	}
	p.config.Counters.NAKsReceived.AddOwned(1)
	p.flow.OnNAK(now)
	start := l.Position(n.TermID, n.TermOffset)
	most := int64(max(1, p.config.FlowControl.ResendWindows) * min(resendWindow, l.TermLength()/2))
	r := resend.Range{Start: start, End: min(start+min(int64(n.Length), max(most, int64(l.MTU()))), l.TermEnd(start), p.position)}
	if r = p.backOff(r, from, now); p.repairable(r) && !p.resends.OnNAK(r, now) {
		p.env.System[counters.RetransmitOverflow].AddOwned(1)
	}
	p.nakFrom = from
	p.SendRepairs(now)
	return true
}

func (p *Publication) repairable(r resend.Range) bool {
	return r.Start >= max(p.origin, p.position-p.reach()) && r.Start < r.End && p.log.Committed(r.Start)
}

// SendRepairs sends the repairs that are due, as far as pacing allows. What does not fit in the socket
// will be asked for again.
func (p *Publication) SendRepairs(now clock.Mono) {
	for r, ok := p.resends.Next(now); ok; r, ok = p.resends.Next(now) {
		if lost := p.backlog.Add(r, now); lost > 0 {
			if p.pace.OnNAK(p.nakFrom, lost) {
				p.repairAhead(r, now)
			}
			p.env.System[counters.RetransmitsSent].AddOwned(1)
		}
	}
	for r, ok := p.backlog.First(); ok; r, ok = p.backlog.First() {
		if !p.repairable(r) {
			p.backlog.Drop()
			continue
		}
		datagrams, end, allowed := p.cutPaced(r.Start, r.End, now)
		if !allowed {
			return
		}
		sent := p.sendData(r.Start, datagrams, true, now)
		p.env.System[counters.RetransmittedBytes].AddOwned(sent.frames)
		p.repaired += sent.frames
		p.publishPace()
		if sent.frames == 0 || !sent.all {
			p.backlog.Drop()
		} else {
			p.backlog.Sent(end, p.pace.BaseRTT(), now)
		}
	}
}

// repairAhead also sends again what follows r, if that costs nothing. Upstream's receivers ask for one gap
// in each round trip, so on a long path a burst of loss would stall the stream for seconds, while the
// path stands idle.
func (p *Publication) repairAhead(r resend.Range, now clock.Mono) {
	const longPath = time.Millisecond
	if p.limited && !p.config.Group && p.pace.BaseRTT() >= longPath && !p.repairsAreFutile(now) {
		p.backlog.Extend(r, min(r.End+p.pace.InTransit(), p.log.TermEnd(r.Start), p.position))
	}
}

// publishReceivers passes what flow control knows on to publishers and operators.
func (p *Publication) publishReceivers(now clock.Mono) {
	c := &p.config.Counters
	if limit := max(p.flow.Limit(), p.position); limit != c.SenderLimit.Get() {
		c.SenderLimit.Set(limit)
		p.limited = false
	}
	if limiter := p.flow.Limiter(); limiter != nil {
		c.SenderLimit.SetReceiver(limiter.Addr, limiter.Consumed())
	} else {
		c.SenderLimit.SetReceiver(netip.AddrPort{}, 0)
	}
	if c.Receivers.Valid() {
		c.Receivers.Set(int64(p.flow.Tracked()))
	}
	p.paceReceivers(now)
	p.publishPace()
	p.publishDelivery(now)
	p.publishConnection()
}

// publishDelivery tells Flush how far the receivers have got, and what they have missed.
func (p *Publication) publishDelivery(now clock.Mono) {
	if missed := p.flow.Missed(); missed > p.missed {
		p.missed = missed
		p.log.SetMissed(missed)
	}
	if delivered := p.flow.Delivered(); delivered > p.delivered {
		p.delivered = delivered
		p.log.SetDelivered(delivered)
		p.log.Writers().WakeAt(delivered, p.env.Ringer)
		if delivered == p.position {
			p.slowHeartbeats(now)
		}
	}
}

func (p *Publication) publishConnection() {
	connected := (p.flow.Connected() || p.spiesConnect()) && !p.revoked
	if reason := p.whyUnconnected(connected); reason != p.reason && p.phase == Active {
		p.reason = reason
		p.log.SetReason(reason)
	}
	changed := connected != p.log.Connected()
	if changed {
		p.log.SetConnected(connected)
	}
	// This is repeated, because a publisher may have been raising the limit at the time.
	if limit := p.config.Counters.PublisherLimit; !connected && limit.Get() > p.position {
		limit.Set(p.position)
	}
	if changed {
		p.config.Flow.Advance()
		p.log.Writers().Wake(p.env.Ringer)
	}
}

func (p *Publication) whyUnconnected(connected bool) logbuf.Reason {
	switch {
	case connected:
		return logbuf.ReasonNone
	case p.path.Refusal() != logbuf.ReasonNone:
		return p.path.Refusal()
	case p.flow.Live():
		return logbuf.ReasonGroupTooSmall
	case p.rejected:
		return logbuf.ReasonRejected
	case p.answered:
		return logbuf.ReasonReceiverLost
	case !p.path.HasDestination():
		return logbuf.ReasonNoDestination
	default:
		return logbuf.ReasonSetupUnanswered
	}
}

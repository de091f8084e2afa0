package netimage

import (
	"github.com/aeron/aeron/driver/internal/receive/loss"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// askForGaps sends the NAKs that are due.
func (m *Image) askForGaps(now clock.Now) {
	lost := false
	asked := m.gaps.Ask(now.Mono, func(r loss.Range, newlyLost int64) {
		if newlyLost > 0 {
			lost = true
			m.config.Loss.Record(now.WallMs, newlyLost)
		}
		for r.Start < r.End {
			end := min(r.End, m.log.TermEnd(r.Start))
			sent := m.send(wire.NAK{
				Stream: m.config.Setup.Stream, TermID: m.log.TermID(r.Start),
				TermOffset: int32(m.log.TermOffset(r.Start)), Length: int32(end - r.Start),
			}.Append(m.scratch()), now.Mono)
			m.config.Counters.NAKsSent.AddOwned(sent)
			m.env.System[counters.NAKsSent].AddOwned(sent)
			r.Start = end
		}
	})
	if lost {
		m.congestion.OnLoss(now.Mono)
	}
	if (asked > 0 || m.congestion.WantsRTT()) && m.timing.Probe(now.Mono) {
		m.send(wire.RTT{
			Stream: m.config.Setup.Stream, Timestamp: int64(now.Mono), ReceiverID: m.identity.ReceiverID, WantsReply: true,
		}.Append(m.scratch()), now.Mono)
	}
}

// OnRTT takes a probe, the answer to one, or a notice. Settle must follow.
func (m *Image) OnRTT(r wire.RTT, now clock.Mono) {
	switch notice, ok := r.Notice(); {
	case ok && notice == wire.NoticeUnheard:
		m.watch.unheardAt = now
	case r.ReceiverID != 0 && r.ReceiverID != m.identity.ReceiverID:
	case r.WantsReply:
		r.ReceiverID = m.identity.ReceiverID
		answer := r.Reply()
		if tally, ok := r.Tally(); ok {
			answer.Delay = wire.Tally{Bytes: tally.Bytes - m.received}.Delay()
			m.congestion.Widen(int64(tally.Transit))
		}
		m.send(answer.Append(m.scratch()), now)
	default:
		if rtt := now.Sub(clock.Mono(r.Timestamp + r.Delay)); m.timing.OnRTT(rtt) {
			m.congestion.OnRTT(rtt)
			m.gaps.Retime()
		}
	}
}

// padGaps gives up on what is missing, as an unreliable image does.
func (m *Image) padGaps(now clock.Now) {
	for r, ok := m.gaps.First(); ok; r, ok = m.gaps.First() {
		r.End = min(r.End, m.log.TermEnd(r.Start))
		if r.End > m.log.Ceiling() || !m.claim(r, now.Mono) {
			return
		}
		m.log.PadLost(r.Start, int(r.End-r.Start))
		m.skipped += r.End - r.Start
		m.config.Loss.Record(now.WallMs, r.End-r.Start)
		m.env.System[counters.LossGapFills].AddOwned(1)
		m.congestion.OnLoss(now.Mono)
	}
}

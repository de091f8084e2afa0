package receiver

import (
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// maxRefusalsPerSecond bounds the error frames with which one endpoint answers setups. Such a
// frame is longer than the setup, whose source address may be forged.
const maxRefusalsPerSecond = 256

// refusalLimit counts the refusals sent in the current second.
type refusalLimit struct {
	sent    int
	resetAt clock.Mono
}

func (l *refusalLimit) allow(now clock.Mono) bool {
	if now >= l.resetAt {
		l.sent, l.resetAt = 0, now.Add(time.Second)
	}
	l.sent++
	return l.sent <= maxRefusalsPerSecond
}

// sendRefusal tells a sender why its setup gets no image. The error code sets the frame apart from
// a subscriber's rejection. Upstream's senders only count it, since this receiver has sent them no
// status message.
func (t *transport) sendRefusal(s wire.Stream, source netip.AddrPort, reason string) {
	e, r := t.endpoint, t.endpoint.receiver
	if !e.refusals.allow(r.now.Mono) {
		return
	}
	t.Reply(source, wire.Error{
		Stream: s, ReceiverID: e.identity.ReceiverID, GroupTag: e.identity.GroupTag,
		Code: int32(command.CodeTemporarilyUnavailable), Text: []byte(reason),
	}.Append(nil), r.now.Mono)
	r.config.System[counters.ErrorFramesSent].AddOwned(1)
}

package client

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// repairWait is how long a receiver takes at most to ask for a lost last datagram: it needs
	// the sender's heartbeat, which follows within 100 ms.
	repairWait = 300 * time.Millisecond
	// By default upstream's driver disconnects a publication 5 s after its last status message.
	// These bound that time, as a client sees it.
	shortestSilence = 4 * time.Second
	longestSilence  = 6 * time.Second
)

// senderState is what upstream's driver shows of a UDP publication at one moment.
type senderState struct {
	at          clock.Mono
	sent, limit int64 // snd-pos and snd-lmt
	naks        int64
	statuses    int64 // the status messages that the whole driver has received
	alone       bool  // the driver has no other UDP publication, so those are this one's
	connected   bool
	rejected    bool
}

// inference works out what the receivers of a publication on upstream's driver have, which that
// driver does not record. Data counts as delivered in any of three cases:
//
//   - The sender's limit is half a term past it. No receiver's window is longer, so it was read.
//   - Nobody has asked for a repair, and a receiver was still answering when it would have asked.
//   - The receiver has said goodbye without asking for a repair, and may have read it all.
type inference struct {
	halfTerm  int64
	delivered int64
	missed    int64 // bytes below delivered that were unconfirmed when the receivers were lost

	last      senderState
	window    int64      // the receiver's is at least this long
	heardAt   clock.Mono // a receiver has answered at this time or later
	nakAt     clock.Mono // the latest NAK came before this
	pending   int64      // the position that awaits confirmation,
	pendingAt clock.Mono // and a time by which it had been sent
}

func newInference(termLength int, first senderState) inference {
	return inference{halfTerm: int64(termLength / 2), delivered: first.sent, last: first, window: first.limit - first.sent}
}

func (f *inference) observe(s senderState) {
	last := f.last
	f.last, f.window = s, max(f.window, s.limit-s.sent)
	if s.naks != last.naks {
		f.nakAt = s.at
	}
	if s.limit > last.limit || s.alone && last.alone && s.statuses != last.statuses {
		f.heardAt = max(f.heardAt, last.at)
	}
	switch {
	case s.connected && !last.connected:
		// A new receiver starts where the sender stood, and knows nothing of what came before.
		f.missed += max(last.sent-f.delivered, 0)
		f.delivered = max(f.delivered, last.sent)
	case !s.connected && (last.connected || s.limit > last.limit) && f.saidGoodbye(s):
		f.delivered = s.sent
	}
	f.delivered = max(f.delivered, min(s.limit-f.halfTerm, s.sent))
	if !s.connected {
		return
	}
	f.heardAt = max(f.heardAt, s.at.Add(-longestSilence))
	if f.heardAt >= max(f.pendingAt, f.nakAt).Add(repairWait) {
		f.delivered = max(f.delivered, f.pending)
	}
	if f.pending <= f.delivered {
		f.pending, f.pendingAt = s.sent, s.at
	}
}

// saidGoodbye reports whether a receiver that has gone left of its own accord, with no sign of lacking anything.
func (f *inference) saidGoodbye(s senderState) bool {
	// Upstream's receiver reports again each time that a quarter of its window has been read.
	unread := s.sent > s.limit-f.window+f.window/4
	return s.at.Sub(f.heardAt) < shortestSilence && (f.nakAt == 0 || f.heardAt > f.nakAt) && !unread && !s.rejected
}

package flow

import (
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// settleTime is how long an upstream receiver is given to notice a loss and complain of it.
const settleTime = 300 * time.Millisecond

// Receiver is what is known of one remote receiver.
type Receiver struct {
	Addr netip.AddrPort

	id       int64
	position int64 // as last reported
	edge     int64 // the position that it has room up to
	window   int64 // the largest that it has offered
	from     int64 // its image starts here, or earlier
	has      int64 // it has all the data from there to this position

	// All before mark had been sent by markAt.
	mark   int64
	markAt clock.Mono

	heardAt clock.Mono
	live    bool // counts as a connection
	tracked bool // sets the pace, under Min and Tagged
	joining bool // its next report is the first of an image
}

// Consumed returns about how far the receiver's slowest subscriber has read.
func (r *Receiver) Consumed() int64 { return max(0, r.edge-r.window) }

// report takes the status message heard at r.heardAt.
func (r *Receiver) report(s wire.Status, position, sent int64, nakAt clock.Mono) {
	edge := position + int64(s.Window)
	if position > r.position || position == r.position && edge > r.edge { // else it was overtaken
		r.position, r.edge = position, edge
	}
	r.window = max(r.window, int64(s.Window))
	r.has = max(r.has, min(position, sent))
	if s.Exact() || r.heardAt.Sub(r.markAt) < settleTime {
		return
	}
	// Upstream never reports the last quarter window. It is taken to have arrived once heartbeats
	// have announced it for a while, the receiver is still there, and nobody has asked for a repair.
	if nakAt < r.markAt && position+int64(s.Window/4) >= r.mark {
		r.has = max(r.has, r.mark)
	}
	r.mark, r.markAt = sent, r.heardAt
}

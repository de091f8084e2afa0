package flow

import (
	"net/netip"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// Receiver is what is known of one remote receiver.
type Receiver struct {
	Addr netip.AddrPort

	id       int64
	position int64 // as last reported
	edge     int64 // the position that it has room up to
	window   int64 // the largest that it has offered
	heardAt  clock.Mono

	image   int64 // the id of its image, or 0 if it does not report one
	from    int64 // the first whole message of its image starts here, or earlier
	has     int64 // it has all the data from there to this position
	skipped int64 // bytes that its image has reported as skipped
	counted int64 // what it lacks before this position is already counted as missed

	exemptTo int64 // it is no member until it reports this position

	live    bool // counts as a connection
	tracked bool // sets the limit, under Min and Tagged
	member  bool // what it misses counts: under Tagged, only if it has the tag
	joining bool // its next status message may be the first of a new image
	left    bool // it has no image: it has said farewell, or has never reported
	dropout bool // it went without a farewell, and nothing has been counted as missed for that yet

	inference
}

// Consumed returns about how far the receiver's slowest subscriber has read.
func (r *Receiver) Consumed() int64 { return max(0, r.edge-r.window) }

// outdates reports whether s was overtaken by a later image, or by the farewell of its own.
func (r *Receiver) outdates(s wire.Status) bool {
	return s.Image.ID != 0 && (s.Image.ID < r.image || s.Image.ID == r.image && r.left)
}

// report takes the position and window of a status message.
func (r *Receiver) report(s wire.Status, position, sent int64) {
	edge := position + int64(s.Window)
	if position > r.position || position == r.position && edge > r.edge { // else it was overtaken
		r.position, r.edge = position, edge
	}
	r.window = max(r.window, int64(s.Window))
	r.has = max(r.has, min(position, sent))
}

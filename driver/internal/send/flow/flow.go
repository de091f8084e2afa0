// Package flow decides how far a sender may send, from what its receivers report.
package flow

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// MaxReceivers is how many receivers of one publication are recorded. More are ignored until
// others leave.
const MaxReceivers = 1024

// Strategy says which receivers set the send limit.
type Strategy int

// The strategies.
const (
	Max    Strategy = iota // the fastest; also what plain unicast uses
	Min                    // the slowest
	Tagged                 // the slowest of those with the group's tag
)

// Config chooses a strategy and its options.
type Config struct {
	Strategy        Strategy
	GroupTag        int64         // for Tagged
	MinGroupSize    int           // for Min and Tagged: receivers needed before anything is sent
	ReceiverTimeout time.Duration // for Min and Tagged: a silent receiver stops setting the limit
	ResendWindows   int           // cap on one repair, in windows of 128 KiB
}

// Stream describes the publication that a Control serves.
type Stream struct {
	Start       int64         // position
	Group       bool          // it is meant for several receivers at once
	LiveTimeout time.Duration // a receiver counts as live for this long after each status message

	// NextMessage returns the first position, at or after its argument, that is not inside a message.
	NextMessage func(position int64) int64
}

// Control follows the receivers of one publication.
type Control struct {
	config Config
	stream Stream

	receivers     []Receiver
	former        []Receiver // those that left or fell silent, oldest first
	live, tracked int
	probing       bool // some receiver needs probes
	limit         int64
	delivered     int64
	losses        losses
	progressAt    clock.Mono // when a receiver last confirmed more data
	nakAt         clock.Mono // when the last NAK came
	endedAt       clock.Mono // when the end of the stream was first announced, or 0
	offered       int64      // position of the last setup; no image starts later
	expiry        clock.Mono // no receiver times out before this
	holdUntil     clock.Mono // while set, the limit waits for a receiver that has asked to join
	joiner        int64      // that receiver
	absent        []int64    // receivers that asked to join and never did, oldest first
}

// New returns the control of a publication that has no receivers yet.
func New(c Config, s Stream) *Control {
	return &Control{
		config: c, stream: s, limit: s.Start, delivered: s.Start, expiry: clock.Never,
		offered: s.Start, losses: losses{settled: s.Start},
	}
}

// Limit returns the position up to which data may be sent.
func (c *Control) Limit() int64 { return c.limit }

// Live reports whether any receiver is live.
func (c *Control) Live() bool { return c.live > 0 }

// Tracked returns how many receivers set the limit under Min or Tagged.
func (c *Control) Tracked() int { return c.tracked }

// Connected reports whether there are receivers, and as many as the strategy needs.
func (c *Control) Connected() bool { return c.Live() && c.hasQuorum() }

func (c *Control) hasQuorum() bool {
	return c.config.Strategy == Max || c.tracked >= c.config.MinGroupSize
}

func (c *Control) eligible(tag wire.GroupTag) bool {
	return c.config.Strategy == Min || c.config.Strategy == Tagged && tag.Set && tag.Value == c.config.GroupTag
}

func (c *Control) find(id int64) *Receiver {
	if i := indexOf(c.receivers, id); i >= 0 {
		return &c.receivers[i]
	}
	return nil
}

func indexOf(receivers []Receiver, id int64) int {
	for i := range receivers {
		if receivers[i].id == id {
			return i
		}
	}
	return -1
}

// admit returns the receiver that sent s, and adds it if it is new or has come back. It returns nil
// if s is to be ignored.
func (c *Control) admit(s wire.Status) *Receiver {
	if r := c.find(s.ReceiverID); r != nil {
		if r.outdates(s) {
			return nil
		}
		return r
	}
	r, i := Receiver{id: s.ReceiverID, left: true}, indexOf(c.former, s.ReceiverID)
	if i >= 0 {
		r = c.former[i]
	}
	if r.outdates(s) || r.left && s.EndOfStream || len(c.receivers) == MaxReceivers {
		return nil
	}
	if i >= 0 {
		c.former = slices.Delete(c.former, i, i+1)
	}
	r.joining, r.position, r.edge = true, 0, 0
	c.receivers = append(c.receivers, r)
	return &c.receivers[len(c.receivers)-1]
}

// OnStatus takes an ordinary status message that reports position, when data has been sent up to sent.
// The receiver must be near enough to be repaired, because the group will wait for it.
func (c *Control) OnStatus(s wire.Status, position, sent int64, from netip.AddrPort, now clock.Mono) {
	r := c.admit(s)
	if r == nil {
		return
	}
	c.followImage(r, s, min(position, sent))
	r.Addr, r.heardAt, r.live, r.left = from, now, true, false
	r.member = (c.config.Strategy != Tagged || c.eligible(s.GroupTag)) && position >= r.exemptTo
	c.countSkipped(r, s, min(position, sent))
	had := r.has
	r.report(s, position, sent)
	if !s.Exact() {
		c.infer(r, s, sent)
	}
	if r.has > had {
		c.progressAt = now
	}
	if s.EndOfStream {
		c.onFarewell(r, s, position)
		return
	}
	if !r.tracked && c.eligible(s.GroupTag) {
		r.tracked, c.holdUntil = true, 0
		c.absent = slices.DeleteFunc(c.absent, func(id int64) bool { return id == r.id })
	}
	c.update()
	if c.tracked == 0 && c.hasQuorum() {
		c.limit = max(c.limit, position+int64(s.Window))
	}
}

// OnSetup notes that receivers were invited to join at position.
func (c *Control) OnSetup(position int64) { c.offered = position }

// OnNAK notes that some receiver lacks data.
func (c *Control) OnNAK(now clock.Mono) { c.nakAt = now }

// OnJoinRequest takes a status message that asks for a setup. If its sender would be tracked,
// the limit stays where it is until it reports, so that the stream does not run away from it. A
// receiver that cannot make an image asks for ever, so each one is waited for only once.
func (c *Control) OnJoinRequest(s wire.Status, now clock.Mono) {
	if r := c.find(s.ReceiverID); r != nil {
		// An image stops reporting before it ends, so only a request after a silence is for a new one.
		r.joining = r.joining || now.Sub(r.heardAt) >= settleTime
		if r.tracked {
			return
		}
	}
	if c.eligible(s.GroupTag) && c.tracked > 0 && c.holdUntil == 0 && !slices.Contains(c.absent, s.ReceiverID) {
		c.holdUntil, c.joiner = now.Add(c.config.ReceiverTimeout), s.ReceiverID
		c.update()
	}
}

// Remove forgets a receiver and reports whether it was live.
func (c *Control) Remove(receiverID int64) bool {
	r := c.find(receiverID)
	if r == nil {
		return false
	}
	live := r.live
	r.live, r.tracked = false, false
	c.update()
	return live
}

// Deadline returns when Expire is next needed.
func (c *Control) Deadline() clock.Mono { return c.expiry }

// Expire drops the receivers that have been silent for too long.
func (c *Control) Expire(now clock.Mono) {
	if now < c.expiry {
		return
	}
	for i := range c.receivers {
		r := &c.receivers[i]
		r.live = r.live && now.Sub(r.heardAt) < c.stream.LiveTimeout
		r.tracked = r.tracked && now.Sub(r.heardAt) < c.config.ReceiverTimeout
	}
	if c.holdUntil != 0 && now >= c.holdUntil {
		c.holdUntil = 0
		c.absent = append(c.absent[max(0, len(c.absent)+1-MaxReceivers):], c.joiner)
	}
	c.update()
}

// update recomputes all that depends on the receivers, except the limit of Max.
func (c *Control) update() {
	c.receivers = slices.DeleteFunc(c.receivers, func(r Receiver) bool {
		gone := !r.live && !r.tracked
		if gone {
			c.retire(r)
		}
		return gone
	})
	c.live, c.tracked, c.probing, c.expiry = 0, 0, false, clock.Never
	for i := range c.receivers {
		r := &c.receivers[i]
		c.probing = c.probing || r.probing
		if r.live {
			c.live++
			c.expiry = min(c.expiry, r.heardAt.Add(c.stream.LiveTimeout))
		}
		if r.tracked {
			c.tracked++
			c.expiry = min(c.expiry, r.heardAt.Add(c.config.ReceiverTimeout))
		}
	}
	if len(c.receivers) > 0 {
		c.delivered = max(c.delivered, c.lowest(func(r *Receiver) int64 { return r.has }))
		c.countUncovered()
		c.countDropouts(c.stream.Group)
	}
	switch {
	case c.holdUntil != 0:
		c.expiry = min(c.expiry, c.holdUntil)
		if c.tracked > 0 {
			c.limit = min(c.limit, c.lowestEdge())
		}
	case c.tracked > 0 && c.hasQuorum():
		c.limit = c.lowestEdge()
	}
}

func (c *Control) lowestEdge() int64 { return c.lowest(func(r *Receiver) int64 { return r.edge }) }

// lowest looks at the tracked receivers or, if there are none, at all.
func (c *Control) lowest(value func(*Receiver) int64) int64 {
	low := int64(math.MaxInt64)
	for i := range c.receivers {
		if r := &c.receivers[i]; r.tracked || c.tracked == 0 {
			low = min(low, value(r))
		}
	}
	return low
}

// Limiter returns the receiver that sets the limit: the slowest tracked one or, if none is tracked,
// the fastest. It returns nil if there are no receivers.
func (c *Control) Limiter() *Receiver {
	var limiter *Receiver
	for i := range c.receivers {
		switch r := &c.receivers[i]; {
		case c.tracked > 0 && !r.tracked:
		case limiter == nil, c.tracked > 0 && r.edge < limiter.edge, c.tracked == 0 && r.edge > limiter.edge:
			limiter = r
		}
	}
	return limiter
}

// ProgressAt returns when a receiver last confirmed data that it had not confirmed before.
func (c *Control) ProgressAt() clock.Mono { return c.progressAt }

// Delivered returns the position that the receivers have reached: all the tracked
// ones or, if none is tracked, all the live ones. It never falls.
func (c *Control) Delivered() int64 { return c.delivered }

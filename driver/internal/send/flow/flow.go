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

// MaxReceivers is how many receivers of one publication are followed. More are not heard until
// others leave.
const MaxReceivers = 1024

// Strategy says which receivers set the pace.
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
	ReceiverTimeout time.Duration // for Min and Tagged: a silent receiver stops setting the pace
	ResendWindows   int           // cap on one repair, in windows of 128 KiB
}

// Control follows the receivers of one publication.
type Control struct {
	config      Config
	liveTimeout time.Duration

	receivers     []Receiver
	live, tracked int
	limit         int64
	delivered     int64
	coverage      coverage
	nakAt         clock.Mono
	expiry        clock.Mono // no receiver times out before this
	holdUntil     clock.Mono // while set, the limit waits for a receiver that has asked to join
	joiner        int64      // that receiver
	absent        []int64    // those that were waited for in vain, oldest first
}

// New returns the control of a publication that starts at position. A receiver counts as live for
// liveTimeout after each status message.
func New(c Config, position int64, liveTimeout time.Duration) *Control {
	return &Control{
		config: c, liveTimeout: liveTimeout, limit: position, delivered: position, expiry: clock.Never,
		coverage: coverage{settled: position, offered: position},
	}
}

// Limit returns the position up to which data may be sent.
func (c *Control) Limit() int64 { return c.limit }

// Live reports whether any receiver is live.
func (c *Control) Live() bool { return c.live > 0 }

// Tracked returns how many receivers set the pace under Min or Tagged.
func (c *Control) Tracked() int { return c.tracked }

// Connected reports whether there are receivers, and as many as the strategy needs.
func (c *Control) Connected() bool { return c.Live() && c.quorate() }

func (c *Control) quorate() bool {
	return c.config.Strategy == Max || c.tracked >= c.config.MinGroupSize
}

func (c *Control) eligible(tag wire.GroupTag) bool {
	return c.config.Strategy == Min || c.config.Strategy == Tagged && tag.Set && tag.Value == c.config.GroupTag
}

func (c *Control) find(id int64) *Receiver {
	for i := range c.receivers {
		if c.receivers[i].id == id {
			return &c.receivers[i]
		}
	}
	return nil
}

// OnStatus takes an ordinary status message that reports position, when data has been sent up to sent.
// The receiver must be near enough to be repaired, for the group will wait for it.
func (c *Control) OnStatus(s wire.Status, position, sent int64, from netip.AddrPort, now clock.Mono) {
	r := c.find(s.ReceiverID)
	if r == nil {
		if s.EndOfStream || len(c.receivers) == MaxReceivers {
			return
		}
		c.receivers = append(c.receivers, Receiver{id: s.ReceiverID, joining: true})
		r = &c.receivers[len(c.receivers)-1]
	}
	if r.joining {
		r.joining, r.from = false, min(position, c.coverage.offered)
	}
	r.Addr, r.heardAt, r.live = from, now, true
	r.report(s, position, sent, c.nakAt)
	if s.EndOfStream {
		c.update()
		if c.Remove(s.ReceiverID); len(c.receivers) == 0 {
			c.coverage.forsaken = true
		}
		return
	}
	if !r.tracked && c.eligible(s.GroupTag) {
		r.tracked, c.holdUntil = true, 0
		c.absent = slices.DeleteFunc(c.absent, func(id int64) bool { return id == r.id })
	}
	c.update()
	if c.tracked == 0 && c.quorate() {
		c.limit = max(c.limit, position+int64(s.Window))
	}
}

// OnNAK notes that some receiver lacks data.
func (c *Control) OnNAK(now clock.Mono) { c.nakAt = now }

// OnJoinRequest takes a status message that asks for a setup. If its sender could come to set the
// pace, the limit stays where it is meanwhile, so that the stream does not run away from it. One that
// cannot make an image asks without end, so nobody is waited for in vain twice.
func (c *Control) OnJoinRequest(s wire.Status, now clock.Mono) {
	if r := c.find(s.ReceiverID); r != nil {
		// An image falls silent before it ends, so a request amid reports is not for a new one.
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
		r.live = r.live && now.Sub(r.heardAt) < c.liveTimeout
		r.tracked = r.tracked && now.Sub(r.heardAt) < c.config.ReceiverTimeout
	}
	if c.holdUntil != 0 && now >= c.holdUntil {
		c.holdUntil = 0
		c.absent = append(c.absent[max(0, len(c.absent)+1-MaxReceivers):], c.joiner)
	}
	c.update()
}

// update derives all else from the receivers, but for the limit of Max.
func (c *Control) update() {
	c.receivers = slices.DeleteFunc(c.receivers, func(r Receiver) bool { return !r.live && !r.tracked })
	c.live, c.tracked, c.expiry = 0, 0, clock.Never
	for i := range c.receivers {
		r := &c.receivers[i]
		if r.live {
			c.live++
			c.expiry = min(c.expiry, r.heardAt.Add(c.liveTimeout))
		}
		if r.tracked {
			c.tracked++
			c.expiry = min(c.expiry, r.heardAt.Add(c.config.ReceiverTimeout))
		}
	}
	if len(c.receivers) > 0 {
		c.delivered = max(c.delivered, c.lowest(func(r *Receiver) int64 { return r.has }))
		c.coverage.settle(c.receivers, c.delivered)
	}
	switch {
	case c.holdUntil != 0:
		c.expiry = min(c.expiry, c.holdUntil)
		if c.tracked > 0 {
			c.limit = min(c.limit, c.lowestEdge())
		}
	case c.tracked > 0 && c.quorate():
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

// Pacer returns the receiver that sets the limit: the slowest tracked one or, if none is tracked,
// the fastest. It returns nil if there are no receivers.
func (c *Control) Pacer() *Receiver {
	var pacer *Receiver
	for i := range c.receivers {
		switch r := &c.receivers[i]; {
		case c.tracked > 0 && !r.tracked:
		case pacer == nil, c.tracked > 0 && r.edge < pacer.edge, c.tracked == 0 && r.edge > pacer.edge:
			pacer = r
		}
	}
	return pacer
}

// Delivered returns the position that every receiver which matters has reached: all the tracked
// ones or, if none is tracked, all the live ones. It never falls.
func (c *Control) Delivered() int64 { return c.delivered }

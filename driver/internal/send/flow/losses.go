package flow

import (
	"math"
	"slices"

	"github.com/aeron/aeron/internal/wire"
)

// losses counts the data that a receiver should have had and will not get. That is:
//
//   - what falls between two images, when no other receiver has it;
//   - what a group member lacks when the stream goes on without it, and the rest when it rejoins;
//   - what the last subscriber leaves unread;
//   - what an unreliable image skips.
type losses struct {
	missed     int64
	start, end int64 // the last range that was counted

	settled  int64 // all before it was confirmed by some receiver, or is counted
	read     int64 // the furthest position of any farewell
	dropouts bool  // some former receiver may be a dropout
}

// count adds a range, without the part that it shares with the last one: several receivers that
// miss the same data are one loss.
func (l *losses) count(start, end int64) {
	if start >= end {
		return
	}
	shared := min(end, l.end) - max(start, l.start)
	l.add(end - start - max(shared, 0))
	if shared >= 0 {
		start, end = min(start, l.start), max(end, l.end)
	}
	l.start, l.end = start, end
}

// add never overflows, whatever receivers claim.
func (l *losses) add(bytes int64) { l.missed += min(bytes, math.MaxInt64/2-l.missed) }

// Missed returns how many bytes some receiver did not get. It rises before Delivered passes them.
func (c *Control) Missed() int64 { return c.losses.missed }

// followImage notes which image a status message comes from, and counts what lies between that image
// and the last. position is that of the message.
func (c *Control) followImage(r *Receiver, s wire.Status, position int64) {
	// Upstream does not say where an image starts, but it cannot be after the last setup.
	start, isNew := min(position, c.offered), r.joining
	if s.Image.ID != 0 {
		start, isNew = min(position, s.Image.Start), s.Image.ID != r.image
	}
	if isNew {
		from := c.stream.NextMessage(start) // the tail of a message is of no use to it
		if c.stream.Group && r.member && !r.left {
			c.losses.count(max(r.has, r.counted), from)
		}
		r.image, r.from, r.has, r.skipped = s.Image.ID, from, max(r.has, start), 0
	}
	r.joining, r.dropout = false, false
}

// countSkipped counts what an unreliable image has given up on, which it may report in its very first status message.
func (c *Control) countSkipped(r *Receiver, s wire.Status, position int64) {
	if skipped := min(s.Image.Skipped, position-r.from); skipped > r.skipped {
		if r.member || !c.stream.Group {
			c.losses.add(skipped - r.skipped)
		}
		r.skipped = skipped
	}
}

// onFarewell removes a receiver that has finished with the stream. Ours then reports how far its
// subscribers have read. As on IPC, the unread rest is a loss only if no other receiver stays.
func (c *Control) onFarewell(r *Receiver, s wire.Status, position int64) {
	l := &c.losses
	l.read = max(l.read, min(position, r.has))
	if s.Image.ID != 0 && (!c.stream.Group || len(c.receivers) == 1) {
		l.count(l.read, r.has)
	}
	r.left = true
	c.update() // while its last position still counts
	c.Remove(s.ReceiverID)
}

// retire remembers a receiver that has gone, in case it comes back.
func (c *Control) retire(r Receiver) {
	r.dropout = r.member && !r.left
	c.losses.dropouts = c.losses.dropouts || r.dropout
	c.former = append(c.former[max(0, len(c.former)+1-MaxReceivers):], r)
}

// countDropouts counts a loss for each receiver that went without a farewell, once the delivered
// position has passed it. It does so once, since the receiver may be dead. Unless owed is set, the
// dropouts have been replaced and are only forgotten.
func (c *Control) countDropouts(owed bool) {
	if !c.losses.dropouts {
		return
	}
	c.losses.dropouts = false
	for i := range c.former {
		r := &c.former[i]
		r.dropout = r.dropout && owed
		if from := max(r.has, r.counted); r.dropout && from < c.delivered {
			c.losses.count(from, c.delivered)
			r.dropout, r.counted = false, c.delivered
		}
		c.losses.dropouts = c.losses.dropouts || r.dropout
	}
}

// countUncovered counts the data before the delivered position that lies in no receiver's image.
func (c *Control) countUncovered() {
	l := &c.losses
	for {
		next := c.delivered // where the next image starts
		for i := range c.receivers {
			if r := &c.receivers[i]; r.from <= l.settled {
				l.settled = max(l.settled, r.has)
			} else {
				next = min(next, r.from)
			}
		}
		if l.settled >= c.delivered {
			return
		}
		l.count(l.settled, next)
		l.settled = max(l.settled, next)
	}
}

// Dismiss says that the publisher has stopped sending to a receiver, at the position sent. What it
// misses is then no loss, until it gets later data after all.
func (c *Control) Dismiss(receiverID, sent int64) {
	for _, list := range [...][]Receiver{c.receivers, c.former} {
		if i := indexOf(list, receiverID); i >= 0 {
			list[i].member, list[i].dropout, list[i].exemptTo = false, false, sent+1
		}
	}
}

// AllHave reports whether every member has confirmed all before position.
func (c *Control) AllHave(position int64) bool {
	return c.delivered >= position && !slices.ContainsFunc(c.receivers, func(r Receiver) bool { return r.member && r.has < position })
}

// AllLeft reports whether there is no receiver, and the last one went with a farewell.
func (c *Control) AllLeft() bool {
	return len(c.receivers) == 0 && (len(c.former) == 0 || c.former[len(c.former)-1].left)
}

// GiveUp counts what the remaining members lack of the delivered data, as one that joined late may.
// Call it when nothing more will be repaired.
func (c *Control) GiveUp() {
	for i := range c.receivers {
		if r := &c.receivers[i]; r.member && c.stream.Group {
			c.losses.count(max(r.has, r.counted), c.delivered)
		}
	}
}

// Skip counts the stream as delivered up to position, because a spy has read it and there is no
// receiver. Only a receiver that fell silent misses that data.
func (c *Control) Skip(position int64) {
	c.delivered, c.losses.settled = max(c.delivered, position), max(c.losses.settled, position)
	c.countDropouts(true)
}

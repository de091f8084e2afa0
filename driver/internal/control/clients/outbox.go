package clients

import (
	"time"

	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
)

// lapTime limits the rate of events: in the long run they take at least this long to
// fill the broadcast buffer once.
const lapTime = 500 * time.Millisecond

// outbox broadcasts events and wakes the Go clients that should read them.
//
// The broadcast never waits for a reader, and one command can cause more events
// than it holds. So a burst fills at most half of it, and the rest follows at a
// rate that clients can keep up with.
type outbox struct {
	cfg       Config
	listeners orderedset.Set[bell.Slot] // every Go client
	toRing    orderedset.Set[bell.Slot]
	rungAllAt int64 // the broadcast's position when every listener was last rung

	sentUntil clock.Mono // when the events so far would all have been sent, at the steady rate
	backlog   []notice
	scratch   []byte
}

// notice is an event to broadcast and a bell to ring. Either may be absent.
type notice struct {
	event *command.Event
	slot  bell.Slot
}

// post sends event, which may be nil, and rings slot, which may be bell.None.
func (o *outbox) post(event *command.Event, slot bell.Slot) {
	if n := (notice{event, slot}); len(o.backlog) == 0 && o.due() <= o.cfg.Clock.Now().Mono {
		o.deliver(n)
	} else {
		o.backlog = append(o.backlog, n)
	}
}

// due returns when the next event may be sent.
func (o *outbox) due() clock.Mono { return o.sentUntil.Add(-lapTime / 2) }

func (o *outbox) deliver(n notice) {
	if n.slot != bell.None {
		o.toRing.Add(n.slot)
	}
	if n.event == nil {
		return
	}
	events := o.cfg.CnC.Events
	before, capacity := events.Position(), int64(events.Capacity())
	o.scratch = n.event.Append(o.scratch[:0])
	if err := events.Transmit(int32(n.event.Type), o.scratch); err != nil {
		o.cfg.Report(err)
	}
	cost := time.Duration(int64(lapTime) * (events.Position() - before) / capacity)
	o.sentUntil = max(o.sentUntil, o.cfg.Clock.Now().Mono).Add(cost)
	// A sleeping client must read other clients' events too, before they are overwritten.
	if events.Position()-o.rungAllAt >= capacity/4 {
		o.rungAllAt = events.Position()
		for slot := range o.listeners.All() {
			o.cfg.Ringer.Ring(slot, bell.Mail)
		}
	}
}

// flush sends what is due of the backlog, then rings.
func (o *outbox) flush() (sent int) {
	for ; len(o.backlog) > 0 && o.due() <= o.cfg.Clock.Now().Mono; sent++ {
		o.deliver(o.backlog[0])
		o.backlog[0] = notice{}
		o.backlog = o.backlog[1:]
	}
	for slot := range o.toRing.Backward() {
		o.cfg.Ringer.Ring(slot, bell.Mail)
		o.toRing.Remove(slot)
	}
	return sent
}

package clients

import (
	"time"

	"github.com/aeron/aeron/driver/internal/orderedset"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
)

// lapTime is the least time in which a steady stream of events may go once
// round the broadcast buffer.
const lapTime = 500 * time.Millisecond

// outbox broadcasts events and wakes the Go clients that should read them.
//
// The broadcast never waits for a reader, and one command can cause more events
// than it holds. So a burst fills at most half of it, and the rest follows at a
// pace that clients keep up with.
type outbox struct {
	cfg       Config
	listeners orderedset.Set[bell.Slot] // every Go client
	toRing    orderedset.Set[bell.Slot]
	rungAllAt int64 // position in the broadcast

	paidUntil clock.Mono // when what was sent so far would have been, at the steady pace
	backlog   []letter
	scratch   []byte
}

// letter is an event, or without one just a ring.
type letter struct {
	event *command.Event
	slot  bell.Slot
}

// post sends event, which may be nil, and rings slot, which may be bell.None.
func (o *outbox) post(event *command.Event, slot bell.Slot) {
	if l := (letter{event, slot}); len(o.backlog) == 0 && o.due() <= o.cfg.Clock.Now().Mono {
		o.deliver(l)
	} else {
		o.backlog = append(o.backlog, l)
	}
}

func (o *outbox) due() clock.Mono { return o.paidUntil.Add(-lapTime / 2) }

func (o *outbox) deliver(l letter) {
	if l.slot != bell.None {
		o.toRing.Add(l.slot)
	}
	if l.event == nil {
		return
	}
	events := o.cfg.CnC.Events
	before, capacity := events.Position(), int64(events.Capacity())
	o.scratch = l.event.Append(o.scratch[:0])
	if err := events.Transmit(int32(l.event.Type), o.scratch); err != nil {
		o.cfg.Report(err)
	}
	cost := time.Duration(int64(lapTime) * (events.Position() - before) / capacity)
	o.paidUntil = max(o.paidUntil, o.cfg.Clock.Now().Mono).Add(cost)
	// A client that nothing is addressed to must still keep up.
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
		o.backlog[0] = letter{}
		o.backlog = o.backlog[1:]
	}
	for slot := range o.toRing.Backward() {
		o.cfg.Ringer.Ring(slot, bell.Mail)
		o.toRing.Remove(slot)
	}
	return sent
}

package sim

import (
	"slices"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/wire"
)

// The delivery rule: every accepted message arrives intact, or both ends that are still alive get an
// error. subscriber.check and subscriber.checkEnd hold the receiving end to it. This file holds the
// sending end: whatever a Flush or a Shutdown would have called delivered must have arrived.

// noteStatus marks the image whose status message the publisher's driver is about to read. A sender
// owes nothing to a receiver that it has never heard of.
func (s *story) noteStatus(d udp.Datagram) {
	p := s.publisher
	status, ok := wire.ParseStatus(d.Data)
	if !ok || p == nil || status.SessionID != p.session || status.WantsSetup || status.EndOfStream {
		return
	}
	if log := p.writer.Log(); log.Position(status.TermID, status.TermOffset)+int64(log.TermLength()/2) < p.end() {
		return // it may be too far behind to be accepted
	}
	for _, sub := range s.subscribers {
		if sub != nil && sub.addr == d.From.Addr() {
			for _, m := range sub.images {
				m.known = m.known || m.id == status.Image.ID
			}
		}
	}
}

// noteFlush records how far a Flush would succeed now.
func (s *story) noteFlush(p *publisher) {
	if delivered := p.consumers.Delivered(); delivered > p.flushed && p.writer.Log().Missed() == 0 {
		// Delivered also waits for spies, so it can rise without news from a receiver.
		if s.subscribers[0] == nil {
			s.promise(p, delivered)
		}
		p.flushed = delivered
	}
}

// promise records that the sender has claimed, with no error, that its receivers have all before position.
func (s *story) promise(p *publisher, position int64) {
	for _, sub := range s.subscribers {
		if sub != nil {
			for _, m := range sub.history {
				if m.known && m.session == p.session {
					m.promised = position
				}
			}
		}
	}
}

// firstMissing returns the first message of p, from a position on, that none of the images gave.
func firstMissing(p *publisher, from int64, images []*image) (message, bool) {
	i := p.firstFrom(from)
	for _, m := range images {
		if m.session == p.session && p.firstFrom(m.joined) <= i {
			i = max(i, p.firstFrom(m.intact))
		}
	}
	if i == len(p.messages) {
		return message{}, false
	}
	return p.messages[i], true
}

// judge shuts the publisher's driver down, once the stream has ended, and checks all of its claims.
func (s *story) judge(p *publisher) {
	end, logged := p.end(), p.logged.String()
	err := p.shutdown()
	switch {
	case (err == nil) != (logged == ""):
		s.Fatalf("the shutdown returned %v, but the log has %q", err, logged)
	case err == nil:
		s.promise(p, end)
	case s.lossless && !s.confirmationUnsure:
		s.Fatalf("nothing happened that excuses a loss, but the shutdown returned %v", err)
	}
	for _, sub := range s.subscribers {
		if sub == nil {
			continue
		}
		for _, m := range sub.history {
			lost, ok := firstMissing(p, m.joined, sub.history)
			if ok && m.session == p.session && (lost.end <= m.promised || s.lossless) {
				s.Fatalf("%s never got the message at %d, and the sender claimed delivery up to %d", sub.addr, lost.start, m.promised)
			}
		}
	}
	// With one destination, each message must have reached one of the subscribers that came and went.
	if s.topology == unicast && err == nil && !s.farewellUnsure {
		images := slices.Clone(s.formerImages)
		if sub := s.subscribers[1]; sub != nil {
			images = append(images, sub.history...)
		}
		if lost, ok := firstMissing(p, p.start, images); ok {
			s.Fatalf("no subscriber got the message at %d, and the shutdown reported nothing", lost.start)
		}
	}
}

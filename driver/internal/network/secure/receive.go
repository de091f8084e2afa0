package secure

import (
	"errors"
	"net/netip"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// noticeInterval is the least time between a socket's answers to plain text.
const noticeInterval = 50 * time.Millisecond

// Receive implements [udp.Socket]. It decrypts in place, and returns only authentic frames. Their
// From is the address that the peer has proved, whatever the datagram's own source.
func (s *socket) Receive(b *udp.Batch) []udp.Datagram {
	datagrams := s.inner.Receive(b)
	kept := 0
	for i := range datagrams {
		d := &datagrams[i]
		if c := s.onDatagram(d); c != nil {
			d.From, d.Peer = c.addr, &c.peer
			if kept != i {
				datagrams[kept] = *d
			}
			kept++
		}
	}
	return datagrams[:kept]
}

// onDatagram returns the session of a datagram that holds frames, and replaces its Data with them.
func (s *socket) onDatagram(d *udp.Datagram) *session {
	e, ok := wire.ParseEnvelope(d.Data)
	if !ok {
		s.onPlain(d)
		return nil
	}
	switch e.Kind {
	case wire.KindSealed:
		return s.openSealed(e, d)
	case wire.KindGroup:
		return s.openGroup(e, d)
	case wire.KindMessage:
		if c := s.openSealed(e, d); c != nil {
			s.onMessage(c, d.Data)
		}
	case wire.KindKnock:
		s.onKnock(e, d)
	case wire.KindCookie:
		s.onCookie(e, d)
	case wire.KindHello, wire.KindHandshake:
		s.onPiece(e, d)
	case wire.KindIsPlain:
		if h := s.handshakes.byID[e.ID^1]; h != nil && h.exchange == nil {
			s.refused(refusalPlain)
		}
	case wire.KindIsSecure:
	}
	return nil
}

func (s *socket) openSealed(e wire.Envelope, d *udp.Datagram) *session {
	c := s.byID[e.ID]
	if c == nil {
		if !s.multicast() { // in a group, every member hears the sessions of the others
			s.network.count(counters.DroppedUnknownKey)
		}
		return nil
	}
	newest := e.Number >= c.opener.window.next
	contents, err := c.opener.open(e, d.Data)
	if err != nil {
		s.countDrop(err)
		return nil
	}
	d.Data, c.heardAt = contents, s.now()
	if c.handshake != nil {
		s.confirm(c)
	}
	if d.From != c.addr && newest && !s.multicast() {
		s.onOtherPath(c, d.From)
	}
	return c
}

func (s *socket) countDrop(err error) {
	switch {
	case errors.Is(err, errReplayed):
		s.network.count(counters.DroppedReplayed)
	case errors.Is(err, errUnknownKey):
		s.network.count(counters.DroppedUnknownKey)
	default:
		s.network.count(counters.DroppedForged)
	}
}

// onPlain drops a datagram that is not of a secure channel. If it is a setup or a status message,
// its sender is told why, in fewer bytes than it sent.
func (s *socket) onPlain(d *udp.Datagram) {
	t, ok := wire.TypeOf(d.Data)
	if !ok {
		s.network.count(counters.DroppedForged)
		return
	}
	s.network.count(counters.DroppedPlain)
	if (t == wire.TypeSetup || t == wire.TypeStatus) && len(d.Data) >= wire.EnvelopeLength && s.now() >= s.noticeAt {
		s.noticeAt = s.now().Add(noticeInterval)
		s.refused(refusalPlain)
		s.notify(d.From)
	}
}

func (s *socket) notify(to netip.AddrPort) {
	s.space = wire.Envelope{Kind: wire.KindIsSecure}.Append(s.space[:0])
	s.post(to, s.space)
}

package secure

import (
	"errors"
	"net/netip"

	"github.com/aeron/aeron/internal/wire"
)

// ErrGroupDestination refuses to send to a multicast group from a unicast socket, which could not hear its members.
var ErrGroupDestination = errors.New("a secure channel cannot have a multicast destination: use a multicast channel, or ats=false")

// sealedBatch is datagrams that lie end to end. Each grows by the same amount, so equal ones stay
// equal, and the kernel can take them as one buffer.
type sealedBatch struct {
	space     []byte
	datagrams [][]byte
}

// fill encrypts datagrams straight from where they lie, which is usually a log that must not change.
func (b *sealedBatch) fill(with *sealer, kind wire.Kind, datagrams [][]byte) [][]byte {
	total := 0
	for _, d := range datagrams {
		total += len(d) + wire.SealOverhead
	}
	if total > cap(b.space) {
		b.space = make([]byte, 0, max(total, 2*cap(b.space)))
	}
	space := b.space[:0]
	b.datagrams = b.datagrams[:0]
	for _, d := range datagrams {
		start := len(space)
		space = with.seal(space, kind, d)
		b.datagrams = append(b.datagrams, space[start:])
	}
	return b.datagrams
}

// Send implements [udp.Socket]. Datagrams for an address without a session start a handshake, and
// count as sent.
func (s *socket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	if len(datagrams) == 0 {
		return 0, nil
	}
	if s.multicast() {
		s.own.used = true
		return s.inner.Send(s.group, s.duty.batch.fill(&s.own.sealer, wire.KindGroup, datagrams))
	}
	c := s.byAddr[to]
	if c == nil {
		return s.sendLater(to, datagrams)
	}
	c.used = true
	if sealed := s.sharedWith(c, datagrams); sealed != nil {
		return s.inner.Send(c.addr, sealed)
	}
	return s.inner.Send(c.addr, s.duty.batch.fill(&c.sealer, wire.KindSealed, datagrams))
}

func (s *socket) sendLater(to netip.AddrPort, datagrams [][]byte) (int, error) {
	if to.Addr().IsMulticast() {
		return 0, ErrGroupDestination
	}
	h := s.dial(to, 0)
	if h == nil {
		return len(datagrams), nil
	}
	if h.sendError != nil {
		return 0, h.sendError
	}
	h.hold(datagrams, s.now())
	return len(datagrams), nil
}

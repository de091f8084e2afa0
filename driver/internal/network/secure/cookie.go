package secure

import (
	"crypto/hmac"
	"hash"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// Every handshake starts with a knock and its answer, a cookie, as with QUIC's Retry (RFC 9000,
// section 8.1.2). The two are equally long, and the answering end keeps no state. So an address
// that has not returned a cookie costs no memory and no public-key operation, and is sent no more
// than it sent.

const (
	cookieLength = 16
	knockLength  = wire.EnvelopeLength + 8 + cookieLength

	// A cookie is good in the period in which it was made, and in the next.
	cookiePeriod = 10 * time.Second
)

type cookie [cookieLength]byte

// knock is the contents of a datagram of kind KindKnock or KindCookie.
type knock struct {
	owner  uint64 // in a multicast group, the socket that is to answer, or does
	cookie cookie // zero in a knock
}

func (k knock) append(b []byte, kind wire.Kind, id uint64) []byte {
	return append(le.AppendUint64(wire.Envelope{Kind: kind, ID: id}.Append(b), k.owner), k.cookie[:]...)
}

func parseKnock(d []byte) (knock, bool) {
	if len(d) != knockLength {
		return knock{}, false
	}
	return knock{le.Uint64(d[wire.EnvelopeLength:]), cookie(d[knockLength-cookieLength:])}, true
}

// parseHello returns the contents of a datagram of kind KindHello.
func parseHello(d []byte) (_ cookie, piece []byte, ok bool) {
	const start = wire.EnvelopeLength + cookieLength
	if len(d) <= start || len(d) > start+pieceLength {
		return cookie{}, nil, false
	}
	return cookie(d[wire.EnvelopeLength:]), d[start:], true
}

// signer makes values that only one socket can make, so that it need not remember them.
type signer struct {
	mac   hash.Hash
	space [64]byte
}

func (s *signer) sign(purpose byte, a, b uint64, addr netip.AddrPort) cookie {
	ip := addr.Addr().As16()
	s.mac.Reset()
	s.mac.Write(append(le.AppendUint16(le.AppendUint64(le.AppendUint64(append(s.space[:0], purpose), a), b), addr.Port()), ip[:]...))
	return cookie(s.mac.Sum(s.space[:0]))
}

// cookie returns the cookie for the handshake id from an address.
func (s *signer) cookie(id uint64, from netip.AddrPort, now clock.Mono) cookie {
	return s.sign('c', id, uint64(now)/uint64(cookiePeriod), from)
}

func (s *signer) accepts(c cookie, id uint64, from netip.AddrPort, now clock.Mono) bool {
	current, previous := s.cookie(id, from, now), s.cookie(id, from, now.Add(-cookiePeriod))
	return hmac.Equal(c[:], current[:]) || hmac.Equal(c[:], previous[:])
}

// discoveryID returns a client's id for a handshake with the group sender owner. Its high half is
// that of random, and its low half shows that this socket chose it.
func (s *signer) discoveryID(owner, random uint64) uint64 {
	c := s.sign('d', owner, random>>32, netip.AddrPort{})
	return random>>32<<32 | uint64(le.Uint32(c[:]))&^1
}

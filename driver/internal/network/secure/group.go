package secure

import (
	"bytes"
	"errors"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// A socket that sends to a multicast group, or the same data to several destinations, has a group
// key. Its members are the sessions that it gives the key to. When a session that has had the key
// ends, for whatever cause, the socket changes to a new random one at once.
//
// In a multicast group the receivers have group keys too, for their control frames.

const (
	// epochBits is how many low bits of a group key's id count its changes. The rest is the owner.
	epochBits = 16

	// A key is offered again at intervals that double between these bounds, until the member has it.
	minOfferInterval, maxOfferInterval = 10 * time.Millisecond, tickInterval

	// discoveryInterval is the least time between two knocks for one sender of a multicast group.
	discoveryInterval = 20 * time.Millisecond
)

func ownerOf(groupID uint64) uint64 { return groupID >> epochBits << epochBits }

// ownGroup is a socket's own group key.
type ownGroup struct {
	sealer sealer // without a key until one is needed
	used   bool   // a multicast socket has sent since the last tick

	fanout [][]byte // see Fanout
	sealed [][]byte // the same, once a member has needed it
}

// membership is a session's part in the socket's own group.
type membership struct {
	member        bool
	offered, held uint64 // the ids of the last key that was sent, and of the one that the peer has
	offerAt       clock.Mono
	offerInterval time.Duration
}

// peerGroup is a peer's group key.
type peerGroup struct {
	id      uint64
	opener  *opener
	session *session // that brought it
	lost    bool     // the sender seems to be too many generations ahead
}

// discovery is the last knock for one of the senders whose owner ids share a slot.
type discovery struct {
	owner   uint64
	knockAt clock.Mono
}

func (s *socket) changeGroupKey() {
	id := s.owner | (s.own.sealer.id+1)&(1<<epochBits-1)
	s.own.sealer = sealer{network: s.network, id: id, key: newKey(s.network.randomBytes(groupSecretLength))}
	s.own.sealed = nil
}

// leaveGroups is for a session that has ended.
func (s *socket) leaveGroups(c *session) {
	if g := s.groups[c.owner]; g != nil && g.session == c {
		delete(s.groups, c.owner)
	}
	if s.own.sealer.key != nil && c.offered == s.own.sealer.id {
		s.changeGroupKey()
		s.network.countKeyChange()
		if !s.maintaining { // which ends with the offers
			s.offerGroupKeys()
		}
	}
}

func (s *socket) offerGroupKeys() {
	for _, c := range s.sessions {
		s.offerGroupKey(c)
	}
}

// offerGroupKey sends the key to a member that lacks it, when that is due.
func (s *socket) offerGroupKey(c *session) {
	own := &s.own.sealer
	if !c.member || c.held == own.id && c.offered == own.id {
		return
	}
	if c.offered != own.id {
		c.offered, c.offerAt, c.offerInterval = own.id, 0, minOfferInterval
	}
	if s.now() >= c.offerAt {
		c.offerAt, c.offerInterval = s.now().Add(c.offerInterval), min(2*c.offerInterval, maxOfferInterval)
		s.tell(c, message{typ: messageGroupKey, value: own.id, first: own.number, secret: own.key.secret})
	}
	s.wakeAt(c.offerAt)
}

// status returns a message that says which of the peer's group keys this end holds.
func (s *socket) status(c *session, typ messageType) message {
	m := message{typ: typ}
	if g := s.groups[c.owner]; g != nil && g.session.peer == c.peer && !g.lost {
		m.value = g.id
	}
	return m
}

func (s *socket) onHeldKey(c *session, id uint64) {
	c.held = id
	s.offerGroupKey(c)
}

// onGroupKey takes a peer's key. The one before is forgotten, since a former member knows it.
func (s *socket) onGroupKey(c *session, m message) {
	g := s.groups[c.owner]
	switch {
	case ownerOf(m.value) != c.owner || g != nil && g.session.peer != c.peer:
		return // it is another's
	case g != nil && int16(m.value-g.id) < 0:
		// A newer key has overtaken it.
	case g != nil && g.id == m.value && g.opener.reaches(m.first):
		g.session, g.lost = c, false // the replay window stays
	default:
		s.groups[c.owner] = &peerGroup{id: m.value, session: c, opener: newOpener(bytes.Clone(m.secret), m.first, s.network.generationBits)}
	}
	s.tell(c, s.status(c, messageStatus))
}

func (s *socket) openGroup(e wire.Envelope, d *udp.Datagram) *session {
	owner, err := ownerOf(e.ID), errUnknownKey
	if g := s.groups[owner]; g != nil && g.id == e.ID {
		if d.Data, err = g.opener.open(e, d.Data); err == nil {
			g.session.heardAt, g.lost = s.now(), false
			return g.session
		}
		g.lost = g.lost || errors.Is(err, errUnknownKey)
	}
	if !errors.Is(err, errUnknownKey) {
		s.countDrop(err)
		return nil
	}
	s.network.count(counters.DroppedUnknownKey)
	if c := s.byOwner[owner]; c != nil {
		c.used = true // so that a sender that has forgotten the session is redialed
		s.ask(c, messagePing)
	} else if s.discovers {
		s.discover(owner)
	}
	return nil
}

// discover knocks for a multicast sender that this socket has no session with. Anyone can make up
// an owner id, so the socket starts a handshake only when a cookie comes back.
func (s *socket) discover(owner uint64) {
	t, slot := target{owner: owner}, &s.discoveries[owner>>epochBits%uint64(len(s.discoveries))]
	if owner == 0 || s.handshakes.dialed[t] != nil || slot.owner == owner && s.now() < slot.knockAt || !s.mayReply() {
		return
	}
	*slot = discovery{owner, s.now().Add(discoveryInterval)}
	_ = s.knock(s.signer.discoveryID(owner, s.network.random()), t) // the sender's next datagram repeats it
}

// Fanout implements [udp.Secure].
func (s *socket) Fanout(datagrams [][]byte) { s.own.fanout, s.own.sealed = datagrams, nil }

// sharedWith returns datagrams under the group key, if they are those of a fanout and c has that
// key. Until it has, c is sent a copy of its own, so a change of key loses nothing.
func (s *socket) sharedWith(c *session, datagrams [][]byte) [][]byte {
	own := &s.own
	if len(datagrams) > len(own.fanout) || &datagrams[0] != &own.fanout[0] {
		return nil
	}
	if !c.member {
		if c.member = true; own.sealer.key == nil {
			s.changeGroupKey()
		}
		s.offerGroupKey(c)
	}
	if c.held != own.sealer.id {
		return nil
	}
	if own.sealed == nil {
		own.sealed = s.duty.shared.fill(&own.sealer, wire.KindGroup, own.fanout)
	}
	return own.sealed[:len(datagrams)]
}

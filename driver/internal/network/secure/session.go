package secure

import (
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/trust"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// tickInterval is how often a socket looks over its sessions.
	tickInterval = 250 * time.Millisecond

	// While a session is in use, a silent peer is pinged, and then sought with a new handshake in
	// case it has restarted. In use or not, a silent session ends at last.
	pingAfter   = 500 * time.Millisecond
	redialAfter = time.Second
	idleTimeout = 10 * time.Second

	// lingerTime is how long datagrams that a close has overtaken are still accepted.
	lingerTime = 250 * time.Millisecond

	// askInterval is the least time between two messages that unauthenticated datagrams can cause.
	askInterval = 20 * time.Millisecond

	// userCheckInterval is how often the user's own functions judge a peer again.
	userCheckInterval = 5 * time.Second
)

// session is the keys that a socket shares with one peer, and what it knows of that peer.
type session struct {
	id     uint64 // that this end receives under
	sealer sealer
	opener *opener
	peer   udp.Peer
	owner  uint64 // of the peer's socket

	addr    netip.AddrPort   // which the peer has proved
	aliases []netip.AddrPort // that the layers above may know it by; the first is the original
	probe   pathProbe

	handshake *handshake // until the session is confirmed
	heardAt   clock.Mono
	used      bool       // it has sent since the last tick
	waitingAt clock.Mono // when it first sent after heardAt
	askAt     clock.Mono
	endAt     clock.Mono // once the peer has closed it
	retired   bool       // it only receives, since it was replaced or closed
	replaced  bool       // this end has redialed it with success

	membership

	state       tls.ConnectionState
	expires     time.Time
	certificate *tls.Certificate   // that this end showed
	checked     *trust.Credentials // that last admitted the peer
	checkedAt   clock.Mono
	checking    bool
}

// addSession lets the session of a finished handshake receive.
func (s *socket) addSession(h *handshake, p progress) *session {
	c := &session{
		id: h.id, peer: udp.Peer{Name: p.identity.Name}, owner: p.peerOwner, addr: h.target.addr, handshake: h,
		sealer: sealer{network: s.network, id: h.id ^ 1, key: newKey(p.writeSecret)},
		opener: newOpener(p.readSecret, 0, s.network.generationBits),
		state:  p.state, expires: p.identity.Expires, certificate: p.credentials.Certificate,
		checked: p.credentials, checkedAt: s.now(), heardAt: s.now(), endAt: clock.Never,
	}
	h.session, s.byID[c.id] = c, c
	return c
}

// confirm puts a session to use, once both ends are known to have accepted it. It takes the place
// of any older one with the same peer.
func (s *socket) confirm(c *session) {
	h := c.handshake
	c.handshake, h.session = nil, nil
	s.endHandshake(h)
	s.sessions = append(s.sessions, c)
	s.network.count(counters.SecureSessions)
	s.network.count(counters.Handshakes)
	s.refusedAt = 0
	s.wakeAt(s.tickAt)

	old := s.byAddr[c.addr]
	if s.multicast() {
		old = s.byOwner[c.owner]
	}
	if old != nil && old.peer == c.peer {
		c.member = old.member
		for _, addr := range slices.Clone(old.aliases) {
			s.bind(c, addr)
		}
		s.retire(old)
	}
	if h.renews != nil {
		h.renews.replaced = true
		s.retire(h.renews)
	}
	if other := s.byOwner[c.owner]; other == nil || other.peer == c.peer {
		s.byOwner[c.owner] = c
	}
	if s.multicast() {
		c.member = true
	} else {
		s.bind(c, c.addr)
	}
	s.tell(c, s.status(c, messageStatus))
	s.offerGroupKey(c)
	for _, d := range h.held {
		if s.now().Sub(d.at) < maxHeldAge {
			s.space = c.sealer.seal(s.space[:0], wire.KindSealed, d.data)
			s.post(c.addr, s.space)
		}
	}
}

// retire stops a session from sending data.
func (s *socket) retire(c *session) {
	c.retired, c.member = true, false
	for _, addr := range c.aliases {
		delete(s.byAddr, addr)
	}
	c.aliases = nil
	if s.byOwner[c.owner] == c {
		delete(s.byOwner, c.owner)
	}
}

// drop ends a confirmed session, and whatever group keys it has carried either way.
func (s *socket) drop(c *session) {
	s.retire(c)
	delete(s.byID, c.id)
	s.sessions = slices.DeleteFunc(s.sessions, func(other *session) bool { return other == c })
	s.network.config.Counters[counters.SecureSessions].Add(-1)
	s.leaveGroups(c)
}

// tell sends a message to the peer.
func (s *socket) tell(c *session, m message) { s.tellAt(c, c.addr, m) }

func (s *socket) tellAt(c *session, to netip.AddrPort, m message) {
	s.message = m.append(s.message[:0])
	s.space = c.sealer.seal(s.space[:0], wire.KindMessage, s.message)
	clear(s.message) // it may hold a group's secret
	s.post(to, s.space)
}

// ask sends a status or a ping, unless one has just been sent.
func (s *socket) ask(c *session, typ messageType) {
	if s.now() >= c.askAt {
		c.askAt = s.now().Add(askInterval)
		s.tell(c, s.status(c, typ))
	}
}

func (s *socket) onMessage(c *session, b []byte) {
	m, ok := parseMessage(b)
	if !ok {
		s.network.count(counters.DroppedForged)
		return
	}
	switch m.typ {
	case messageStatus, messagePing, messageRenew:
		if m.typ != messageStatus {
			s.tell(c, s.status(c, messageStatus))
		}
		if m.typ == messageRenew && !c.replaced {
			s.redial(c)
		}
		s.onHeldKey(c, m.value)
	case messageGroupKey:
		s.onGroupKey(c, m)
	case messageChallenge:
		s.tell(c, message{typ: messageResponse, value: m.value})
	case messageResponse:
		s.onPathResponse(c, m.value)
	case messageClose:
		s.retire(c)
		c.endAt = min(c.endAt, s.now().Add(lingerTime))
		if m.value != uint64(causeNone) {
			s.refused(cause(m.value).byPeer())
		}
	}
}

// redial starts a handshake whose session will replace c. Until then c stays in use.
func (s *socket) redial(c *session) {
	var owner uint64
	if s.multicast() {
		owner = c.owner
	}
	if h := s.dial(c.addr, owner); h != nil {
		h.renews = c
	}
}

func (s *socket) maintainSession(c *session) {
	now := s.now()
	if now >= c.endAt {
		s.drop(c)
		return
	}
	if now.Sub(c.heardAt) > idleTimeout {
		s.tell(c, message{typ: messageClose}) // a peer that was only paused then redials at once
		s.drop(c)
		return
	}
	if s.checkAdmission(c) && !c.retired {
		s.keepAlive(c)
		s.showCertificate(c, s.network.credentials.Load().Certificate)
	}
}

// checkAdmission cuts off a peer whose certificate has expired, and then returns false. It has any
// other judged again if the verdict may have changed.
func (s *socket) checkAdmission(c *session) bool {
	if s.duty.now.WallMs > c.expires.UnixMilli() {
		s.cutOff(c, trust.ErrExpired)
		return false
	}
	credentials := s.network.credentials.Load()
	if c.checked != credentials || credentials.HasUserChecks() && s.now().Sub(c.checkedAt) > userCheckInterval {
		s.recheck(c, credentials)
	}
	return true
}

func (s *socket) keepAlive(c *session) {
	now, used := s.now(), c.used || s.own.used
	if c.used = false; !used {
		return
	}
	if c.waitingAt <= c.heardAt {
		c.waitingAt = now
	}
	if now.Sub(c.heardAt) > pingAfter {
		s.tell(c, s.status(c, messagePing))
	}
	// In a group only the receivers redial. A restarted one finds the sender by itself.
	if now.Sub(c.waitingAt) > redialAfter && (!s.multicast() || s.discovers) {
		s.redial(c)
	}
}

// showCertificate has the session replaced if this driver's certificate has changed since its handshake.
func (s *socket) showCertificate(c *session, current *tls.Certificate) {
	switch {
	case c.certificate.Leaf.Equal(current.Leaf):
	case isClient(c.id):
		s.redial(c)
	default:
		s.tell(c, s.status(c, messageRenew))
	}
}

// recheck has the worker judge the peer again.
func (s *socket) recheck(c *session, credentials *trust.Credentials) {
	if c.checking {
		return
	}
	c.checking = true
	n, results := s.network, s.duty.results
	n.submitUrgent(func() {
		identity, err := credentials.Verify(c.state, !isClient(c.id), n.wallTime())
		results.Push(func() {
			c.checking, c.checked, c.checkedAt = false, credentials, s.now()
			if err == nil {
				c.expires = identity.Expires
			} else if s.byID[c.id] == c {
				s.cutOff(c, err)
			}
		})
	})
}

// cutOff ends the session of a peer that is no longer admitted.
func (s *socket) cutOff(c *session, err error) {
	if why := causeOf(err); !c.retired {
		s.tell(c, message{typ: messageClose, value: uint64(why)})
		s.refused(why.ofPeer())
		s.report(fmt.Sprintf("%q at %s", c.peer.Name, c.addr.Addr()), why.ofPeer(), "")
	}
	if c.handshake != nil {
		s.endHandshake(c.handshake)
	} else {
		s.drop(c)
	}
}

package secure

import (
	"crypto/hmac"
	"crypto/sha256"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/logbuf"
)

// refusalMemory is how long a refusal explains why a socket has no peer. Refusals repeat sooner.
const refusalMemory = 5 * time.Second

// socket is a secure [udp.Socket]. It does not embed the inner one, so that no method can pass
// plain text through by default.
type socket struct {
	network *Network
	inner   udp.Socket
	duty    *Duty
	handler agent.Handler
	alarm   agent.Alarm[*socket]
	tickAt  clock.Mono // when the sessions are next looked over
	signer  signer
	space   []byte // for one datagram that is not data
	message []byte // for its contents
	single  [1][]byte

	// owner is a random number that identifies the socket to its peers. The ids of its group keys start with it.
	owner uint64

	// group is where a multicast socket sends everything, handshakes too: the sockets of a host
	// share the group's port, so none of them has an address of its own. It is invalid for unicast.
	group     netip.AddrPort
	discovers bool // the socket is a group's receiver, and starts a handshake with each sender that it hears

	sessions []*session // oldest first
	byID     map[uint64]*session
	byAddr   map[netip.AddrPort]*session // for unicast: the session that sends to each address
	byOwner  map[uint64]*session         // the newest with each socket

	handshakes  handshakes
	own         ownGroup
	groups      map[uint64]*peerGroup // by owner
	discoveries [32]discovery
	maintaining bool

	refusal   logbuf.Reason
	refusedAt clock.Mono
	noticeAt  clock.Mono // when plain text may next be answered
}

func newSocket(n *Network, inner udp.Socket, o udp.Options) *socket {
	s := &socket{
		network: n, inner: inner, owner: ownerOf(n.random() | 1<<63),
		signer: signer{mac: hmac.New(sha256.New, n.randomBytes(sha256.Size))},
		byID:   map[uint64]*session{}, byAddr: map[netip.AddrPort]*session{}, byOwner: map[uint64]*session{},
		groups: map[uint64]*peerGroup{}, handshakes: newHandshakes(),
	}
	s.alarm.Item = s
	if o.Bind.Addr().IsMulticast() {
		s.group = udp.PairedGroup(o.Bind)
		s.discovers = s.group == udp.ControlGroup(o.Bind)
		s.changeGroupKey()
	}
	return s
}

func (s *socket) multicast() bool { return s.group.IsValid() }

func (s *socket) now() clock.Mono { return s.duty.now.Mono }

func (s *socket) wakeAt(at clock.Mono) { s.duty.alarms.NoLaterThan(&s.alarm, at) }

// LocalAddr implements [udp.Socket].
func (s *socket) LocalAddr() netip.AddrPort { return s.inner.LocalAddr() }

// Watch implements [udp.Socket].
func (s *socket) Watch(p *agent.Poller, h agent.Handler) error {
	s.duty, s.handler = s.network.Duty(p), h
	return s.inner.Watch(p, s)
}

// OnReady implements [agent.Handler].
func (s *socket) OnReady(now clock.Now) int {
	s.duty.now = now
	return s.handler.OnReady(now)
}

// Close implements [udp.Socket].
func (s *socket) Close() error {
	if s.duty != nil {
		s.own = ownGroup{} // so that the members' leaving makes no new key
		for _, h := range slices.Clone(s.handshakes.all) {
			s.endHandshake(h)
		}
		for _, c := range slices.Clone(s.sessions) {
			if !s.network.abandoned.Load() {
				s.tell(c, message{typ: messageClose})
			}
			s.drop(c)
		}
		s.duty.alarms.Cancel(&s.alarm)
	}
	return s.inner.Close()
}

// maintain runs the timers.
func (s *socket) maintain() {
	s.maintaining = true
	// Both loops run backwards, since a step may remove its own item.
	for i := len(s.handshakes.all) - 1; i >= 0; i-- {
		s.maintainHandshake(s.handshakes.all[i])
	}
	if s.now() >= s.tickAt {
		for i := len(s.sessions) - 1; i >= 0; i-- {
			s.maintainSession(s.sessions[i])
		}
		s.tickAt, s.own.used = agent.Coarse(s.now(), tickInterval), false
	}
	s.maintaining = false
	s.offerGroupKeys()
	if len(s.sessions) > 0 {
		s.network.reloadIfDue(s.now())
		s.wakeAt(s.tickAt)
	}
}

// post sends one datagram that is not data. If that fails, the datagram is lost, and a timer repeats it.
func (s *socket) post(to netip.AddrPort, datagram []byte) {
	_ = s.tryPost(to, datagram)
}

func (s *socket) tryPost(to netip.AddrPort, datagram []byte) error {
	if s.multicast() {
		to = s.group
	}
	s.single[0] = datagram
	_, err := s.inner.Send(to, s.single[:])
	return err
}

// refused records why a peer has failed to connect.
func (s *socket) refused(r refusal) {
	s.network.count(r.counter)
	s.refusal, s.refusedAt = r.reason, s.now()
}

// Refusal implements [udp.Secure].
func (s *socket) Refusal() logbuf.Reason {
	if s.now().Sub(s.refusedAt) > refusalMemory {
		return logbuf.ReasonNone
	}
	return s.refusal
}

package secure

import (
	"bytes"
	"errors"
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
	handshakeTimeout = 5 * time.Second

	// A knock or a flight is repeated at intervals that double between these bounds.
	minKnockInterval, maxKnockInterval   = 10 * time.Millisecond, 100 * time.Millisecond
	minFlightInterval, maxFlightInterval = 25 * time.Millisecond, 200 * time.Millisecond

	// failurePause is how long a failed handshake keeps its place, and so delays the next.
	failurePause = time.Second

	// maxInbox bounds the datagrams of one handshake that wait for the worker.
	maxInbox = maxHelloPieces + maxPieces

	// The last few short datagrams that were sent during a handshake follow it, unless they have
	// gone stale. That spares a setup or a status message the wait for its own timer.
	maxHeld, maxHeldLength = 8, 256
	maxHeldAge             = 500 * time.Millisecond
)

// handshake is the agent's side of an attempt to set up a session: its timer, and its traffic with
// the peer and with the worker.
type handshake struct {
	id     uint64 // that this end receives under: even for the client, and one more for the server
	target target
	renews *session // that it is to replace, or nil

	startAt, endAt, sendAt clock.Mono
	interval               time.Duration
	sendError              error // of the last knock

	exchange *exchange // nil while the client knocks
	inbox    [][]byte
	flight   [][]byte
	working  bool // the worker has a job for it
	failed   bool
	session  *session // the client's, until the server confirms it

	held []heldDatagram
}

// target is whom a handshake is with.
type target struct {
	addr  netip.AddrPort
	owner uint64 // if this end has knocked in a multicast group
}

type heldDatagram struct {
	data []byte
	at   clock.Mono
}

func (h *handshake) hold(datagrams [][]byte, now clock.Mono) {
	for _, d := range datagrams[max(0, len(datagrams)-maxHeld):] {
		if len(d) > maxHeldLength {
			continue
		}
		var space []byte
		if len(h.held) == maxHeld {
			space = h.held[0].data[:0]
			h.held = slices.Delete(h.held, 0, 1)
		}
		h.held = append(h.held, heldDatagram{append(space, d...), now})
	}
}

// dial returns this end's handshake with a peer, which it starts if there is none. It returns nil
// if there is no room.
func (s *socket) dial(addr netip.AddrPort, owner uint64) *handshake {
	t := target{addr, owner}
	if h := s.handshakes.dialed[t.key()]; h != nil {
		return h
	}
	h := s.startHandshake(s.network.random()&^1, t)
	if h != nil {
		h.interval = minKnockInterval
		s.transmit(h)
	}
	return h
}

// transmit sends what the peer has yet to answer, and sets the timer that repeats it.
func (s *socket) transmit(h *handshake) {
	longest := maxFlightInterval
	if h.exchange == nil {
		longest = maxKnockInterval
		h.sendError = s.knock(h.id, h.target)
	}
	for _, d := range h.flight {
		s.post(h.target.addr, d)
	}
	h.sendAt, h.interval = s.now().Add(h.interval), min(2*h.interval, longest)
	s.wakeAt(h.sendAt)
}

func (s *socket) knock(id uint64, t target) error {
	s.space = knock{owner: t.owner}.append(s.space[:0], wire.KindKnock, id^1)
	return s.tryPost(t.addr, s.space)
}

func (s *socket) maintainHandshake(h *handshake) {
	if s.now() >= h.endAt {
		s.endHandshake(h)
		return
	}
	// A server can delay its confirmation, and may lose its admission meanwhile.
	if h.session != nil {
		if s.network.reloadIfDue(s.now()); !s.checkAdmission(h.session) {
			return
		}
	}
	if s.now() >= h.sendAt {
		s.transmit(h)
	}
	s.wakeAt(min(h.sendAt, h.endAt))
}

func (s *socket) onKnock(e wire.Envelope, d *udp.Datagram) {
	k, ok := parseKnock(d.Data)
	if !ok || isClient(e.ID) {
		s.network.count(counters.DroppedForged)
	} else if (!s.multicast() || k.owner == s.owner) && s.mayReply() {
		k.cookie = s.signer.cookie(e.ID, d.From, s.now())
		s.space = k.append(s.space[:0], wire.KindCookie, e.ID^1)
		s.post(d.From, s.space)
	}
}

func (s *socket) onCookie(e wire.Envelope, d *udp.Datagram) {
	k, ok := parseKnock(d.Data)
	if !ok {
		s.network.count(counters.DroppedForged)
		return
	}
	h, t := s.handshakes.byID[e.ID], target{d.From, k.owner}
	if h == nil && s.discovers && e.ID == s.signer.discoveryID(k.owner, e.ID) && s.byOwner[k.owner] == nil && s.handshakes.dialed[t.key()] == nil {
		h = s.startHandshake(e.ID, t)
	}
	if h != nil && h.exchange == nil {
		h.endAt = s.now().Add(handshakeTimeout)
		s.startExchange(h, k.cookie)
		s.work(h)
	}
}

func (s *socket) startExchange(h *handshake, c cookie) {
	h.exchange = &exchange{network: s.network, id: h.id, cookie: c, owner: s.owner, group: s.group, asked: h.target.owner}
	h.sendAt, h.sendError = clock.Never, nil
}

// onPiece takes a datagram of kind KindHello or KindHandshake.
func (s *socket) onPiece(e wire.Envelope, d *udp.Datagram) {
	h := s.handshakes.byID[e.ID]
	if c := s.byID[e.ID]; h == nil && c != nil {
		s.ask(c, messageStatus) // the client has missed the confirmation
		return
	}
	if h == nil && e.Kind == wire.KindHello && !isClient(e.ID) {
		h = s.accept(e, d)
	}
	if h == nil || h.exchange == nil || h.failed || len(h.inbox) >= maxInbox || len(d.Data) > pieceLength+wire.SealOverhead {
		return
	}
	h.inbox = append(h.inbox, bytes.Clone(d.Data))
	s.work(h)
}

// accept starts the server's side of a handshake, if the hello proves its source address.
func (s *socket) accept(e wire.Envelope, d *udp.Datagram) *handshake {
	c, _, ok := parseHello(d.Data)
	if !ok || !s.signer.accepts(c, e.ID, d.From, s.now()) {
		if !s.multicast() { // in a group, it may be for another member
			s.network.count(counters.DroppedUnknownKey) // an honest peer's cookie may date from before a restart
		}
		return nil
	}
	h := s.startHandshake(e.ID, target{addr: d.From})
	if h != nil {
		s.startExchange(h, c)
	}
	return h
}

// work gives h's inbox to the worker, unless that is busy with h already.
func (s *socket) work(h *handshake) {
	if h.working {
		return
	}
	x, inbox, results := h.exchange, h.inbox, s.duty.results
	h.working, h.inbox = true, nil
	s.network.submit(func() {
		early := x.step(inbox)
		p := x.progress
		p.flight = slices.Clone(p.flight)
		results.Push(func() { s.onProgress(h, p, early) })
	})
}

func (s *socket) onProgress(h *handshake, p progress, early [][]byte) {
	if h.working = false; s.handshakes.byID[h.id] != h {
		return
	}
	if p.done && p.err == nil && !isClient(h.id) {
		s.confirm(s.addSession(h, p))
		return
	}
	if sent := len(h.flight); len(p.flight) > sent {
		h.flight, h.interval = p.flight[sent:], minFlightInterval
		s.transmit(h)
	}
	h.flight = p.flight
	if p.err != nil {
		s.fail(h, p)
		return
	}
	if p.done && h.session == nil {
		s.addSession(h, p)
	}
	arrived := len(h.inbox) > 0
	// Half of the inbox stays free, so that early datagrams cannot keep out the hello that they need.
	h.inbox = append(h.inbox, early[:min(len(early), maxInbox/2)]...)
	if arrived {
		s.work(h)
	}
}

// fail counts a handshake's failure. So that strangers cannot fill the error log, it logs an
// address only if this driver was told to reach it, or the peer has proved who it is. A certificate
// alone is no proof: anyone can copy one, and TLS checks the peer's signature only afterwards.
func (s *socket) fail(h *handshake, p progress) {
	h.failed, h.inbox, h.endAt = true, nil, s.now().Add(failurePause)
	s.wakeAt(h.endAt)
	r, detail := causeOf(p.err).ofPeer(), ""
	if errors.Is(p.err, errRefusedByPeer) {
		r = p.peerCause.byPeer()
	} else if r == refusalOther {
		detail = ": " + p.err.Error()
	}
	s.refused(r)
	switch sought := isClient(h.id) && !s.multicast(); {
	case p.done || sought && p.identity.Name != "":
		s.report(fmt.Sprintf("%q at %s", p.identity.Name, h.target.addr.Addr()), r, detail)
	case sought:
		s.report(h.target.addr.String(), r, detail)
	case errors.Is(p.err, trust.ErrNotAllowed):
		s.report(fmt.Sprintf("%q", p.identity.Name), r, "")
	}
}

func (s *socket) report(peer string, r refusal, detail string) {
	s.network.config.Report(fmt.Errorf("WARN no secure session with %s: %s%.200s", peer, r.reason, detail))
}

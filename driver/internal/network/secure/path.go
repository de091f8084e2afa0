package secure

import (
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// A session moves to another address only when the peer has answered a challenge there, and has
// not answered one at the address in use (RFC 9000, sections 8.2 and 9.3.3). So neither a forged
// source address nor a faster copy of the peer's datagrams can draw a stream away from a path that
// works, and a host that answers from a second address keeps its first.

const (
	challengeInterval = 50 * time.Millisecond

	// minPathWait is the least time for which the address in use must fail to answer.
	minPathWait = 300 * time.Millisecond

	// probeTimeout is how long a probe lasts, and how long after a failed one the next may start.
	probeTimeout = 2 * time.Second

	maxAliases = 4
)

// pathProbe tests whether a session should move to the address candidate.
type pathProbe struct {
	candidate          netip.AddrPort // invalid if the address in use has answered
	oldToken, newToken uint64
	startAt, sendAt    clock.Mono
	moveAt             clock.Mono // Never until the candidate has answered
}

// onOtherPath takes note of an authentic datagram from another address than the session's. It sends
// that address at most one challenge, which is less than three times the shortest datagram.
func (s *socket) onOtherPath(c *session, from netip.AddrPort) {
	p, now := &c.probe, s.now()
	if p.candidate != from || now < p.moveAt {
		if now.Sub(p.startAt) > probeTimeout {
			*p = pathProbe{candidate: from, oldToken: s.network.random(), newToken: s.network.random(), startAt: now, moveAt: clock.Never}
		}
		if p.candidate == from && now >= p.sendAt {
			p.sendAt = now.Add(challengeInterval)
			s.tell(c, message{typ: messageChallenge, value: p.oldToken})
			s.tellAt(c, from, message{typ: messageChallenge, value: p.newToken})
		}
		return
	}
	fresh := now.Sub(p.moveAt) < probeTimeout
	if *p = (pathProbe{}); fresh {
		if c.addr = from; !c.retired {
			s.bind(c, from)
		}
	}
}

func (s *socket) onPathResponse(c *session, token uint64) {
	switch p, now := &c.probe, s.now(); {
	case !p.candidate.IsValid():
	case token == p.oldToken:
		p.candidate = netip.AddrPort{}
	case token == p.newToken && p.moveAt == clock.Never:
		p.moveAt = now.Add(max(minPathWait, 2*now.Sub(p.startAt)))
	}
}

// bind makes c the session for whatever is sent to addr.
func (s *socket) bind(c *session, addr netip.AddrPort) {
	old := s.byAddr[addr]
	if old == c {
		return
	}
	if old != nil {
		old.aliases = slices.DeleteFunc(old.aliases, func(a netip.AddrPort) bool { return a == addr })
		if len(old.aliases) == 0 {
			s.retire(old)
		}
	}
	if len(c.aliases) == maxAliases {
		delete(s.byAddr, c.aliases[1])
		c.aliases = slices.Delete(c.aliases, 1, 2)
	}
	s.byAddr[addr], c.aliases = c, append(c.aliases, addr)
}

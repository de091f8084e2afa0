package secure

import (
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

// The bounds on handshakes in progress. One that does not succeed keeps its place for at least
// graceTime, so they also bound the rate at which strangers can make work.
const (
	maxAccepted  = 512  // that peers have started, in the whole driver
	maxPerSocket = 256  // the same, on one socket
	maxPerSource = 32   // on one socket, with one IPv4 address or IPv6 /64
	maxDialed    = 1024 // that one socket has started

	// graceTime is the age from which a handshake can lose its place to a new one.
	graceTime = time.Second

	maxSessions = 16384 // of one socket
)

// A socket sends at most maxReplies cookies and discovery knocks in each replyPeriod. Anyone can
// cause those, and each costs the agent a system call.
const (
	maxReplies  = 200
	replyPeriod = 10 * time.Millisecond
)

// mayReply reports whether the socket may spend time on a stranger's datagram.
func (s *socket) mayReply() bool {
	table := &s.handshakes
	if s.now() >= table.refillAt {
		table.refillAt, table.replies = s.now().Add(replyPeriod), 0
	}
	if table.replies++; table.replies > maxReplies {
		s.network.count(counters.HandshakesShed)
		return false
	}
	return true
}

// handshakes is one socket's handshakes in progress.
type handshakes struct {
	all      []*handshake // oldest first
	byID     map[uint64]*handshake
	dialed   map[target]*handshake // those of which this end is the client, by target.key
	bySource map[netip.Prefix]int  // counts those that a peer has brought about

	replies  int // since the last refill
	refillAt clock.Mono
}

func newHandshakes() handshakes {
	return handshakes{byID: map[uint64]*handshake{}, dialed: map[target]*handshake{}, bySource: map[netip.Prefix]int{}}
}

// key returns what identifies the peer: its owner id in a multicast group, and otherwise its address.
func (t target) key() target {
	if t.owner != 0 {
		return target{owner: t.owner}
	}
	return t
}

// source returns the addresses that one party can be assumed to hold together with t's.
func (t target) source() netip.Prefix {
	addr := t.addr.Addr()
	prefix, _ := addr.Prefix(min(addr.BitLen(), 64))
	return prefix
}

// remote reports whether a peer, and not this driver's own sending, can bring h about.
func (h *handshake) remote() bool { return !isClient(h.id) || h.target.owner != 0 }

// startHandshake returns a new handshake, or nil if there is no room for it.
func (s *socket) startHandshake(id uint64, t target) *handshake {
	table := &s.handshakes
	h := &handshake{id: id, target: t, startAt: s.now(), endAt: s.now().Add(handshakeTimeout)}
	if s.byID[id] != nil || table.byID[id] != nil || !s.makeRoom(h) {
		s.network.count(counters.HandshakesShed)
		return nil
	}
	table.all, table.byID[id] = append(table.all, h), h
	if isClient(id) {
		table.dialed[t.key()] = h
	}
	if h.remote() {
		table.bySource[t.source()]++
		s.network.accepted.Add(1)
	}
	s.wakeAt(h.endAt)
	return h
}

func (s *socket) makeRoom(h *handshake) bool {
	table := &s.handshakes
	switch {
	case len(s.sessions) >= maxSessions:
		return false
	case !h.remote():
		return len(table.dialed) < maxDialed
	case table.bySource[h.target.source()] >= maxPerSource:
		return false
	}
	remote := len(table.all)
	if !s.multicast() {
		remote -= len(table.dialed)
	}
	// A socket always has room for a few, so that a flood at other ports cannot shut it.
	if remote < maxPerSocket && s.network.accepted.Load() < maxAccepted || remote < 2 {
		return true
	}
	// A handshake with a job waiting stays, since ending it would not shorten the worker's queue.
	i := slices.IndexFunc(table.all, func(old *handshake) bool { return old.remote() && !old.working })
	if i < 0 || s.now().Sub(table.all[i].startAt) < graceTime {
		return false
	}
	s.endHandshake(table.all[i])
	return true
}

// endHandshake forgets h, and its session if the server never confirmed it.
func (s *socket) endHandshake(h *handshake) {
	table := &s.handshakes
	table.all = slices.DeleteFunc(table.all, func(other *handshake) bool { return other == h })
	delete(table.byID, h.id)
	if isClient(h.id) {
		delete(table.dialed, h.target.key())
	}
	if source := h.target.source(); h.remote() {
		if table.bySource[source]--; table.bySource[source] == 0 {
			delete(table.bySource, source)
		}
		s.network.accepted.Add(-1)
	}
	if h.session != nil {
		delete(s.byID, h.id)
	}
	if h.exchange != nil {
		s.network.submit(h.exchange.close)
	}
}

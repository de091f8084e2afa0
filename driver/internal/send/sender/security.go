package sender

import (
	"maps"
	"slices"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

// security is what an endpoint knows about encryption.
type security struct {
	secure       udp.Secure // nil if the endpoint speaks plain text
	securePeerAt clock.Mono // when a plain endpoint last heard from a peer that encrypts
}

// onForeign takes a datagram that holds no frame. If it is from a secure channel, both ends learn
// why they cannot connect.
func (e *endpoint) onForeign(d udp.Datagram) {
	if _, ok := wire.ParseEnvelope(d.Data); !ok {
		return
	}
	s := e.sender
	e.securePeerAt = s.now
	if answer := wire.AnswerKnock(d.Data); answer != nil {
		s.outbox.Post(&e.port, d.From, answer, s.now)
	}
}

// Refusal implements netpub.Path.
func (r *route) Refusal() logbuf.Reason {
	switch e := r.endpoint; {
	case e.secure != nil:
		return e.secure.Refusal()
	case e.sender.now.Sub(e.securePeerAt) < destinationTimeout:
		return logbuf.ReasonPeerSecure
	}
	return logbuf.ReasonNone
}

// peerNames is the names of a secure publication's receivers.
type peerNames struct {
	show    func(names []string)
	heardAt map[string]clock.Mono
}

// heard notes a status message. peer is nil on a plain channel.
func (n *peerNames) heard(peer *udp.Peer, now clock.Mono) {
	if peer == nil {
		return
	}
	if n.heardAt == nil {
		n.heardAt = map[string]clock.Mono{}
	}
	known := len(n.heardAt)
	n.heardAt[peer.Name] = now
	n.showIfChanged(known)
}

// expirePeers forgets the names of receivers that have fallen silent.
func (e *endpoint) expirePeers() {
	if e.secure == nil {
		return
	}
	for _, p := range e.publications {
		known := len(p.peers.heardAt)
		maps.DeleteFunc(p.peers.heardAt, func(_ string, at clock.Mono) bool { return e.sender.now.Sub(at) > destinationTimeout })
		p.peers.showIfChanged(known)
	}
}

func (n *peerNames) showIfChanged(known int) {
	if len(n.heardAt) != known {
		n.show(slices.Sorted(maps.Keys(n.heardAt)))
	}
}

package sender

import (
	"bytes"
	"net/netip"

	"github.com/aeron/aeron/driver/internal/network/returnpath"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// endpoint is a socket, the publications that share it, and where they go.
type endpoint struct {
	sender *Sender
	id     int64
	mode   Mode
	port   udp.Port
	security
	publications map[wire.Stream]*publication

	destinations []destination
	count        counters.Counter
	turn         int // which destination is served first
}

// OnReady implements agent.Handler: it reads the receivers' control frames.
func (e *endpoint) OnReady(now clock.Now) int {
	s := e.sender
	s.now = now.Mono
	datagrams := e.port.Receive(&s.batch)
	for _, d := range datagrams {
		s.config.System[counters.BytesReceived].Add(int64(len(d.Data)))
		if !e.onDatagram(d) {
			s.config.System[counters.InvalidPackets].Add(1)
		}
	}
	s.outbox.Flush(s.now)
	return len(datagrams)
}

// onDatagram reports whether d was well formed.
func (e *endpoint) onDatagram(d udp.Datagram) bool {
	t, ok := wire.TypeOf(d.Data)
	if !ok {
		e.onForeign(d)
		return false
	}
	switch t {
	case wire.TypeStatus:
		return e.onStatus(d)
	case wire.TypeNAK:
		return e.onNAK(d)
	case wire.TypeError:
		return e.onError(d)
	case wire.TypeRTT:
		probe, ok := wire.ParseRTT(d.Data)
		if p := e.publications[probe.Stream]; ok && p != nil {
			p.OnRTT(probe, e.sender.now)
		}
		return ok
	case wire.TypeResponseSetup:
		r, ok := wire.ParseResponseSetup(d.Data)
		if p := e.publications[r.Stream]; ok && p != nil && e.sender.now >= p.responseSetupAt {
			p.responseSetupAt = e.sender.now.Add(minEventInterval)
			e.sender.config.Emit(ResponseSetup{ID: p.id, SessionID: r.ResponseSessionID})
		}
		return ok
	default:
		return true // meant for a receiver
	}
}

func (e *endpoint) onStatus(d udp.Datagram) bool {
	status, ok := wire.ParseStatus(d.Data)
	if !ok {
		return false
	}
	s := e.sender
	s.config.System[counters.StatusMessagesReceived].AddOwned(1)
	e.heard(status.ReceiverID, d.From)
	p := e.publications[status.Stream]
	if p == nil {
		return true
	}
	if e.mode == Response && (status.WantsSetup || p.requester.Addr.IsValid()) {
		if status.WantsSetup && !p.Answered() {
			p.requester = returnpath.Address{} // until the stream has connected, the latest request counts
		}
		p.requester.Heard(d.From, s.now)
	}
	p.peers.heard(d.Peer, s.now)
	answered, stalled := p.Answered(), p.Stalled()
	p.OnStatus(status, d.From, s.now)
	if e.mode == Response && !answered && p.Answered() {
		s.config.Emit(ResponseConnected{ID: p.id})
	}
	s.settle(p, stalled)
	return true
}

func (e *endpoint) onNAK(d udp.Datagram) bool {
	nak, ok := wire.ParseNAK(d.Data)
	if p := e.publications[nak.Stream]; ok && p != nil {
		s := e.sender
		if ok = p.OnNAK(nak, d.From.Addr(), s.now); ok {
			s.config.System[counters.NAKsReceived].AddOwned(1)
			s.alarms.NoLaterThan(&p.alarm, p.Deadline())
		}
	}
	return ok
}

func (e *endpoint) onError(d udp.Datagram) bool {
	frame, ok := wire.ParseError(d.Data)
	if !ok {
		return false
	}
	s := e.sender
	s.config.System[counters.ErrorFramesReceived].AddOwned(1)
	p := e.publications[frame.Stream]
	if p == nil {
		return true
	}
	stalled := p.Stalled()
	// A receiver that refuses the setup has never been live.
	if p.OnError(frame, s.now) || command.ErrorCode(frame.Code) == command.CodeTemporarilyUnavailable {
		frame.Text = bytes.Clone(frame.Text)
		event := Rejected{ID: p.id, Destination: -1, Source: d.From, Frame: frame}
		if dest := e.find(frame.ReceiverID, d.From); dest != nil && e.mode == Manual {
			event.Destination = dest.id
		}
		s.config.Emit(event)
	}
	s.settle(p, stalled)
	return true
}

// route sends one publication's frames to the destinations of its endpoint. It is a netpub.Path.
type route struct {
	endpoint        *endpoint
	stream          wire.Stream
	requester       returnpath.Address // the only destination of a response publication
	peers           peerNames
	responseSetupAt clock.Mono // when a response setup may next be passed on
}

// HasDestination implements netpub.Path.
func (r *route) HasDestination() bool {
	return r.requester.Addr.IsValid() || len(r.endpoint.destinations) > 0
}

// addresses yields the destinations, rotating which comes first.
func (r *route) addresses(yield func(netip.AddrPort) bool) {
	if r.requester.Addr.IsValid() {
		yield(r.requester.Addr)
		return
	}
	e := r.endpoint
	e.turn = (e.turn + 1) % max(1, len(e.destinations))
	for i := range e.destinations {
		if to := e.destinations[(e.turn+i)%len(e.destinations)].addr; to.IsValid() && !yield(to) {
			return
		}
	}
}

// Post implements netpub.Path.
func (r *route) Post(frame []byte, now clock.Mono) {
	s := r.endpoint.sender
	for to := range r.addresses {
		s.outbox.Post(&r.endpoint.port, to, frame, now)
		s.config.System[counters.BytesSent].AddOwned(int64(len(frame)))
	}
}

// Send implements netpub.Path. Data counts as sent once it has gone to any destination. The
// others ask for it with NAKs, so a destination that fails does not block the rest.
func (r *route) Send(datagrams [][]byte, now clock.Mono) int {
	if e := r.endpoint; e.secure != nil && len(e.destinations) > 1 {
		e.secure.Fanout(datagrams)
		defer e.secure.Fanout(nil)
	}
	most, total := -1, 0
	for to := range r.addresses {
		sent, done := r.endpoint.port.Transmit(to, datagrams, now)
		most = max(most, done)
		for _, d := range datagrams[:sent] {
			total += len(d)
		}
	}
	r.endpoint.sender.config.System[counters.BytesSent].AddOwned(int64(total))
	if most < 0 {
		return len(datagrams) // there is nobody to send to
	}
	return most
}

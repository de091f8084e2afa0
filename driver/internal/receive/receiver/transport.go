package receiver

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// transport is one socket of an endpoint.
type transport struct {
	endpoint *endpoint
	id       int64
	port     udp.Port
	group    netip.AddrPort // the control group, if it is multicast
	ttl      int32
	control  netip.AddrPort
	response bool
	heardAt  clock.Mono           // when a stream that has an image last arrived
	unwanted map[int32]clock.Mono // by stream id: when a stream without a subscriber may next be reported
}

// OnReady implements agent.Handler: it reads one batch and settles the images that it touched.
func (t *transport) OnReady(now clock.Now) int {
	r := t.endpoint.receiver
	r.now = now
	datagrams := t.port.Receive(&r.batch)
	var (
		bytes, invalid int64
		last           *image // most datagrams belong to the same image as the one before
	)
	for i := range datagrams {
		d := &datagrams[i]
		bytes += int64(len(d.Data))
		if !t.onDatagram(d, &last) {
			invalid++
		}
	}
	// Other streams do not count: a driver goes on sending those after ours has moved away with its name.
	if last != nil {
		t.heardAt = now.Mono
	}
	r.settle()
	r.config.System[counters.BytesReceived].Add(bytes)
	if invalid > 0 {
		r.config.System[counters.InvalidPackets].Add(invalid)
	}
	return len(datagrams)
}

// onDatagram reports whether d was well formed.
func (t *transport) onDatagram(d *udp.Datagram, last **image) bool {
	kind, ok := wire.TypeOf(d.Data)
	if !ok {
		if answer := wire.AnswerKnock(d.Data); answer != nil {
			t.Reply(d.From, answer, t.endpoint.receiver.now.Mono)
		}
		return false
	}
	e := t.endpoint
	switch kind {
	case wire.TypeData, wire.TypePad:
		return t.onData(d, last)
	case wire.TypeSlice:
		return t.onSlice(d, last)
	case wire.TypeSetup:
		setup, ok := wire.ParseSetup(d.Data)
		if ok {
			e.onSetup(setup, t, d)
			t.checkWanted(setup, d.From)
		}
		return ok
	case wire.TypeRTT:
		probe, ok := wire.ParseRTT(d.Data)
		if m := e.current[probe.Stream]; ok && m != nil {
			m.OnRTT(probe, e.receiver.now.Mono)
			e.receiver.touch(m)
		}
		return ok
	default:
		return true // meant for a sender
	}
}

func (t *transport) replyAddr(source netip.AddrPort) netip.AddrPort {
	if t.group.IsValid() {
		return t.group
	}
	return source
}

// Reply implements netimage.Transport.
func (t *transport) Reply(source netip.AddrPort, frame []byte, now clock.Mono) {
	t.endpoint.receiver.outbox.Post(&t.port, t.replyAddr(source), frame, now)
}

// Failure implements netimage.Transport.
func (t *transport) Failure(now clock.Mono) error { return t.port.Failure(now) }

func (t *transport) askSetup(s wire.Stream, to netip.AddrPort) {
	e := t.endpoint
	var space [64]byte
	e.receiver.outbox.Post(&t.port, to, wire.Status{
		Stream: s, ReceiverID: e.identity.ReceiverID, GroupTag: e.identity.GroupTag, WantsSetup: true,
	}.Append(space[:0]), e.receiver.now.Mono)
}

// checkTTL counts a multicast sender that may be too far away to hear this receiver.
func (t *transport) checkTTL(setup wire.Setup) {
	if t.group.IsValid() && t.ttl < setup.TTL {
		t.endpoint.receiver.config.System[counters.PossibleTTLAsymmetry].AddOwned(1)
	}
}

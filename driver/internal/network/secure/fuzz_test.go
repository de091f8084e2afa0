package secure

import (
	"bytes"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/wire"
)

func FuzzDecoders(f *testing.F) {
	f.Add(message{typ: messagePing, value: 7}.append(nil))
	f.Add(message{typ: messageGroupKey, first: 9, secret: make([]byte, groupSecretLength)}.append(nil))
	f.Add(knock{owner: 1}.append(nil, wire.KindKnock, 3))
	f.Fuzz(func(t *testing.T, b []byte) {
		if m, ok := parseMessage(b); ok && !bytes.Equal(m.append(nil), b) {
			t.Error("a message does not encode as it decoded")
		}
		e, ok := wire.ParseEnvelope(b)
		if ok && !bytes.HasPrefix(b, e.Append(nil)) {
			t.Error("an envelope does not encode as it decoded")
		}
		if k, ok := parseKnock(b); ok && !bytes.Equal(k.append(nil, e.Kind, e.ID)[wire.EnvelopeLength:], b[wire.EnvelopeLength:]) {
			t.Error("a knock does not encode as it decoded")
		}
		if c, piece, ok := parseHello(b); ok && !bytes.HasSuffix(b, append(c[:], piece...)) {
			t.Error("a hello does not encode as it decoded")
		}
		if answer := wire.AnswerKnock(b); len(answer) > len(b) {
			t.Error("an answer is longer than its knock")
		}
	})
}

// FuzzStranger sends a socket any datagram: as it is, under the id of a live session, and as a
// hello with a good cookie. None may be delivered, or disturb the session.
func FuzzStranger(f *testing.F) {
	r := newRig(f)
	r.node(1).send(r.node(2).addr, "hello")
	r.run(20 * time.Millisecond)
	for _, p := range r.capture {
		f.Add(p.Data)
	}
	f.Fuzz(func(t *testing.T, d []byte) {
		r := newRig(t)
		a, b := r.pair()
		stranger := r.raw(9)
		sendRaw(stranger, b.addr, d)
		if e, ok := wire.ParseEnvelope(d); ok {
			e.ID = b.socket.sessions[0].id
			sendRaw(stranger, b.addr, append(e.Append(nil), d[wire.EnvelopeLength:]...))
		}
		if _, piece, ok := parseHello(d); ok {
			e, _ := wire.ParseEnvelope(d)
			c := b.socket.signer.cookie(e.ID|1, hostAddr(9), r.clock.Now().Mono)
			sendRaw(stranger, b.addr, append(append(wire.Envelope{Kind: wire.KindHello, ID: e.ID | 1}.Append(nil), c[:]...), piece...))
		}
		r.run(10 * time.Millisecond)
		expect(t, "received", b.take(), "")
		converse(r, a, b, 100*time.Millisecond)
	})
}

// FuzzMessage has an admitted peer send any message. Other sessions must go on.
func FuzzMessage(f *testing.F) {
	for typ := range messageClose + 1 {
		f.Add(message{typ: typ, value: 1, secret: make([]byte, groupSecretLength)}.append(nil))
	}
	f.Fuzz(func(t *testing.T, m []byte) {
		r := newRig(t)
		a, b := r.pair()
		other := r.node(3)
		other.send(b.addr, "hello")
		r.run(20 * time.Millisecond)
		sendRaw(other.socket.inner, b.addr, other.socket.sessions[0].sealer.seal(nil, wire.KindMessage, m))
		converse(r, a, b, 500*time.Millisecond)
	})
}

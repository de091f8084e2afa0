package secure

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/certs"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/wire"
)

func TestACaptureHoldsNeitherPayloadNorNames(t *testing.T) {
	r := newRig(t)
	a, b := r.node(1), r.node(2)
	a.send(b.addr, "the question")
	r.run(20 * time.Millisecond)
	b.send(a.addr, "the answer")
	r.run(5 * time.Millisecond)
	expect(t, "peer", *b.got[0].Peer, udp.Peer{Name: "host1"})
	expect(t, "source", a.got[0].From, b.addr)
	expect(t, "received", b.take()+", "+a.take(), "the question, the answer")
	for _, p := range r.capture {
		for _, text := range []string{"question", "answer", "host1", "host2"} {
			if bytes.Contains(p.Data, []byte(text)) {
				t.Errorf("%q is on the wire", text)
			}
		}
	}
}

func TestBadDatagramsAreDroppedAndCounted(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	stranger := r.raw(9)
	r.drop = func(simnet.Packet) bool { return true }
	a.send(b.addr, "payload")
	r.drop = nil
	sealed := r.captured(wire.KindSealed)[0]
	dropped := func(n *node) int64 {
		return n.count(counters.DroppedForged) + n.count(counters.DroppedUnknownKey) + n.count(counters.DroppedReplayed) + n.count(counters.DroppedPlain)
	}

	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 2
		sendRaw(stranger, b.addr, altered, sealed[:i])
	}
	r.run(5 * time.Millisecond)
	expect(t, "altered and cut datagrams received", b.take(), "")
	expect(t, "altered and cut datagrams counted", dropped(b), int64(2*len(sealed)))

	readdressed := bytes.Clone(sealed)
	readdressed[8] ^= 1
	sendRaw(stranger, a.addr, sealed, readdressed)
	r.run(5 * time.Millisecond)
	expect(t, "reflected datagrams received", a.take(), "")
	expect(t, "reflected datagrams counted", dropped(a), 2)

	before := b.count(counters.DroppedReplayed)
	sendRaw(a.socket.inner, b.addr, sealed, sealed, sealed)
	r.run(5 * time.Millisecond)
	expect(t, "received of three copies", b.take(), "payload")
	expect(t, "replays", b.count(counters.DroppedReplayed)-before, 2)

	before = b.count(counters.DroppedPlain)
	sendRaw(stranger, b.addr, wire.Setup{}.Append(nil), wire.Data{}.AppendHeartbeat(nil))
	r.run(5 * time.Millisecond)
	expect(t, "plain frames received", b.take(), "")
	expect(t, "plain frames counted", b.count(counters.DroppedPlain)-before, 2)
	expect(t, "notices", len(r.captured(wire.KindIsSecure)), 1)
	expect(t, "errors logged", len(a.reports)+len(b.reports), 0)
}

func TestBothEndsLearnWhyAPeerIsRefused(t *testing.T) {
	for _, c := range []struct {
		name            string
		spoil           func(r *rig, refuser, refused *node)
		refuser, ofPeer logbuf.Reason
	}{
		{"unknown CA", func(r *rig, _, refused *node) {
			refused.credentials = r.credentialsFor(must(certs.NewCA("ca", r.now(), time.Hour)), "host1", time.Hour)
		}, logbuf.ReasonPeerUnknownCA, logbuf.ReasonOwnUnknownCA},
		{"expired", func(r *rig, _, refused *node) {
			refused.credentials = r.credentialsFor(r.ca, "host1", time.Second)
			r.clock.StepWall(time.Minute)
		}, logbuf.ReasonPeerExpired, logbuf.ReasonOwnExpired},
		{"not allowed", func(_ *rig, refuser, _ *node) { refuser.restrict("other") }, logbuf.ReasonPeerNotAllowed, logbuf.ReasonOwnNotAllowed},
		{"the user's check", func(_ *rig, refuser, _ *node) {
			refuser.credentials.Config.VerifyConnection = func(tls.ConnectionState) error { return errors.New("revoked") }
		}, logbuf.ReasonPeerNotAllowed, logbuf.ReasonOwnNotAllowed},
		{"another's certificate", func(r *rig, _, refused *node) {
			refused.credentials.Certificate.PrivateKey = must(r.ca.Issue("thief", r.now(), time.Hour)).PrivateKey
		}, logbuf.ReasonHandshakeFailed, logbuf.ReasonHandshakeFailed},
	} {
		for _, role := range []string{"client", "server"} {
			t.Run(c.name+" as "+role, func(t *testing.T) {
				r := newRig(t)
				refused, refuser := r.node(1), r.node(2)
				c.spoil(r, refuser, refused)
				client, server := refused, refuser
				if role == "server" {
					client, server = server, client
				}
				r.during(3*time.Second, func() { client.send(server.addr, "secret") })
				expect(t, "received", server.take(), "")
				expect(t, "the refuser's reason", refuser.socket.Refusal(), c.refuser)
				expect(t, "the refused one's reason", refused.socket.Refusal(), c.ofPeer)
				expect(t, "sessions", client.count(counters.Handshakes)+server.count(counters.Handshakes), 0)
				expect(t, "data sent", len(r.captured(wire.KindSealed)), 0)
				if len(client.reports) == 0 || len(client.reports) > 4 {
					t.Errorf("in 3 s the client logged %q", client.reports)
				}
			})
		}
	}
}

func TestAPlainPeerIsNamedAndSentNoPlainText(t *testing.T) {
	r := newRig(t)
	a, plain := r.node(1), r.raw(2)
	r.during(time.Second, func() {
		a.send(hostAddr(2), "secret")
		for _, d := range plain.Receive(nil) {
			sendRaw(plain, d.From, wire.AnswerKnock(d.Data))
		}
	})
	expect(t, "reason", a.socket.Refusal(), logbuf.ReasonPeerPlain)
	expect(t, "datagrams", len(r.capture), len(r.captured(wire.KindKnock))+len(r.captured(wire.KindIsPlain)))
}

func TestAFailureToKnockReachesTheCaller(t *testing.T) {
	r := newRig(t)
	a, b, unreachable := r.node(1), r.node(2), errors.New("no route")
	r.network.Refuse = func(netip.AddrPort) error { return unreachable }
	for range 2 {
		_, err := a.socket.Send(b.addr, [][]byte{{1}})
		expect(t, "error", err, unreachable)
	}
	r.network.Refuse = nil
	r.run(time.Second)
	converse(r, a, b, 100*time.Millisecond)
}

// converse has two nodes exchange datagrams for a while, and checks that none is lost.
func converse(r *rig, a, b *node, d time.Duration) {
	r.Helper()
	a.got, b.got = nil, nil
	sent := 0
	r.during(d, func() {
		a.send(b.addr, "x")
		b.send(a.addr, "y")
		sent++
	})
	expect(r, "datagrams received", [2]int{len(a.got), len(b.got)}, [2]int{sent, sent})
}

func TestCertificatesAreReplacedWithoutLoss(t *testing.T) {
	for _, who := range []string{"client", "server", "client and server"} {
		t.Run(who, func(t *testing.T) {
			r := newRig(t)
			a, b := r.node(1), r.node(2)
			replace := func(valid time.Duration) {
				if strings.Contains(who, "client") {
					a.credentials = r.credentialsFor(r.ca, "host1", valid)
				}
				if strings.Contains(who, "server") {
					b.credentials = r.credentialsFor(r.ca, "host2", valid)
				}
			}
			replace(5 * time.Second)
			a.send(b.addr, "hello")
			r.run(time.Second)
			replace(time.Hour)
			converse(r, a, b, 20*time.Second)
			expect(t, "sessions", [2]int64{a.count(counters.SecureSessions), b.count(counters.SecureSessions)}, [2]int64{1, 1})
			expect(t, "errors", fmt.Sprint(a.reports, b.reports), "[] []")
			if n := a.count(counters.Handshakes); n < 2 || n > 3 {
				t.Errorf("%d handshakes", n)
			}
		})
	}
}

func TestAPeerIsCutOff(t *testing.T) {
	for want, spoil := range map[logbuf.Reason]func(*node){
		logbuf.ReasonPeerExpired: func(b *node) {
			b.credentials = b.credentialsFor(b.ca, "host2", 3*time.Hour)
			b.clock.StepWall(2 * time.Hour)
		},
		logbuf.ReasonPeerNotAllowed: func(b *node) { b.restrict() },
		logbuf.ReasonPeerUnknownCA: func(b *node) {
			b.ca = must(certs.NewCA("new", b.now(), time.Hour))
			c := *b.credentials
			c.ClientCAs = b.credentialsFor(b.ca, "host2", time.Hour).ClientCAs
			c.ServerCAs = c.ClientCAs
			b.credentials = &c
		},
	} {
		t.Run(want.String(), func(t *testing.T) {
			r := newRig(t)
			a, b := r.pair()
			spoil(b)
			talk := func() { a.send(b.addr, "x"); b.send(a.addr, "y") }
			r.during(1500*time.Millisecond, talk)
			a.got, b.got = nil, nil
			r.during(2*time.Second, talk)
			expect(t, "received", a.take()+b.take(), "")
			expect(t, "reason", b.socket.Refusal(), want)
			expect(t, "the log names the peer", strings.Contains(b.reports[0], `"host1"`), true)
		})
	}
}

func TestARestartedPeerReconnects(t *testing.T) {
	for name, c := range map[string]struct {
		stop   func(*node)
		within time.Duration
	}{"crash": {(*node).crash, 2 * time.Second}, "close": {(*node).close, 100 * time.Millisecond}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			a, b := r.pair()
			c.stop(b)
			b = r.node(2)
			r.during(c.within, func() { a.send(b.addr, "x") })
			converse(r, a, b, time.Second)
		})
	}
}

func TestSessionsSurviveABadNetworkAndKeyChanges(t *testing.T) {
	r := newRig(t)
	r.generationBits = 5
	r.network.Faults = simnet.Faults{Loss: 0.3, Duplicate: 0.2, Reorder: 0.3, Jitter: 80 * time.Millisecond, ShortSend: 0.1}
	a, b := r.node(1), r.node(2)
	a.credentials.Config.CurvePreferences = nil // so that the hello has several pieces
	b.credentials.Config.CurvePreferences = nil
	i := 0
	r.during(20*time.Second, func() {
		a.send(b.addr, fmt.Sprint(i), fmt.Sprint(i+1))
		b.send(a.addr, "y") // both dial at once
		i += 2
	})
	seen := map[string]bool{}
	for _, d := range b.got {
		expect(t, "a duplicate", seen[string(d.Data)], false)
		seen[string(d.Data)] = true
	}
	if len(seen) < i/2 || a.count(counters.KeyChanges) < 10 || b.count(counters.DroppedForged) > 0 {
		t.Errorf("%d of %d arrived, with %d key changes", len(seen), i, a.count(counters.KeyChanges))
	}
}

func TestASocketCanTalkToItself(t *testing.T) {
	r := newRig(t)
	a := r.node(1)
	r.during(15*time.Second, func() { a.send(a.addr, "x") })
	expect(t, "received", len(a.got), 300)
}

func TestAnIdleSocketForgetsItsPeersAndSleeps(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	r.run(idleTimeout + time.Second)
	expect(t, "datagrams sent, one close each at most", len(r.capture) <= 2, true)
	expect(t, "sessions", a.count(counters.SecureSessions)+b.count(counters.SecureSessions), 0)
	expect(t, "the next timer", r.Rest(r.clock.Now()), clock.Never)
}

func TestASessionFollowsAPeerToANewAddress(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	moved := r.raw(3)
	a.socket.inner.Close()
	a.socket.inner = moved
	expect(t, "watching", moved.Watch(r.poller, a.socket), nil)
	talk := func() { a.send(b.addr, "x"); b.send(a.addr, "y") }
	r.during(500*time.Millisecond, talk)
	converse(r, a, b, time.Second) // b still sends to the old address
	expect(t, "source", b.got[0].From, hostAddr(3))
	expect(t, "handshakes", b.count(counters.Handshakes), 1)
}

func TestAFasterCopyCannotRedirectASession(t *testing.T) {
	for _, forwards := range []bool{false, true} {
		r := newRig(t)
		a, b := r.pair()
		thief, copied := r.raw(9), 0
		r.drop = func(p simnet.Packet) bool {
			if p.From == a.addr { // the copy leaves first
				sendRaw(thief, b.addr, p.Data)
				copied += len(p.Data)
			}
			return false
		}
		r.during(5*time.Second, func() {
			a.send(b.addr, "x")
			b.send(a.addr, strings.Repeat("y", 1000))
			if forwards { // so that the challenge to the thief's address is answered
				for _, d := range thief.Receive(nil) {
					sendRaw(thief, a.addr, d.Data)
				}
			}
		})
		expect(t, "datagrams received", len(a.got), 100)
		for _, d := range b.got {
			expect(t, "source", d.From, a.addr)
		}
		if sent := r.bytesTo(hostAddr(9)); sent == 0 || sent > copied {
			t.Errorf("the thief sent %d bytes and got %d", copied, sent)
		}
	}
}

func TestAnUnprovenAddressGetsNoMoreThanItSent(t *testing.T) {
	r := newRig(t)
	a, b := r.node(1), r.node(2)
	a.send(b.addr, "hello")
	r.run(20 * time.Millisecond)
	a.close()
	r.run(time.Second)
	// A whole handshake comes again from another address, and so does each kind of datagram.
	victim, recorded := r.raw(9), r.capture
	for kind := wire.KindSealed; kind <= wire.KindIsSecure; kind++ {
		recorded = append(recorded, simnet.Packet{Data: wire.Envelope{Kind: kind, ID: 1}.Append(nil)})
	}
	for _, p := range append(recorded, simnet.Packet{Data: wire.Setup{}.Append(nil)}) {
		r.capture = nil
		sendRaw(victim, b.addr, p.Data)
		r.run(time.Second)
		if got := r.bytesTo(hostAddr(9)); got > len(p.Data) {
			t.Errorf("%d bytes of kind %x brought %d", len(p.Data), p.Data[4], got)
		}
		expect(t, "handshakes held", len(b.socket.handshakes.all), 0)
	}
}

func TestAFloodOfHandshakesIsBoundedAndStarvesNobody(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	var flooders []udp.Socket
	for i := range 12 {
		flooders = append(flooders, r.raw(100+i))
	}
	id, most := uint64(0), 0
	flood := func(flooders []udp.Socket) {
		for _, f := range flooders {
			for _, d := range f.Receive(nil) {
				if e, _ := wire.ParseEnvelope(d.Data); e.Kind == wire.KindCookie {
					// The start of a ClientHello that never ends.
					hello := append(wire.Envelope{Kind: wire.KindHello, ID: e.ID ^ 1}.Append(nil), d.Data[knockLength-cookieLength:]...)
					sendRaw(f, b.addr, append(hello, 1, 0, 8, 0))
				}
			}
			for range 10 {
				id += 2
				sendRaw(f, b.addr, knock{}.append(nil, wire.KindKnock, id|1))
			}
		}
		most, r.capture = max(most, len(b.socket.handshakes.all)), nil
	}

	r.during(time.Second, func() { flood(flooders[:1]) })
	expect(t, "handshakes of one source", most, maxPerSource)
	newcomer := r.node(3)
	newcomer.send(b.addr, "new")
	r.run(20 * time.Millisecond)
	expect(t, "from a newcomer during the flood", b.take(), "new")

	r.during(2*time.Second, func() { flood(flooders); a.send(b.addr, "x") })
	expect(t, "handshakes of all sources", most, maxPerSocket)
	expect(t, "datagrams of the live session", len(b.got), 40)
	expect(t, "some were shed", b.count(counters.HandshakesShed) > 0, true)
	expect(t, "errors logged", len(b.reports), 0)
	r.run(handshakeTimeout + time.Second)
	expect(t, "handshakes left", len(b.socket.handshakes.all), 0)
}

func TestAFloodOfKnocksIsAnsweredAtABoundedRate(t *testing.T) {
	r := newRig(t)
	b, flooder := r.node(2), r.raw(9)
	for id := range uint64(5 * maxReplies) {
		sendRaw(flooder, b.addr, knock{}.append(nil, wire.KindKnock, 2*id+1))
	}
	r.run(replyPeriod / 2)
	expect(t, "cookies", len(r.captured(wire.KindCookie)), maxReplies)
	expect(t, "handshakes held", len(b.socket.handshakes.all), 0)
}

// loop is a socket that receives what was last sent on another.
type loop struct {
	udp.Socket
	to    *loop
	inbox []udp.Datagram
}

func (l *loop) Send(_ netip.AddrPort, datagrams [][]byte) (int, error) {
	l.to.inbox = l.to.inbox[:0]
	for _, d := range datagrams {
		l.to.inbox = append(l.to.inbox, udp.Datagram{Data: d, From: hostAddr(1)})
	}
	return len(datagrams), nil
}

func (l *loop) Receive(*udp.Batch) []udp.Datagram { return l.inbox }

// looped returns a function that sends a batch of full datagrams and receives it.
func looped(tb testing.TB, count int, fanout bool) func() {
	r := newRig(tb)
	a, b := r.pair()
	a.fanout("x", b)
	r.run(10 * time.Millisecond)
	in := &loop{Socket: b.socket.inner, to: &loop{}}
	a.socket.inner, b.socket.inner = &loop{Socket: a.socket.inner, to: in}, in
	batch := make([][]byte, count)
	for i := range batch {
		batch[i] = make([]byte, 1408)
	}
	return func() {
		if fanout {
			a.socket.Fanout(batch)
		}
		must(a.socket.Send(b.addr, batch))
		for i, d := range in.inbox {
			// Equal datagrams that lie end to end are one buffer to the kernel.
			if len(d.Data) != 1440 || i > 0 && &in.inbox[i-1].Data[:1441][1440] != &d.Data[0] {
				tb.Fatal("sealed datagrams are unequal or apart")
			}
		}
		if len(b.socket.Receive(nil)) != count {
			tb.Fatal("datagrams were lost")
		}
	}
}

func TestDatagramsAllocateNothing(t *testing.T) {
	for _, fanout := range []bool{false, true} {
		expect(t, "allocations", testing.AllocsPerRun(50, looped(t, 8, fanout)), 0)
	}
}

func BenchmarkSealAndOpen(b *testing.B) {
	const count = 45
	exchange := looped(b, count, false)
	b.SetBytes(count * 1408)
	for b.Loop() {
		exchange()
	}
}

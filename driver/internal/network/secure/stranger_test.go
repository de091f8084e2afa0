package secure

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// relay has a host without credentials pass on what it hears in one group to another, after edit.
func (r *rig) relay(from, to netip.AddrPort, edit func([]byte)) (step func()) {
	s := must(r.network.Host(hostAddr(9).Addr()).Open(udp.Options{Bind: from}))
	return func() {
		for _, d := range s.Receive(nil) {
			if d.From.Addr() != hostAddr(9).Addr() {
				data := bytes.Clone(d.Data)
				edit(data)
				sendRaw(s, to, data)
			}
		}
	}
}

func TestARelayCannotJoinOneGroupToAnother(t *testing.T) {
	r := newRig(t)
	otherData := netip.MustParseAddrPort("239.1.1.3:4000")
	sender, outsider := r.node(1, controlGroup), r.node(2, otherData)
	there, back := r.relay(dataGroup, otherData, func([]byte) {}), r.relay(udp.ControlGroup(otherData), controlGroup, func([]byte) {})
	r.during(time.Second, func() { sender.send(dataGroup, "x"); there(); back() })
	expect(t, "a handshake was relayed", len(r.captured(wire.KindHello)) > 0, true)
	expect(t, "received in the other group", outsider.take(), "")
	expect(t, "sessions", sender.count(counters.Handshakes), 0)
}

func TestAGroupsHandshakeIsOnlyWithTheSenderThatWasAsked(t *testing.T) {
	r := newRig(t)
	sender, receiver := r.node(1, controlGroup), r.node(2, dataGroup)
	const invented = 1 << 62
	rename := func(owner uint64) func([]byte) {
		return func(d []byte) {
			if _, ok := parseKnock(d); ok {
				le.PutUint64(d[wire.EnvelopeLength:], owner)
			}
		}
	}
	knocks, cookies := r.relay(controlGroup, controlGroup, rename(sender.socket.owner)), r.relay(dataGroup, dataGroup, rename(invented))
	hellos := r.relay(controlGroup, controlGroup, func([]byte) {})
	sendRaw(r.raw(8), dataGroup, wire.Envelope{Kind: wire.KindGroup, ID: invented}.Append(nil))
	r.during(time.Second, func() { knocks(); cookies(); hellos() })
	expect(t, "the sender answered", len(r.captured(wire.KindHandshake)) > 0, true)
	expect(t, "sessions", sender.count(counters.Handshakes)+receiver.count(counters.Handshakes), 0)
}

// Anyone can get a driver's certificate by starting a handshake with it.
func TestACopiedCertificateCannotFillTheErrorLog(t *testing.T) {
	for _, c := range []struct {
		allowed string
		entries int
	}{{"copied", 0}, {"other", 1}} {
		r := newRig(t)
		b := r.node(2)
		b.restrict(c.allowed)
		for i := range 5 {
			copied := r.credentialsFor(r.ca, "copied", time.Hour)
			copied.Certificate.PrivateKey = must(r.ca.Issue("stranger", r.now(), time.Hour)).PrivateKey
			r.nodeWith(10+i, copied).send(b.addr, "x")
		}
		r.run(50 * time.Millisecond)
		distinct := map[string]bool{}
		for _, report := range b.reports {
			distinct[report] = true
		}
		expect(t, "refusals", b.count(counters.HandshakeFailures)+b.count(counters.PeerNotAllowed), 5)
		expect(t, fmt.Sprint("distinct entries of ", b.reports), len(distinct), c.entries)
	}
}

func TestAPeerIsCutOffAheadOfABacklogOfHandshakes(t *testing.T) {
	r := newRig(t)
	a, b := r.pair()
	network := b.socket.network
	network.config.Inline = false
	// wait blocks the worker in a job, as a slow handshake would.
	entered, leave := make(chan bool, 3), make(chan bool)
	wait := func() { entered <- true; <-leave }
	defer network.worker.Wait()
	defer close(leave)
	for range 3 {
		network.submit(wait)
	}
	<-entered
	b.restrict()
	for range 2 { // the first turn reads the credentials, and the second judges the peer
		r.run(2 * refreshInterval)
		leave <- true
		<-entered
	}
	a.send(b.addr, "x")
	r.run(5 * time.Millisecond)
	expect(t, "received", b.take(), "")
	expect(t, "refusals", b.count(counters.PeerNotAllowed), 1)
}

func TestAHandshakeThatIsHeldOpenDoesNotOutlastACutOff(t *testing.T) {
	for role, withheld := range map[string]wire.Kind{"client": wire.KindHandshake, "server": wire.KindMessage} {
		t.Run(role, func(t *testing.T) {
			r := newRig(t)
			refuser, outcast := r.node(1), r.node(2)
			r.drop = func(p simnet.Packet) bool {
				e, _ := wire.ParseEnvelope(p.Data)
				return p.From == outcast.addr && e.Kind == withheld
			}
			if role == "client" {
				outcast.send(refuser.addr, "x")
			} else {
				refuser.send(outcast.addr, "x")
			}
			r.run(100 * time.Millisecond)
			refuser.restrict()
			r.run(2 * time.Second)
			r.drop = nil
			r.during(time.Second, func() { refuser.send(outcast.addr, "secret") })
			expect(t, "received", outcast.take(), "")
			expect(t, "sessions", refuser.count(counters.Handshakes), 0)
		})
	}
}

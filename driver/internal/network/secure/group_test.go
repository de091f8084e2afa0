package secure

import (
	"bytes"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/internal/certs"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// group is a sender and its members, by multicast or by a fanout.
type group struct {
	*rig
	sender    *node
	members   []*node
	multicast bool
}

func eachKindOfGroup(t *testing.T, generationBits uint, test func(*testing.T, *group)) {
	for name, multicast := range map[string]bool{"multicast": true, "fanout": false} {
		t.Run(name, func(t *testing.T) {
			g := &group{rig: newRig(t), multicast: multicast}
			g.generationBits = generationBits
			if multicast {
				g.sender = g.node(1, controlGroup)
			} else {
				g.sender = g.node(1)
			}
			g.members = []*node{g.join(2), g.join(3), g.join(4)}
			g.chat(200 * time.Millisecond)
			test(t, g)
		})
	}
}

func (g *group) join(i int) *node {
	if g.multicast {
		return g.node(i, dataGroup)
	}
	return g.node(i)
}

func (g *group) cast(text string) {
	if g.multicast {
		g.sender.send(dataGroup, text)
	} else {
		g.sender.fanout(text, g.members...)
	}
}

// chat keeps the group busy for a while, and then forgets what was sent.
func (g *group) chat(d time.Duration) {
	g.during(d, func() { g.cast("x") })
	for _, n := range g.nodes {
		n.got = nil
	}
	g.capture = nil
}

func (g *group) expectDelivery(to ...*node) {
	g.Helper()
	g.cast("news")
	g.run(5 * time.Millisecond)
	for _, m := range to {
		expect(g, "received", m.take(), "news")
	}
}

func TestAGroupsDataIsEncryptedOnce(t *testing.T) {
	eachKindOfGroup(t, 0, func(t *testing.T, g *group) {
		g.expectDelivery(g.members...)
		copies := g.captured(wire.KindGroup)
		expect(t, "copies", len(copies), 3)
		expect(t, "all alike", bytes.Equal(copies[0], copies[1]) && bytes.Equal(copies[1], copies[2]), true)

		to := g.sender.addr
		if g.multicast {
			to = controlGroup
		}
		g.members[1].send(to, "status")
		g.run(5 * time.Millisecond)
		expect(t, "peer", g.sender.got[0].Peer.Name, "host3")
		expect(t, "control", g.sender.take(), "status")

		g.chat(3 * idleTimeout)
		expect(t, "key changes in a stable group", g.sender.count(counters.KeyChanges), 0)
		expect(t, "handshakes", g.sender.count(counters.Handshakes), 3)
	})
}

func TestAGroupsKeyChangesWhenAMemberIsCutOff(t *testing.T) {
	eachKindOfGroup(t, 0, func(t *testing.T, g *group) {
		outcast, own := g.members[2], &g.sender.socket.own
		stolen := own.sealer // all that the member could know
		g.sender.restrict("host2", "host3")
		g.during(2*time.Second, func() { g.cast("x") })
		expect(t, "datagrams that a member received meanwhile", len(g.members[0].got), 40)
		g.chat(time.Second)
		g.expectDelivery(g.members[:2]...)
		expect(t, "the outcast received", outcast.take(), "")
		expect(t, "key changes", g.sender.count(counters.KeyChanges), 1)

		news := bytes.Clone(g.captured(wire.KindGroup)[0])
		e, _ := wire.ParseEnvelope(news)
		_, opened := stolen.key.open(e, news)
		expect(t, "the old key opens new data", opened, false)

		stolen.number += 1000
		to := g.members[0].addr
		if g.multicast {
			to = dataGroup
		}
		sendRaw(g.raw(9), to, stolen.seal(nil, wire.KindGroup, []byte("forged")))
		g.run(5 * time.Millisecond)
		expect(t, "received under the old key", g.members[0].take(), "")
	})
}

func TestAStrangerCannotJoinAGroup(t *testing.T) {
	eachKindOfGroup(t, 0, func(t *testing.T, g *group) {
		stranger := g.join(9)
		stranger.credentials = g.credentialsFor(must(certs.NewCA("ca", g.now(), time.Hour)), "host2", time.Hour)
		g.members = append(g.members, stranger)
		g.chat(3 * time.Second)
		g.expectDelivery(g.members[:3]...)
		expect(t, "the stranger received", stranger.take(), "")
		if n := g.sender.count(counters.PeerUnknownCA); n == 0 || n > 4 {
			t.Errorf("%d refusals in 3 s", n)
		}
	})
}

func TestALateMemberRefusesEarlierData(t *testing.T) {
	eachKindOfGroup(t, 0, func(t *testing.T, g *group) {
		g.expectDelivery(g.members...)
		earlier, late := g.captured(wire.KindGroup)[0], g.join(5)
		g.members = append(g.members, late)
		g.chat(200 * time.Millisecond)
		to := late.addr
		if g.multicast {
			to = dataGroup
		}
		sendRaw(g.raw(9), to, earlier)
		g.expectDelivery(late)
		expect(t, "replays", late.count(counters.DroppedReplayed), 1)
	})
}

func TestMembersRecover(t *testing.T) {
	for name, mishap := range map[string]func(*group){
		"from a restart": func(g *group) {
			g.members[0].crash()
			g.members[0] = g.join(2)
		},
		"from missing many generations": func(g *group) {
			g.drop = func(p simnet.Packet) bool { return p.To == g.members[0].addr }
			for range 500 {
				g.cast("x")
			}
			g.drop = nil
		},
		"from being forgotten": func(g *group) {
			g.drop = func(p simnet.Packet) bool { return p.From == g.members[0].addr }
			g.chat(idleTimeout + time.Second)
			g.drop = nil
		},
		"from new certificates": func(g *group) {
			g.sender.credentials = g.credentialsFor(g.ca, "host1", 3*time.Hour)
			for _, m := range g.members {
				m.credentials = g.credentialsFor(g.ca, "member", 3*time.Hour)
			}
			g.chat(3 * time.Second)
			g.clock.StepWall(2 * time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachKindOfGroup(t, 5, func(t *testing.T, g *group) {
				mishap(g)
				g.chat(2 * time.Second)
				g.expectDelivery(g.members...)
				g.chat(2 * idleTimeout)
				g.expectDelivery(g.members...)
				expect(t, "copies under the group key", len(g.captured(wire.KindGroup)), 3)
				expect(t, "sessions", g.sender.count(counters.SecureSessions), 3)
			})
		})
	}
}

func TestSendersAndReceiversShareAHostAndAGroup(t *testing.T) {
	r := newRig(t)
	senders := []*node{r.node(1, controlGroup), r.node(1, controlGroup)}
	receivers := []*node{r.node(1, dataGroup), r.node(1, dataGroup)}
	talk := func() {
		for i := range 2 {
			senders[i].send(dataGroup, "data")
			receivers[i].send(controlGroup, "status")
		}
	}
	r.during(200*time.Millisecond, talk)
	for _, n := range r.nodes {
		n.got = nil
	}
	r.during(50*time.Millisecond, talk)
	for i := range 2 {
		expect(t, "received", senders[i].take()+" "+receivers[i].take(), "status status data data")
	}
}

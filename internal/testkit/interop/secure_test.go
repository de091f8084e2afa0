//go:build interop

package interop

import (
	"bytes"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
)

func secureDriver(t *testing.T, program peer.Program, ns *netns.Namespace, name string) *peer.Driver {
	return testenv.Driver(t, program, ns, append(must(peer.Credentials(t.TempDir(), name))(t), "aeron.term.buffer.length=256k")...)
}

func TestUpstreamsClientsAcrossSecureDrivers(t *testing.T) {
	eachUpstream(t, []string{peer.JarVar}, func(t *testing.T, theirs peer.Implementation) {
		a, b := testenv.Hosts(t)
		check(t, a.Lose(0.02))
		check(t, b.Lose(0.02))
		london, paris := secureDriver(t, ours.Driver, a, "london"), secureDriver(t, aeronmd, b, "paris")
		sendEveryWay(t, machine{london, startWorker(t, theirs, london), netns.AddrA, netns.AddrA6},
			machine{paris, startWorker(t, theirs, paris), netns.AddrB, netns.AddrB6}, 20000, true)
		checkNoErrors(t, london)
		checkNoErrors(t, paris)
	})
}

// The Archive runs on one driver. Its control client, the publisher and the subscriber use another.
func TestArchiveAcrossSecureDrivers(t *testing.T) {
	const live, replay, count = "aeron:udp?endpoint=127.0.0.1:20001", "aeron:udp?endpoint=127.0.0.1:20002", 1500
	java, ns, ctx := testenv.Java(t, peer.JarVar, "testdata/Recorder.java"), testenv.Namespace(t), patiently(t)
	vault, office := secureDriver(t, aeronmd, ns, "vault"), secureDriver(t, ours.Driver, ns, "office")
	archive := workload.Worker{Process: start(t, java.Program("Recorder", t.TempDir(), office.Dir), ns, vault)}
	client := connect(t, office, aeron.Config{})

	must(archive.Call(ctx, "record %s 1 REMOTE", live))(t)
	pub := must(client.AddExclusivePublication(ctx, live, 1))(t)
	var end int64
	for n := range count {
		end = must(pub.Send(ctx, numbered(n)))(t)
	}
	recording := must(archive.Call(ctx, "await %d %d", pub.SessionID(), end))(t)[0]

	sub := must(client.AddSubscription(ctx, replay, 2))(t)
	must(archive.Call(ctx, "replay %s 2 %d 0 %d", replay, recording, end))(t)
	var m aeron.Message
	for n := range count {
		if check(t, sub.Receive(ctx, &m)); !bytes.Equal(m.Data, numbered(n)) {
			t.Fatalf("message %d has %d bytes, want %d", n, len(m.Data), len(numbered(n)))
		}
		if n == 0 && sub.ImageBySessionID(m.SessionID).PeerName() != "vault" {
			t.Error("the replay does not come from the Archive's driver over a secure channel")
		}
	}
	checkNoErrors(t, vault)
	checkNoErrors(t, office)
}

//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
)

// numbered returns a message whose length and bytes depend on its index.
func numbered(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d,", i), i%1000) }

func TestArchiveRecordsAndReplays(t *testing.T) {
	java := testenv.Java(t, peer.JarVar, "testdata/Recorder.java")
	ns := testenv.Namespace(t)
	d := testenv.Driver(t, aeronmd, ns)
	archive := workload.Worker{Process: start(t, java.Program("Recorder", t.TempDir()), ns, d)}
	client := connect(t, d, aeron.Config{})

	for i, c := range []struct{ name, source, live, replay string }{
		{"ipc", "LOCAL", "aeron:ipc", "aeron:ipc"},
		{"spy", "LOCAL", "aeron:udp?endpoint=127.0.0.1:20001|ssc=true", "aeron:udp?endpoint=127.0.0.1:20002"},
		{"udp", "REMOTE", "aeron:udp?endpoint=127.0.0.1:20003", "aeron:udp?endpoint=127.0.0.1:20004"},
	} {
		t.Run(c.name, func(t *testing.T) {
			const count = 3000 // some 7 MB, across terms and segment files
			ctx, stream := patiently(t), int32(1000+2*i)
			must(archive.Call(ctx, "record %s %d %s", c.live, stream, c.source))(t)
			pub := must(client.AddExclusivePublication(ctx, c.live, stream))(t)
			positions := []int64{0}
			for n := range count {
				positions = append(positions, must(pub.Send(ctx, numbered(n)))(t))
			}
			recording := must(archive.Call(ctx, "await %d %d", pub.SessionID(), positions[count]))(t)[0]
			check(t, pub.Close())

			sub := must(client.AddSubscription(ctx, c.replay, stream+1))(t)
			for _, first := range []int{0, count / 2} {
				must(archive.Call(ctx, "replay %s %d %d %d %d", c.replay, stream+1, recording, positions[first], positions[count]-positions[first]))(t)
				var m aeron.Message
				for n := first; n < count; n++ {
					if check(t, sub.Receive(ctx, &m)); !bytes.Equal(m.Data, numbered(n)) || m.Position != positions[n+1] {
						t.Fatalf("replay from %d: message %d has %d bytes and ends at %d, want %d and %d",
							first, n, len(m.Data), m.Position, len(numbered(n)), positions[n+1])
					}
				}
			}
		})
	}
	checkNoErrors(t, d)
}

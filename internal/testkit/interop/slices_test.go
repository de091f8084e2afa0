//go:build interop

package interop

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/monitor"
)

// follow reads count messages, or with a count of 0 until ctx ends, and checks that none is missing between them.
func follow(ctx context.Context, sub *aeron.Subscription, count int) error {
	var m aeron.Message
	var next uint64
	for i := 0; count == 0 || i < count; i++ {
		if err := sub.Receive(ctx, &m); err != nil {
			return err
		}
		n := binary.LittleEndian.Uint64(m.Data)
		if i > 0 && n != next || len(m.Data) != mixedLength(n) {
			return fmt.Errorf("expected message %d, and got %d with %d bytes", next, n, len(m.Data))
		}
		next = n + 1
	}
	return nil
}

func mixedLength(n uint64) int { return int(8 + n*7919%1300) }

func TestUpstreamJoinsAGroupThatGetsSlices(t *testing.T) {
	t.Parallel()
	eachUpstream(t, []string{peer.JarVar, peer.OldJarVar}, func(t *testing.T, theirs peer.Implementation) {
		const group = "aeron:udp?endpoint=239.1.1.1:20000|term-length=1m|interface="
		a, b := testenv.Hosts(t)
		us, them := testenv.Driver(t, ours.Driver, a), testenv.Driver(t, theirs.Driver, b)
		ctx, stop := context.WithCancel(patiently(t))
		client, theirClient := connect(t, us, aeron.Config{}), connect(t, them, aeron.Config{})
		count := func(d *peer.Driver, id counters.SystemID) int64 {
			return must(monitor.New(d.Dir).Counters())(t)[id].Value
		}

		// Another stream of the group makes upstream's driver read the slices long before it joins.
		must(theirClient.AddSubscription(ctx, group+netns.AddrB, 2))(t)
		sub := must(client.AddSubscription(ctx, group+netns.AddrA, 1))(t)
		pub := must(client.AddExclusivePublication(ctx, group+netns.AddrA, 1))(t)
		results := make(chan error, 2)
		defer func() {
			stop()
			for range 2 {
				if err := <-results; !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}
		}()
		go func() { results <- follow(ctx, sub, 0) }()
		go func() {
			var err error
			message := make([]byte, 1400)
			for n := uint64(0); err == nil; n++ {
				binary.LittleEndian.PutUint64(message, n)
				if _, err = pub.Send(ctx, message[:mixedLength(n)]); n%50 == 0 {
					time.Sleep(500 * time.Microsecond)
					err = errors.Join(err, ctx.Err())
				}
			}
			results <- err
		}()
		// Only the headers of slices make the bytes sent exceed the stream by so much.
		eventually(t, "slices", func() bool {
			time.Sleep(50 * time.Millisecond)
			sent := count(us, counters.BytesSent) - count(us, counters.RetransmittedBytes)
			return sent > pub.Position()*101/100+64<<10
		})

		check(t, follow(ctx, must(theirClient.AddSubscription(ctx, group+netns.AddrB, 1))(t), 10_000))
		checkNoErrors(t, us)
		checkNoErrors(t, them)
		if n := count(them, counters.InvalidPackets); n > 0 {
			t.Errorf("upstream counted %d invalid packets", n)
		}
	})
}

//go:build interop

package interop

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/monitor"
)

func TestFlushToUpstreamNeedsAnOpenPath(t *testing.T) {
	t.Parallel()
	eachUpstream(t, []string{peer.JarVar, peer.OldJarVar}, func(t *testing.T, theirs peer.Implementation) {
		t.Parallel()
		const channel = "aeron:udp?endpoint=127.0.0.1:20000"
		ns, ctx := testenv.Namespace(t), patiently(t)
		sending := testenv.Driver(t, ours.Driver, ns, "aeron.publication.connection.timeout=3s")
		receiving := testenv.Driver(t, theirs.Driver, ns)
		must(connect(t, receiving, aeron.Config{}).AddSubscription(ctx, channel, 1))(t)
		client := connect(t, sending, aeron.Config{})

		pub := must(client.AddExclusivePublication(ctx, channel, 1))(t)
		must(pub.Send(ctx, []byte("arrives")))(t)
		check(t, pub.Flush(ctx))
		checkNoErrors(t, sending)

		check(t, ns.Filter("udp dport 20000 drop"))
		for i := range 500 {
			must(pub.Send(ctx, fmt.Append(nil, i)))(t)
		}
		if err := pub.Flush(ctx); !errors.Is(err, aeron.ErrNotConnected) {
			t.Errorf("with the forward direction dropped, Flush returned %v", err)
		}
		checkNoErrors(t, receiving)
	})
}

func TestUpstreamConfirmsACloseWithoutFlush(t *testing.T) {
	t.Parallel()
	eachUpstream(t, []string{peer.JarVar}, func(t *testing.T, theirs peer.Implementation) {
		ctx, channel, sending := patiently(t), aerontest.UDPChannel(t), aerontest.StartWith(t, driver.Config{PublicationLinger: time.Minute})
		sub := must(connect(t, testenv.Driver(t, theirs.Driver, nil), aeron.Config{}).AddSubscription(ctx, channel, 1))(t)
		must(must(sending.Client().AddExclusivePublication(ctx, channel, 1))(t).Send(ctx, []byte("last")))(t)
		sending.Stop() // fails the test if the message counts as undelivered
		check(t, sub.Receive(ctx, new(aeron.Message)))
	})
}

func TestUpstreamReceiverJoinsAGroupAfterOurs(t *testing.T) {
	t.Parallel()
	eachUpstream(t, []string{peer.JarVar}, func(t *testing.T, theirs peer.Implementation) {
		t.Parallel()
		const control, messages = "|control=127.0.0.1:20000", 5000
		ns, ctx := testenv.Namespace(t), patiently(t)
		upstream, us := testenv.Driver(t, theirs.Driver, ns), testenv.Driver(t, ours.Driver, ns)
		theirClient := connect(t, upstream, aeron.Config{})
		// The timeout also ends the wait for a newcomer, which would hide the fault.
		pub := must(theirClient.AddExclusivePublication(ctx, "aeron:udp?control-mode=dynamic|fc=min,t:2s|term-length=4m"+control, 1))(t)
		var subs []*aeron.Subscription
		for _, client := range []*aeron.Client{connect(t, us, aeron.Config{}), theirClient} {
			sub := must(client.AddSubscription(ctx, "aeron:udp?endpoint=127.0.0.1:0"+control, 1))(t)
			eventually(t, "an image", sub.IsConnected)
			subs = append(subs, sub)
			check(t, pub.WaitConnected(ctx))
		}
		time.Sleep(2500 * time.Millisecond)
		for _, c := range must(monitor.New(upstream.Dir).Counters())(t) {
			if c.TypeID == counters.TypeFlowReceivers && c.Value != 2 {
				t.Errorf("the sender waits for %d of its 2 receivers", c.Value)
			}
		}

		results := make(chan error, 3)
		go func() {
			var err error
			for i := 0; i < messages && err == nil; i++ {
				_, err = pub.Send(ctx, fmt.Appendf(nil, "%1000d", i))
			}
			results <- err
		}()
		for i, sub := range subs {
			go func() {
				time.Sleep(time.Duration(i) * time.Second)
				var m aeron.Message
				for n := range messages {
					if err := sub.Receive(ctx, &m); err != nil || strings.TrimSpace(string(m.Data)) != fmt.Sprint(n) {
						results <- errors.Join(fmt.Errorf("subscriber %d lacks message %d", i, n), err)
						return
					}
				}
				results <- nil
			}()
		}
		check(t, errors.Join(<-results, <-results, <-results))
	})
}

//go:build interop

package interop

import (
	"log/slog"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/internal/testkit/workload"
)

func (a *archives) driverConfig() aeron.Config {
	return aeron.Config{Dir: a.driver.Dir, DriverTimeout: time.Minute}
}

func (a *archives) publish(t *testing.T, cfg archive.PublicationConfig) *archive.Publication {
	t.Helper()
	cfg.Driver, cfg.Archive.Logger = a.driverConfig(), slog.New(slog.NewTextHandler(t.Output(), nil))
	cfg.Archive.OnError = func(*archive.Error) {} // these may come after the test has ended
	pub := must(archive.OpenPublication(patiently(t), cfg))(t)
	t.Cleanup(func() { pub.Close() })
	return pub
}

func (a *archives) subscribe(t *testing.T, cfg archive.SubscriptionConfig) *archive.Subscription {
	t.Helper()
	cfg.Driver, cfg.Archive.Logger = a.driverConfig(), slog.New(slog.NewTextHandler(t.Output(), nil))
	cfg.Archive.OnError = func(*archive.Error) {}
	sub := must(archive.OpenSubscription(patiently(t), cfg))(t)
	t.Cleanup(func() { sub.Close() })
	return sub
}

// sendNumbered sends the messages from first up to end in the background, and returns a function that waits for that.
func sendNumbered(t *testing.T, pub *archive.Publication, first, end int) (wait func()) {
	ctx, result := patiently(t), make(chan error, 1)
	go func() {
		var err error
		for n := first; n < end && err == nil; n++ {
			_, err = pub.Send(ctx, numbered(n))
		}
		result <- err
	}()
	return func() {
		t.Helper()
		check(t, <-result)
	}
}

// pass sends messages while it checks that they arrive.
func pass(t *testing.T, pub *archive.Publication, sub *archive.Subscription, first, end int) {
	t.Helper()
	defer sendNumbered(t, pub, first, end)()
	expectNumbered(t, sub, first, end)
}

func (a *archives) testDurable(t *testing.T) {
	const spied, remote = "aeron:udp?endpoint=127.0.0.1:8030", "aeron:udp?endpoint=127.0.0.1:8031"
	for i, c := range []struct {
		name string
		pub  archive.PublicationConfig
		sub  archive.SubscriptionConfig
	}{
		{"ipc", archive.PublicationConfig{Archive: overIPC, Channel: smallTerms}, archive.SubscriptionConfig{Archive: overIPC, LiveChannel: "aeron:ipc"}},
		{"spy", archive.PublicationConfig{Archive: overIPC, Channel: spied + "|term-length=64k"},
			archive.SubscriptionConfig{Archive: overUDP, LiveChannel: spied, ReplayChannel: "aeron:udp?endpoint=127.0.0.1:0"}},
		{"remote", archive.PublicationConfig{Archive: overUDP, Channel: remote + "|term-length=64k", RemoteChannel: remote},
			archive.SubscriptionConfig{Archive: overUDP, LiveChannel: remote, ReplayChannel: "aeron:udp?endpoint=127.0.0.1:8032"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.pub.Name, c.pub.StreamID = c.name, int32(500+i)
			c.sub.Name, c.sub.StreamID = c.pub.Name, c.pub.StreamID
			pub := a.publish(t, c.pub)
			sendNumbered(t, pub, 0, 500)()

			// A late subscriber catches up with a publisher that keeps sending.
			sent := sendNumbered(t, pub, 500, 1000)
			sub := a.subscribe(t, c.sub)
			expectNumbered(t, sub, 0, 1000)
			sent()
			next := 1000
			goLive := func() {
				eventually(t, "the live stream", func() bool {
					pass(t, pub, sub, next, next+1)
					next++
					return sub.IsLive()
				})
			}
			goLive()

			// The archive restarts in the middle of a burst.
			sent = sendNumbered(t, pub, next, next+600)
			expectNumbered(t, sub, next, next+300)
			a.stop(t, 0)
			a.start(t, 0)
			expectNumbered(t, sub, next+300, next+600)
			sent()
			next += 600
			goLive()

			// The publisher restarts, and then the subscriber.
			id := pub.RecordingID()
			check(t, pub.Close())
			pub = a.publish(t, c.pub)
			equal(t, "recording", pub.RecordingID(), id)
			pass(t, pub, sub, next, next+100)
			check(t, sub.Close())
			c.sub.RecordingID, c.sub.Position = sub.RecordingID(), sub.Position()
			pass(t, pub, a.subscribe(t, c.sub), next+100, next+200)
			check(t, pub.Close())
		})
	}
}

func (a *archives) testCrash(t *testing.T) {
	ctx, c := patiently(t), a.connect(t, overIPC)
	pub := a.publish(t, archive.PublicationConfig{Archive: overIPC, Name: "crash", Channel: "aeron:ipc?term-length=1m", StreamID: 600})
	sub := a.subscribe(t, archive.SubscriptionConfig{Archive: overIPC, RecordingID: pub.RecordingID(), LiveChannel: "aeron:ipc"})
	eventually(t, "the live stream", sub.IsLive)
	pass(t, pub, sub, 0, 100)
	check(t, pub.WaitRecorded(ctx, pub.Position()))

	// The subscriber must not get messages that the archive never saw.
	a.jvm.Kill()
	sendNumbered(t, pub, 100, 200)()
	equal(t, "an unrecorded message", must(sub.TryReceive(new(aeron.Message)))(t), false)
	a.driver.Kill()
	eventually(t, "the client to stop", func() bool { return c.Err() != nil })
	failsWith(t, c.Err(), aeron.ErrDriverLost)

	restarted := must(aeronmd.Start(a.ns, "aeron.dir="+a.driver.Dir, "aeron.threading.mode=SHARED", "aeron.client.liveness.timeout=60s",
		"aeron.publication.unblock.timeout=120s"))(t)
	t.Cleanup(restarted.Kill)
	connect(t, a.driver, aeron.Config{}) // waits for the driver
	a.jvm = workload.Worker{Process: start(t, a.program, a.ns, a.driver)}
	a.start(t, 0)
	sent := sendNumbered(t, pub, 200, 300)
	expectNumbered(t, sub, 100, 300)
	sent()
	check(t, pub.WaitRecorded(ctx, pub.Position()))

	c = a.connect(t, overIPC)
	expectNumbered(t, must(c.Replay(ctx, archive.ReplayConfig{RecordingID: pub.RecordingID()}))(t), 0, 300)
	equal(t, "was active", must(c.StopRecording(ctx, pub.RecordingID()))(t), true)
	a.stop(t, 0)
	eventually(t, "the client to stop", func() bool { return c.Err() != nil })
	failsWith(t, c.Err(), archive.ErrDisconnected)
}

// A recording ends inside a message, as when the publisher and the archive die together, and another publisher carries on.
func (a *archives) testPartialMessage(t *testing.T) {
	ctx, c := patiently(t), a.connect(t, overIPC)
	r, positions := c.record(t, smallTerms, 700, 500)
	must(c.TruncateRecording(ctx, r.ID, positions[499]+int64(r.MTU)))(t)
	c.await(t, archive.SignalDelete)
	sub := a.subscribe(t, archive.SubscriptionConfig{Archive: overIPC, RecordingID: r.ID, LiveChannel: "aeron:ipc"})
	expectNumbered(t, sub, 0, 499)
	pub := a.publish(t, archive.PublicationConfig{Archive: overIPC, Name: "test", Channel: "aeron:ipc", StreamID: 700})
	pass(t, pub, sub, 499, 510)
	expectNumbered(t, a.subscribe(t, archive.SubscriptionConfig{Archive: overIPC, RecordingID: r.ID}), 0, 510)
	check(t, pub.Close())
}

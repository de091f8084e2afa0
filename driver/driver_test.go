package driver_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
)

// channels returns one channel of each medium.
func channels(t *testing.T) []string { return []string{"aeron:ipc", aerontest.UDPChannel(t)} }

func TestEveryThreadingMode(t *testing.T) {
	sleep := settings.Idle{Name: "sleep-ms"}
	for name, cfg := range map[string]driver.Config{
		"dedicated":      {ThreadingMode: driver.Dedicated},
		"shared network": {ThreadingMode: driver.SharedNetwork},
		"shared":         {ThreadingMode: driver.Shared},
		"invoker":        {ThreadingMode: driver.Invoker},
		"idle strategy":  {ThreadingMode: driver.Dedicated, ConductorIdle: sleep, SenderIdle: sleep, ReceiverIdle: sleep},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			cfg.Logger, cfg.SenderCycleThreshold, cfg.SkipStorageChecks = slog.New(slog.NewTextHandler(&log, nil)), 250*time.Millisecond, true
			d := launch(t, cfg)
			ended := make(chan error, 1)
			go func() {
				_, err := d.DoWork()
				for ; err == nil; _, err = d.DoWork() {
					time.Sleep(100 * time.Microsecond)
				}
				ended <- err
			}()
			client, ctx := connect(t, d), patient(t)
			for _, channel := range channels(t) {
				relay(t, must(client.AddPublication(ctx, channel, 1)), "hello", must(client.AddSubscription(ctx, channel, 1)))
			}
			file := must(cnc.Open(d.Dir(), false))
			defer file.Mapping.Unmap() //nolint:errcheck // It was only read.
			if label := file.Counters.Label(int32(counters.SenderCycleTimeExceeded)); !strings.HasSuffix(label, ": threshold=250ms "+string(cfg.ThreadingMode)) {
				t.Errorf("the label is %q", label)
			}
			check(t, d.Close())
			if err := <-ended; errors.Is(err, driver.ErrStopped) != (cfg.ThreadingMode == driver.Invoker) {
				t.Errorf("DoWork ended with %v", err)
			}
			if log.Len() > 0 || file.Heartbeat() != cnc.Stopped {
				t.Errorf("the driver logged %q and left the heartbeat %d", &log, file.Heartbeat())
			}
		})
	}
}

func TestShutdownWaitsForSubscribers(t *testing.T) {
	for _, channel := range channels(t) {
		ctx := patient(t)
		sending := launch(t, driver.Config{})
		receiving := sending
		if channel != "aeron:ipc" {
			receiving = launch(t, driver.Config{ReceiverWindow: 4096})
		}
		sub := must(connect(t, receiving).AddSubscription(ctx, channel, 1))
		client := connect(t, sending)
		pub := must(client.AddPublication(ctx, channel, 1))
		const messages = 20 // more than the receiver's window
		for range messages {
			must(pub.Send(ctx, make([]byte, 1000)))
		}
		go sending.Shutdown(ctx) //nolint:errcheck // Err has the result.
		eventually(t, "the publication to end", func() bool { return pub.AvailableWindow() <= 0 })
		for range messages {
			check(t, sub.Receive(ctx, new(aeron.Message)))
		}
		<-sending.Done()
		check(t, sending.Err())
	}
}

func TestCloseReportsWhatItCouldNotDeliver(t *testing.T) {
	ctx := patient(t)
	d := launch(t, driver.Config{DrainTimeout: 10 * time.Millisecond})
	client := connect(t, d)
	must(client.AddPublication(ctx, "aeron:ipc", 6))
	must(client.AddSubscription(ctx, "aeron:ipc", 7))
	must(must(client.AddPublication(ctx, "aeron:ipc", 7)).Send(ctx, make([]byte, 32)))
	err := d.Close()
	if !errors.Is(err, driver.ErrUndelivered) || !strings.Contains(err.Error(), "64 bytes of stream 7") || strings.Contains(err.Error(), "stream 6") {
		t.Fatalf("Close returned %v", err)
	}
	if again := d.Shutdown(ctx); again != err || d.Err() != err {
		t.Errorf("afterwards Shutdown returns %v, and Err %v", again, d.Err())
	}
	if logs := must(os.ReadDir(filepath.Join(d.Dir(), "publications"))); len(logs) > 0 {
		t.Errorf("%d logs are left", len(logs))
	}
}

func TestTerminateCommandNeedsTheValidator(t *testing.T) {
	d := launch(t, driver.Config{Terminate: func(token []byte) bool { return string(token) == "secret" }})
	for _, d := range []*driver.Driver{launch(t, driver.Config{}), d} {
		check(t, driver.RequestStop(d.Dir(), []byte("guess")))
		must(connect(t, d).AddCounter(patient(t), 1001, nil, "after the refusal"))
	}
	check(t, driver.RequestStop(d.Dir(), []byte("secret")))
	select {
	case <-d.Done():
		check(t, d.Err())
	case <-patient(t).Done():
		t.Fatal("the driver did not stop")
	}
}

func TestEmbeddedDriverLeavesNothing(t *testing.T) {
	aerontest.CheckLeaks(t)
	parent, ctx := scratch(t), patient(t)
	if _, err := driver.LaunchEmbedded(ctx, driver.Config{Dir: parent, MTU: 7}); err == nil {
		t.Fatal("a bad setting was accepted")
	}
	d := must(driver.LaunchEmbedded(ctx, driver.Config{Dir: parent}))
	client := connect(t, d)
	must(client.AddPublication(ctx, "aeron:ipc?term-length=64k", 1))
	check(t, errors.Join(client.Close(), d.Close()))
	if left := must(os.ReadDir(parent)); len(left) > 0 {
		t.Fatalf("%v is left", left)
	}
}

func TestDrainedStreamEndsWithoutWaitingForATick(t *testing.T) {
	d := launch(t, driver.Config{TimerInterval: 50 * time.Second, UntetheredWindowLimitTimeout: time.Hour, UntetheredRestingTimeout: time.Hour})
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	client, gone := connect(t, d), make(chan struct{})
	sub := must(client.AddSubscriptionWith(ctx, "aeron:ipc", 1, aeron.SubscriptionConfig{OnUnavailableImage: func(*aeron.Image) { close(gone) }}))
	pub := must(client.AddPublication(ctx, "aeron:ipc", 1))
	must(pub.Send(ctx, []byte("last")))
	check(t, pub.Close())
	eventually(t, "the end of the stream", func() bool {
		image := sub.ImageBySessionID(pub.SessionID())
		return image != nil && image.EndOfStreamPosition() == 64
	})
	check(t, sub.Receive(ctx, new(aeron.Message)))
	select {
	case <-gone:
	case <-ctx.Done():
		t.Fatal("the image is still available")
	}
}

func TestShutdownDoesNotWaitForPadding(t *testing.T) {
	spied := aerontest.UDPChannel(t)
	for channel, reader := range map[string]string{"aeron:ipc": "aeron:ipc", spied + "|ssc=true": "aeron-spy:" + spied} {
		d, ctx := launch(t, driver.Config{}), patient(t)
		client := connect(t, d)
		sub, pub := must(client.AddSubscription(ctx, reader, 1)), must(client.AddPublication(ctx, channel, 1))
		relay(t, pub, "last", sub)
		claim := must(pub.TryClaim(100))
		claim.Abort()
		if err := d.Close(); err != nil {
			t.Errorf("on %s Close returned %v", channel, err)
		}
	}
}

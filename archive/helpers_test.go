package archive_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

// patient is a configuration whose timeout passes only if a test is stuck.
var patient = archive.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}

func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		failsWith(t, err, nil)
		return v
	}
}

func failsWith(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for ctx := patiently(t); !holds(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// site is a driver with a real archive.
type site struct {
	*aerontest.Archive
	t testing.TB
}

func startSite(t testing.TB, cfg server.Config) site {
	return site{aerontest.Start(t).StartArchive(cfg), t}
}

// start starts a site for a parallel test.
func start(t *testing.T) site {
	t.Parallel()
	return startSite(t, server.Config{})
}

const ipc = "aeron:ipc?term-length=1m"

func (s site) publish(channel string) *archive.Publication {
	s.t.Helper()
	return s.publishWith(archive.PublicationConfig{Archive: patient, Channel: channel})
}

func (s site) publishWith(cfg archive.PublicationConfig) *archive.Publication {
	s.t.Helper()
	cfg.Driver, cfg.Name, cfg.StreamID = s.Driver().Config(), "orders", 1
	pub := must(archive.OpenPublication(patiently(s.t), cfg))(s.t)
	s.t.Cleanup(func() { pub.Close() })
	return pub
}

func (s site) subscribe(position int64, live string) *archive.Subscription {
	s.t.Helper()
	return s.subscribeWith(archive.SubscriptionConfig{Archive: patient, Position: position, LiveChannel: live})
}

func (s site) subscribeWith(cfg archive.SubscriptionConfig) *archive.Subscription {
	s.t.Helper()
	cfg.Driver, cfg.Name, cfg.StreamID = s.Driver().Config(), "orders", 1
	sub := must(archive.OpenSubscription(patiently(s.t), cfg))(s.t)
	s.t.Cleanup(func() { sub.Close() })
	return sub
}

// numbered returns a message whose length and bytes depend on its index. Some take several frames.
func numbered(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d,", i), 1+i*97%700) }

// send sends the messages from first up to end, and returns the position after them.
func send(t testing.TB, pub *archive.Publication, first, end int) int64 {
	t.Helper()
	for ctx, n := patiently(t), first; n < end; n++ {
		must(pub.Send(ctx, numbered(n)))(t)
	}
	return pub.Position()
}

// store is send that also waits for the recording.
func store(t testing.TB, pub *archive.Publication, first, end int) int64 {
	t.Helper()
	failsWith(t, pub.WaitRecorded(patiently(t), send(t, pub, first, end)), nil)
	return pub.Position()
}

// sendBehind sends in the background, and returns a function that waits for that.
func sendBehind(t testing.TB, pub *archive.Publication, first, end int) (wait func()) {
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
		failsWith(t, <-result, nil)
	}
}

// expect consumes the messages from first up to end.
func expect(t testing.TB, sub *archive.Subscription, first, end int) {
	t.Helper()
	enough := errors.New("enough")
	failsWith(t, sub.Consume(patiently(t), func(data []byte, _ *aeron.Header) error {
		if !bytes.Equal(data, numbered(first)) {
			return fmt.Errorf("message %d is %.20q", first, data)
		}
		if first++; first == end {
			return enough
		}
		return nil
	}), enough)
}

// goLive polls a subscription that has no more to deliver until it has joined the live stream.
func goLive(t testing.TB, sub *archive.Subscription) {
	t.Helper()
	eventually(t, "the live stream", func() bool {
		equal(t, "a further message", must(sub.TryReceive(new(aeron.Message)))(t), false)
		return sub.IsLive()
	})
}

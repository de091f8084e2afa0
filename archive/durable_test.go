package archive_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

// numbered returns a message whose length and bytes depend on its index. Some take several frames.
func numbered(i int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d,", i), 1+i*97%700) }

func (f *fake) publish() *archive.Publication {
	const channel = "aeron:ipc?term-length=1m|untethered-window-limit-timeout=10ms|untethered-linger-timeout=10ms"
	pub := must(archive.OpenPublication(patiently(f.t), archive.PublicationConfig{
		Driver: f.driver.Config(), Archive: patient, Name: "orders", Channel: channel, StreamID: 1}))(f.t)
	f.t.Cleanup(func() { pub.Close() })
	return pub
}

func (f *fake) subscribe(cfg archive.Config, position int64, live string) *archive.Subscription {
	sub := must(archive.OpenSubscription(patiently(f.t), archive.SubscriptionConfig{
		Driver: f.driver.Config(), Archive: cfg, Name: "orders", StreamID: 1, Position: position, LiveChannel: live}))(f.t)
	f.t.Cleanup(func() { sub.Close() })
	return sub
}

func send(t *testing.T, pub *archive.Publication, first, end int) int64 {
	t.Helper()
	for ctx, n := patiently(t), first; n < end; n++ {
		must(pub.Send(ctx, numbered(n)))(t)
	}
	return pub.Position()
}

// expect consumes the messages from first up to end.
func expect(t *testing.T, sub *archive.Subscription, first, end int) {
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

// crash restarts the fake once it has recorded all that pub has sent, with the recording cut at a position.
func (f *fake) crash(pub *archive.Publication, position int64) {
	eventually(f.t, "the recording", func() (done bool) {
		f.with(func() { done = f.end() == pub.Position() })
		return done
	})
	f.driver.Kill()
	f.stop()
	f.with(func() { f.cut(position) })
	f.driver.Restart()
	f.start()
}

func TestSubscriptionStartsWhereItIsTold(t *testing.T) {
	f := startFake(t)
	pub := f.publish()
	middle := send(t, pub, 0, 10)
	failsWith(t, pub.WaitRecorded(patiently(t), send(t, pub, 10, 20)), nil)
	subs := map[int]*archive.Subscription{
		0: f.subscribe(patient, archive.FromStart, ""), 10: f.subscribe(patient, middle, "aeron:ipc"), 20: f.subscribe(patient, archive.FromLive, "aeron:ipc"),
	}
	end := send(t, pub, 20, 30)
	for first, sub := range subs {
		if expect(t, sub, first, 30); sub.Position() != end {
			t.Errorf("from message %d, the position is %d, want %d", first, sub.Position(), end)
		}
		sub.Close()
	}
	failsWith(t, pub.Close(), nil)
	eventually(t, "the recording to stop", func() (stopped bool) {
		f.with(func() { stopped = f.recording.StopPosition == end })
		return stopped
	})
	_, err := archive.OpenSubscription(patiently(t), archive.SubscriptionConfig{Driver: f.driver.Config(), Archive: patient, Position: end + 32})
	failsWith(t, err, archive.ErrHistoryLost)
}

func TestPublicationRepairsARecordingThatEndsInsideAMessage(t *testing.T) {
	f := startFake(t)
	pub := f.publish()
	sub := f.subscribe(patient, archive.FromStart, "aeron:ipc")
	eventually(t, "the live stream", sub.IsLive)
	before := send(t, pub, 0, 14)
	send(t, pub, 14, 40)
	expect(t, sub, 0, 30)
	f.crash(pub, before+1408) // one frame of message 14
	send(t, pub, 40, 50)
	expect(t, sub, 30, 50)
	expect(t, f.subscribe(patient, archive.FromStart, ""), 0, 50)
	failsWith(t, pub.Close(), nil)
}

func TestLostHistoryIsAnError(t *testing.T) {
	f := startFake(t)
	pub := f.publish()
	sub := f.subscribe(patient, archive.FromStart, "")
	kept := send(t, pub, 0, 10)
	failsWith(t, pub.WaitRecorded(patiently(t), send(t, pub, 10, 11)), nil)
	expect(t, sub, 0, 11)
	f.crash(pub, kept)
	eventually(t, "the publication to stop", func() bool { return pub.Err() != nil })
	_, err := pub.Send(patiently(t), nil)
	failsWith(t, err, archive.ErrHistoryLost)

	// The next publisher puts another message of the same length at the same position.
	pub = f.publish()
	must(pub.Send(patiently(t), make([]byte, len(numbered(10)))))(t)
	send(t, pub, 11, 12)
	failsWith(t, sub.Receive(patiently(t), new(aeron.Message)), archive.ErrHistoryLost)
}

func TestSubscriptionRecoversFromBeingDropped(t *testing.T) {
	f := startFake(t)
	pub := f.publish()
	sub := f.subscribe(patient, archive.FromStart, "aeron:ipc?tether=false")
	eventually(t, "the live stream", sub.IsLive)
	send(t, pub, 0, 1500) // more than the window, so it ends only once the subscriber has been dropped
	expect(t, sub, 0, 1500)
	eventually(t, "the live stream", sub.IsLive)
}

func TestSubscriptionGivesUpOnALastingRefusal(t *testing.T) {
	f, cfg := startFake(t), patient
	f.publish()
	f.on(codec.Replay, func(_ codec.Request, reply replier) { reply(refusal(archive.CodeUnauthorized, "not you")) })
	cfg.Timeout = time.Second
	var err error
	eventually(t, "an archive that answers in time", func() bool {
		var sub *archive.Subscription
		if sub, err = archive.OpenSubscription(patiently(t), archive.SubscriptionConfig{Driver: f.driver.Config(), Archive: cfg}); err == nil {
			defer sub.Close()
			err = sub.Receive(patiently(t), new(aeron.Message))
		}
		return !errors.Is(err, archive.ErrNoReply)
	})
	failsWith(t, err, archive.CodeUnauthorized)
}

func TestCloseFromAHandler(t *testing.T) {
	f := startFake(t)
	send(t, f.publish(), 0, 2)
	sub := f.subscribe(patient, archive.FromStart, "aeron:ipc")
	failsWith(t, sub.Consume(patiently(t), func([]byte, *aeron.Header) error { return sub.Close() }), aeron.ErrClosed)
}

func TestBadSettingsAreRefusedBeforeConnecting(t *testing.T) {
	for want, cfg := range map[string]archive.PublicationConfig{
		"needs a Name": {Channel: "aeron:ipc"}, "alias": {Name: "a|b", Channel: "aeron:ipc"}, "session-id": {Name: "a", Channel: "aeron:ipc?session-id=1"},
	} {
		cfg.Driver.Dir = t.TempDir()
		if _, err := archive.OpenPublication(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, cfg := range map[string]archive.SubscriptionConfig{
		"not the position": {Position: 5}, "hides loss": {LiveChannel: "aeron:udp?endpoint=127.0.0.1:1|reliable=false"},
	} {
		cfg.Driver.Dir = t.TempDir()
		if _, err := archive.OpenSubscription(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func TestExampleCarriesOnWhereItStopped(t *testing.T) {
	f, file := startFake(t), filepath.Join(t.TempDir(), "position")
	pub := f.publish()
	for _, order := range []string{"tea", "milk"} {
		must(pub.Send(patiently(t), []byte(order)))(t)
		ctx, cancel := context.WithCancel(patiently(t))
		var printed string
		err := printOrders(ctx, f.driver.Config(), file, writerFunc(func(p []byte) {
			printed += string(p)
			cancel()
		}))
		cancel()
		if failsWith(t, err, context.Canceled); printed != order+"\n" {
			t.Fatalf("printed %q, want %q", printed, order)
		}
	}
}

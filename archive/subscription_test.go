package archive_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

func TestSubscriptionStartsWhereItIsTold(t *testing.T) {
	s := start(t)
	pub := s.publish(ipc)
	middle := send(t, pub, 0, 10)
	store(t, pub, 10, 20)
	subs := map[int]*archive.Subscription{0: s.subscribe(archive.FromStart, ""), 10: s.subscribe(middle, ipc), 20: s.subscribe(archive.FromLive, ipc)}
	end := send(t, pub, 20, 30)
	for first, sub := range subs {
		expect(t, sub, first, 30)
		equal(t, "position", sub.Position(), end)
	}
	_, err := archive.OpenSubscription(patiently(t), archive.SubscriptionConfig{Driver: s.Driver().Config(), Archive: patient, Position: end + 32})
	failsWith(t, err, archive.ErrHistoryLost)
	_, err = archive.OpenSubscription(patiently(t), archive.SubscriptionConfig{Driver: s.Driver().Config(), Archive: patient, Name: "order", StreamID: 1})
	failsWith(t, err, archive.CodeUnknownRecording)
}

func TestEveryWayToReadGivesTheNextMessage(t *testing.T) {
	s, ctx := start(t), patiently(t)
	pub := s.publish(ipc)
	sub, next := s.subscribe(archive.FromStart, ipc), 0
	got := func(data []byte) {
		if !bytes.Equal(data, numbered(next)) {
			t.Fatalf("message %d is %.20q", next, data)
		}
		next++
	}
	var m aeron.Message
	ways := []func(){
		func() {
			failsWith(t, sub.Receive(ctx, &m), nil)
			got(m.Data)
		},
		func() {
			for !must(sub.TryReceive(&m))(t) {
				failsWith(t, sub.WaitReadable(ctx), nil)
			}
			got(m.Data)
		},
		func() {
			for must(sub.Poll(func(data []byte, _ *aeron.Header) { got(data) }, 1))(t) == 0 {
				failsWith(t, sub.WaitReadable(ctx), nil)
			}
		},
		func() {
			for m, err := range sub.Messages(ctx) {
				failsWith(t, err, nil)
				got(m.Data)
				break
			}
		},
	}
	for range 2 { // first mostly from the replay, and then from the live stream
		send(t, pub, next, next+40)
		for n := range 40 {
			ways[n%len(ways)]()
		}
		goLive(t, sub)
	}
	store(t, pub, 80, 100)
	failsWith(t, sub.Drain(ctx, func(data []byte, _ *aeron.Header) error {
		got(data)
		_, err := pub.Send(ctx, []byte("too late"))
		return err
	}), nil)
	equal(t, "messages read", next, 100)
	failsWith(t, sub.Receive(ctx, &m), aeron.ErrClosed)
}

func TestStreamSurvivesEveryRestart(t *testing.T) {
	for _, name := range []string{"ipc", "replay only", "remote"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := startSite(t, server.Config{ControlChannel: aerontest.UDPChannel(t)})
			reader, channel, cfg := home, ipc, archive.SubscriptionConfig{Archive: patient}
			switch name {
			case "ipc":
				cfg.LiveChannel = ipc
			case "remote":
				reader, channel = startSite(t, server.Config{}), "aeron:udp?control-mode=dynamic|fc=max|term-length=256k|control="+aerontest.FreeAddress(t)
				cfg = archive.SubscriptionConfig{Archive: home.RemoteConfig(), LiveChannel: channel + "|endpoint=127.0.0.1:0"}
				cfg.Archive.Logger = patient.Logger
			}
			pub := home.publish(channel)
			send(t, pub, 0, 200)
			sub, next := reader.subscribeWith(cfg), 200
			expect(t, sub, 0, next)
			for _, restart := range []func(){
				home.Restart,
				func() {
					reader.Driver().Restart()
					reader.Restart()
				},
				func() { must(home.Client().StopRecording(patiently(t), pub.RecordingID()))(t) },
			} {
				if cfg.LiveChannel != "" {
					goLive(t, sub)
				}
				sent := sendBehind(t, pub, next, next+600)
				expect(t, sub, next, next+100)
				restart()
				expect(t, sub, next+100, next+600)
				sent()
				next += 600
			}
			failsWith(t, pub.Close(), nil)
			pub = home.publish(channel)
			send(t, pub, next, next+20)
			expect(t, sub, next, next+10)
			sub.Close()
			cfg.RecordingID, cfg.Position = sub.RecordingID(), sub.Position()
			expect(t, reader.subscribeWith(cfg), next+10, next+20)
		})
	}
}

func TestPositionDoesNotPassToANamesNextRecording(t *testing.T) {
	t.Parallel()
	s := startSite(t, server.Config{})
	pub := s.publish(ipc)
	stored := send(t, pub, 0, 5)
	failsWith(t, pub.Close(), nil)
	client := s.Client()
	eventually(t, "the recording to stop and be purged", func() bool {
		_, err := client.PurgeRecording(patiently(t), pub.RecordingID())
		return err == nil
	})
	next := s.publish(ipc)
	failsWith(t, next.WaitRecorded(patiently(t), send(t, next, 0, 10)), nil)
	_, err := archive.OpenSubscription(patiently(t), archive.SubscriptionConfig{
		Driver: s.Driver().Config(), Archive: patient, Name: "orders", StreamID: 1, RecordingID: pub.RecordingID(), Position: stored})
	failsWith(t, err, archive.ErrHistoryLost)
}

func TestLiveMessageWaitsForTheRecording(t *testing.T) {
	s, ctx := start(t), patiently(t)
	c := s.Client()
	must(c.StartRecording(ctx, archive.Source{Channel: "aeron:ipc?alias=orders", StreamID: 1}))(t)
	pub := must(s.Driver().Client().AddExclusivePublication(ctx, ipc, 1))(t)
	recorded := must(pub.Send(ctx, numbered(0)))(t)
	eventually(t, "the recording", func() bool {
		position, _ := c.RecordedPosition(ctx, 0)
		return position == recorded
	})
	sub := s.subscribe(archive.FromStart, ipc)
	expect(t, sub, 0, 1)
	goLive(t, sub)

	// The stream carries on to a subscriber that is still live, but not to the archive.
	must(s.Driver().Client().AddSubscription(ctx, ipc, 1))(t)
	s.Stop()
	must(pub.Send(ctx, []byte("never recorded")))(t)
	equal(t, "an unrecorded message", must(sub.TryReceive(new(aeron.Message)))(t), false)
	pub.Close()
	s.Restart()
	send(t, s.publish(ipc), 1, 3)
	expect(t, sub, 1, 3)
}

func TestSubscriptionJoinsASessionThatOvertakesItsReplay(t *testing.T) {
	t.Parallel()
	asked, extended := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(asked)
		select {
		case <-extended:
		case <-t.Context().Done():
		}
	})
	s := startSite(t, server.Config{Authorize: func(_ string, action server.Action) error {
		if action.Kind == server.ActionReplay {
			hold()
		}
		return nil
	}})
	s.record(5)
	sub := s.subscribe(archive.FromStart, ipc)
	<-asked
	s.publish(ipc)
	close(extended)
	expect(t, sub, 0, 5)
	goLive(t, sub)
}

func TestSubscriptionRecoversFromBeingDropped(t *testing.T) {
	s := start(t)
	pub := s.publish(ipc + "|untethered-window-limit-timeout=10ms|untethered-linger-timeout=10ms")
	sub := s.subscribe(archive.FromStart, "aeron:ipc?tether=false")
	goLive(t, sub)
	send(t, pub, 0, 1500) // more than the window, so it ends only once the subscriber has been dropped
	expect(t, sub, 0, 1500)
	goLive(t, sub)
}

func TestLostHistoryIsAnError(t *testing.T) {
	for name, replaced := range map[string]bool{"cut": false, "replaced": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := new(gate)
			s := startSite(t, server.Config{Authenticate: gate.authenticate})
			gated := gate.config()
			pub, sub := s.publishWith(archive.PublicationConfig{Archive: gated, Channel: ipc}), s.subscribeWith(archive.SubscriptionConfig{Archive: gated})
			kept := send(t, pub, 0, 10)
			store(t, pub, 10, 11)
			expect(t, sub, 0, 11)

			gate.shut()
			s.Restart()
			must(s.Client().TruncateRecording(patiently(t), pub.RecordingID(), kept))(t)
			if replaced { // another publisher puts another message of the same length at the same position
				other := s.publish(ipc)
				must(other.Send(patiently(t), make([]byte, len(numbered(10)))))(t)
				send(t, other, 11, 12)
				failsWith(t, other.Close(), nil)
			}
			gate.open()
			failsWith(t, sub.Receive(patiently(t), new(aeron.Message)), archive.ErrHistoryLost)
			eventually(t, "the publication to stop", func() bool { return pub.Err() != nil })
			_, err := pub.Send(patiently(t), nil)
			failsWith(t, err, archive.ErrHistoryLost)
		})
	}
}

// gate keeps the clients that have its configuration from connecting while it is shut.
type gate struct{ closed atomic.Bool }

func (g *gate) shut() { g.closed.Store(true) }
func (g *gate) open() { g.closed.Store(false) }

func (g *gate) config() archive.Config {
	cfg := patient
	cfg.Credentials = []byte("gated")
	return cfg
}

func (g *gate) authenticate(_ context.Context, login *server.Login) (string, error) {
	if len(login.Credentials) > 0 && g.closed.Load() {
		return "", errors.New("not now")
	}
	return "", nil
}

func TestSubscriptionGivesUpOnALastingRefusal(t *testing.T) {
	t.Parallel()
	s := startSite(t, server.Config{Authorize: func(_ string, action server.Action) error {
		if action.Kind == server.ActionReplay {
			return errors.New("not you")
		}
		return nil
	}})
	s.publish(ipc)
	cfg := patient
	cfg.Timeout = time.Second
	var err error
	eventually(t, "an archive that answers in time", func() bool {
		var sub *archive.Subscription
		if sub, err = archive.OpenSubscription(patiently(t), archive.SubscriptionConfig{Driver: s.Driver().Config(), Archive: cfg}); err == nil {
			defer sub.Close()
			err = sub.Receive(patiently(t), new(aeron.Message))
		}
		return !errors.Is(err, archive.ErrNoReply)
	})
	failsWith(t, err, archive.CodeUnauthorized)
}

func TestCloseFromAHandler(t *testing.T) {
	s := start(t)
	send(t, s.publish(ipc), 0, 2)
	sub := s.subscribe(archive.FromStart, ipc)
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

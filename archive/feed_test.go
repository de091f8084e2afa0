package archive_test

import (
	"context"
	"encoding/binary"
	"go/scanner"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
)

// logLines is a log that keeps its first lines.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func logged() (archive.Config, logLines) {
	cfg, lines := patient, make(logLines, 100)
	cfg.Logger = slog.New(slog.NewTextHandler(lines, nil))
	return cfg, lines
}

func TestHandlerMayFailWithAnErrorThatCannotBeCompared(t *testing.T) {
	s := start(t)
	send(t, s.publish(ipc), 0, 2)
	sub := s.subscribe(archive.FromStart, "")
	err := sub.Consume(patiently(t), func([]byte, *aeron.Header) error { return scanner.ErrorList{} })
	equal(t, "error", err.Error(), scanner.ErrorList{}.Error())
	expect(t, sub, 1, 2)
}

// A driver with aeron.reliable.stream=false pads over what the network loses of a replay.
func TestGapInAReplayIsReplayedAgain(t *testing.T) {
	const frame, frames = 64, 3
	f, ctx, replays := startFake(t), patiently(t), 0
	replay := func(r codec.Request) error {
		pub, err := f.client.AddExclusivePublication(ctx, r.Channel+"|term-length=64k", r.StreamID)
		if err != nil {
			return err
		}
		var block []byte
		for n := range uint32(frames) {
			kind, reserved := uint32(1), uint32(0)
			if n == 1 && replays == 0 {
				kind, reserved = 0, binary.LittleEndian.Uint32([]byte("lost"))
			}
			words := [frame / 4]uint32{frame, kind<<16 | 0xc000, n * frame, uint32(pub.SessionID()), uint32(r.StreamID), uint32(pub.InitialTermID()), reserved}
			block, _ = binary.Append(block, binary.LittleEndian, words) // it fails only for other types
		}
		replays++
		if err := pub.WaitConnected(ctx); err != nil {
			return err
		}
		return second(pub.OfferBlock(block))
	}
	f.with(func() {
		f.intercept = func(r codec.Request, reply replier) bool {
			switch r.Template {
			case codec.ListRecording:
				reply(codec.Response{Template: codec.RecordingDescriptor, StopPosition: frames * frame})
			case codec.Replay:
				if err := replay(r); err != nil {
					t.Error(err)
				}
			}
			return r.Template == codec.ListRecording
		}
	})
	sub := must(archive.OpenSubscription(ctx, archive.SubscriptionConfig{Driver: f.driver.Config(), Archive: patient}))(t)
	defer sub.Close()
	for n := range int64(frames) {
		var m aeron.Message
		failsWith(t, sub.Receive(ctx, &m), nil)
		equal(t, "position", m.Position, (n+1)*frame)
	}
}

func TestReplayCarriesOnWhileTheLiveChannelIsRefused(t *testing.T) {
	s := start(t)
	taken := must(new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0"))(t)
	defer taken.Close()
	cfg, lines := logged()
	pub := s.publish(ipc)
	sub := s.subscribeWith(archive.SubscriptionConfig{Archive: cfg, LiveChannel: "aeron:udp?endpoint=" + taken.LocalAddr().String()})
	if line := <-lines; !strings.Contains(line, taken.LocalAddr().String()) {
		t.Fatal(line)
	}
	for n := range 20 {
		store(t, pub, n, n+1)
		expect(t, sub, n, n+1)
		equal(t, "connected", sub.IsConnected(), true)
	}
	equal(t, "further lines of log", len(lines), 0)
}

func TestEndOfAReplayIsNotLogged(t *testing.T) {
	s := start(t)
	s.record(5)
	cfg, lines := logged()
	sub := s.subscribeWith(archive.SubscriptionConfig{Archive: cfg})
	expect(t, sub, 0, 5)
	for ctx := patiently(t); sub.IsConnected(); { // without a pause, so as to see the end before the subscription's goroutine
		failsWith(t, second(sub.TryReceive(new(aeron.Message))), context.Cause(ctx))
	}
	send(t, s.publish(ipc), 5, 6)
	expect(t, sub, 5, 6)
	if len(lines) > 0 {
		t.Fatal(<-lines)
	}
}

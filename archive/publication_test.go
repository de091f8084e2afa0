package archive_test

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

// retry repeats a call that does not wait until it has published.
func retry(t testing.TB, try func() error) {
	t.Helper()
	eventually(t, "room to publish", func() bool {
		err := try()
		if !aeron.Retryable(err) {
			failsWith(t, err, nil)
		}
		return err == nil
	})
}

func claim(pub *archive.Publication, msg []byte, commit bool) error {
	c, err := pub.TryClaim(len(msg))
	if err != nil {
		return err
	}
	defer c.Abort()
	if copy(c.Bytes(), msg); commit {
		return c.Commit()
	}
	return nil
}

// stalledSite records a UDP stream from the network, and has another subscriber that never reads,
// so that it stores only the first window of each session until resume is called.
func stalledSite(t *testing.T) (s site, pub *archive.Publication, resume func()) {
	s, channel := start(t), aerontest.UDPChannel(t)+"|rcv-wnd=8k"
	stalled := must(s.Driver().Client().AddSubscription(patiently(t), channel, 1))(t)
	pub = s.publishWith(archive.PublicationConfig{Archive: patient, Channel: channel + "|term-length=1m", RemoteChannel: channel})
	eventually(t, "the other subscriber", stalled.IsConnected)
	return s, pub, func() { stalled.Close() }
}

func TestEveryWayToPublishIsRepeatedAtItsPosition(t *testing.T) {
	s, pub, resume := stalledSite(t)
	positions := map[int]int64{}
	for n := range 100 {
		switch msg := numbered(n); {
		case n%2 == 0 || len(msg) > 1000:
			retry(t, func() error {
				_, err := pub.Offer(msg)
				return err
			})
		default:
			retry(t, func() error { return claim(pub, []byte("withdrawn"), false) })
			retry(t, func() error { return claim(pub, msg, true) })
		}
		positions[n] = pub.Position()
	}
	s.Stop()
	eventually(t, "the publication to notice", func() bool { return !pub.IsConnected() })
	_, err := pub.Offer(nil)
	failsWith(t, err, aeron.ErrNotConnected)
	resume()
	s.Restart()
	sub := s.subscribe(archive.FromStart, "")
	for n := range 100 {
		expect(t, sub, n, n+1)
		equal(t, "position", sub.Position(), positions[n])
	}
}

func TestPublicationRepairsARecordingThatEndsInsideAMessage(t *testing.T) {
	s, pub, resume := stalledSite(t)
	ctx, c, long := patiently(t), s.Client(), bytes.Repeat([]byte("long"), 30_000)
	before := store(t, pub, 0, 1)
	end := must(pub.Send(ctx, long))(t)
	eventually(t, "part of the message", func() bool { return must(c.RecordedPosition(ctx, 0))(t) > before })
	if recorded := must(c.RecordedPosition(ctx, 0))(t); recorded >= end {
		t.Fatalf("all of the message was recorded, up to %d", recorded)
	}
	sub := s.subscribe(archive.FromStart, "")
	expect(t, sub, 0, 1)
	s.Stop()
	resume()
	s.Restart()
	send(t, pub, 1, 10)
	var m aeron.Message
	if failsWith(t, sub.Receive(ctx, &m), nil); !bytes.Equal(m.Data, long) || m.Position != end {
		t.Fatalf("got %d bytes up to %d, want %d up to %d", len(m.Data), m.Position, len(long), end)
	}
	expect(t, sub, 1, 10)
}

func TestWaitRecordedWaitsForTheArchive(t *testing.T) {
	_, pub, resume := stalledSite(t)
	end := send(t, pub, 0, 100)
	ctx, cancel := context.WithCancel(patiently(t))
	cancel()
	failsWith(t, pub.WaitRecorded(ctx, end), context.Canceled)
	if err := pub.WaitRecorded(patiently(t), end+32); err == nil {
		t.Fatal("a position that was never published is recorded")
	}
	resume()
	failsWith(t, pub.WaitRecorded(patiently(t), end), nil)
}

func TestGoroutinesShareAPublicationAcrossARestart(t *testing.T) {
	const senders, each = 4, 3000
	s, ctx := start(t), patiently(t)
	pub := s.publish(ipc)
	sub := s.subscribe(archive.FromStart, ipc)
	var wg sync.WaitGroup
	defer wg.Wait()
	for id := range byte(senders) {
		wg.Go(func() {
			for n := range each {
				if _, err := pub.Send(ctx, append(make([]byte, 200), id, byte(n))); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	var next [senders]byte
	var m aeron.Message
	for n := range senders * each {
		if n == 1000 {
			s.Restart()
		}
		failsWith(t, sub.Receive(ctx, &m), nil)
		id := m.Data[200]
		equal(t, "sequence number", m.Data[201], next[id])
		next[id]++
	}
}

// The archive runs in this process and may allocate now and then, so this counts whole allocations for each message.
func TestMessagesAllocateNothing(t *testing.T) {
	s, ctx := startSite(t, server.Config{}), patiently(t)
	pub := s.publish("aeron:ipc?term-length=16m")
	sub, msg := s.subscribe(archive.FromStart, ipc), make([]byte, 32)
	goLive(t, sub)
	const runs = 2000
	m := aeron.Message{Data: make([]byte, 32)}
	for _, pair := range []struct {
		name           string
		write, receive func() error
	}{
		{"Send and Receive", func() error { return second(pub.Send(ctx, msg)) }, func() error { return sub.Receive(ctx, &m) }},
		{"Offer and Poll", func() error { return second(pub.Offer(msg)) }, func() error { return second(sub.Poll(func([]byte, *aeron.Header) {}, 1)) }},
		{"TryClaim and TryReceive", func() error { return claim(pub, msg, true) }, func() error { return second(sub.TryReceive(&m)) }},
	} {
		for _, call := range []func() error{pair.write, pair.receive} {
			equal(t, "allocations of "+pair.name, testing.AllocsPerRun(runs, func() { failsWith(t, call(), nil) }), 0)
			failsWith(t, pub.WaitRecorded(ctx, pub.Position()), nil)
		}
	}
	equal(t, "position", sub.Position(), pub.Position())

	for range 2 * runs {
		must(pub.Send(ctx, msg))(t)
	}
	failsWith(t, pub.WaitRecorded(ctx, pub.Position()), nil)
	enough, seen := errors.New("enough"), 0
	equal(t, "allocations of Consume", int(testing.AllocsPerRun(1, func() {
		failsWith(t, sub.Consume(ctx, func([]byte, *aeron.Header) error {
			if seen++; seen%runs == 0 {
				return enough
			}
			return nil
		}), enough)
	}))/runs, 0)
}

func second[T any](_ T, err error) error { return err }

func TestStoredPositionOutlivesRetention(t *testing.T) {
	t.Parallel()
	s, ctx := startSite(t, server.Config{MaxAge: time.Millisecond}), patiently(t)
	stored, c := s.publish(ipc), s.Client()
	position := store(t, stored, 0, 10)
	failsWith(t, stored.Close(), nil)
	eventually(t, "retention", func() bool {
		start, err := c.StartPosition(ctx, 0)
		return err != nil || start > 0
	})
	pub := s.publish(ipc)
	equal(t, "position", pub.Position(), position)
	store(t, pub, 10, 30)
	expect(t, s.subscribe(position, ipc), 10, 30)
	_, err := archive.OpenSubscription(ctx, archive.SubscriptionConfig{Driver: s.Driver().Config(), Archive: patient, Position: position - 32})
	failsWith(t, err, archive.ErrHistoryLost)
}

func TestOnlyOneOfTwoPublishersStartsAName(t *testing.T) {
	t.Parallel()
	asked, overtaken := make(chan struct{}), make(chan struct{})
	var held atomic.Bool
	s := startSite(t, server.Config{Authorize: func(_ string, action server.Action) error {
		if action.Kind == server.ActionRecord && !held.Swap(true) {
			close(asked)
			select {
			case <-overtaken:
			case <-t.Context().Done():
			}
		}
		return nil
	}})
	cfg, stopped := archive.PublicationConfig{Driver: s.Driver().Config(), Archive: patient, Name: "orders", Channel: ipc, StreamID: 1}, make(chan struct{})
	var late *archive.Publication
	var err error
	go func() {
		defer close(stopped)
		late, err = archive.OpenPublication(patiently(t), cfg)
	}()
	<-asked
	first := s.publish(ipc)
	send(t, first, 0, 10)
	failsWith(t, first.Close(), nil)
	close(overtaken)
	<-stopped
	failsWith(t, err, nil)
	defer late.Close()
	equal(t, "recording", late.RecordingID(), first.RecordingID())
	send(t, late, 10, 20)
	expect(t, s.subscribe(archive.FromStart, ""), 0, 20)
}

func TestBlockedCallbackHoldsUpNoPublication(t *testing.T) {
	s, cfg := start(t), patient
	cfg.OnSignal = func(archive.Signal) { <-t.Context().Done() }
	pub := s.publishWith(archive.PublicationConfig{Archive: cfg, Channel: ipc})
	must(s.Client().StopRecording(patiently(t), pub.RecordingID()))(t)
	eventually(t, "the extension", func() bool { return must(s.Client().Recording(patiently(t), 0))(t).Active() })
}

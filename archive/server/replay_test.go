package server_test

import (
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/internal/counters"
)

func TestReplayRanges(t *testing.T) {
	w := newWorld(t, server.Config{})
	const start, stop = 10 * frame, 160 * frame
	id := w.recorded(at(start, 0), 150)
	for _, c := range []struct{ position, length, from, to int64 }{
		{0, 0, start, stop},
		{segment, 0, segment, stop},
		{20 * frame, 2 * frame, 20 * frame, 22 * frame},
		{20 * frame, frame + 1, 20 * frame, 22 * frame}, // a frame that starts in the range is sent whole
		{stop - frame, 1<<63 - 1, stop - frame, stop},
	} {
		w.expectAll(w.replay(archive.ReplayConfig{RecordingID: id, Position: c.position, Length: c.length}), c.from, c.to)
	}
	w.expectRecording(w.recorded(at(start, 0), 0), start, start)
}

func TestReplayRefusals(t *testing.T) {
	w := newWorld(t, server.Config{MaxReplays: 1})
	w.recorded(at(10*frame, 0), 100)
	for _, c := range []struct {
		cfg  archive.ReplayConfig
		code archive.ErrorCode
		text string
	}{
		{archive.ReplayConfig{RecordingID: 3}, archive.CodeUnknownRecording, "unknown recording id: 3"},
		{archive.ReplayConfig{Position: 20*frame + 1}, archive.CodeGeneric, "not a multiple"},
		{archive.ReplayConfig{Position: frame}, archive.CodeInvalidPosition, "less than recording start"},
		{archive.ReplayConfig{Position: 110 * frame}, archive.CodeInvalidPosition, "less than the limit"},
		{archive.ReplayConfig{Position: 20*frame + 64}, archive.CodeInvalidPosition, "does not point to a valid frame"},
		{archive.ReplayConfig{FileIOMaxLength: 64}, archive.CodeGeneric, "fileIoMaxLength=64 < mtuLength"},
		{archive.ReplayConfig{LimitCounterID: 1 << 20}, archive.CodeGeneric, "no counter"},
	} {
		w.fails(errOf(w.archive.StartReplay(w.ctx, c.cfg)), c.code, c.text)
	}
	raw := w.rawLogin()
	for _, channel := range []string{"nonsense", "aeron:ipc?linger=soon"} {
		equal(w, channel, raw.ask(codec.Request{Template: codec.Replay, Position: -1, Channel: channel}).Code, codec.CodeError)
	}

	id := must(w.archive.StartReplay(w.ctx, archive.ReplayConfig{}))(w)
	w.fails(errOf(w.archive.StartReplay(w.ctx, archive.ReplayConfig{})), archive.CodeMaxReplays, "max concurrent replays reached 1")
	w.ok(w.archive.StopReplay(w.ctx, id))
	w.ok(w.archive.StopReplay(w.ctx, id))
	w.expectRecording(0, 10*frame, 110*frame)
}

func TestReplayToTheEndAsItIsNow(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(ipc)
	raw := w.rawLogin()
	request := codec.Request{Template: codec.Replay, Position: -1, Length: -2, Token: -1, Channel: ipc, StreamID: 21}
	equal(w, "an empty recording", raw.ask(request).Result, int64(archive.CodeEmptyRecording))
	w.send(s, 3)
	w.stored(s)
	equal(w, "the answer", raw.ask(request).Code, codec.CodeOK)
	w.send(s, 3)
	w.stored(s)
	sub := must(w.aeron.AddSubscription(w.ctx, ipc, 21))(w)
	w.ok(sub.WaitReadable(w.ctx))
	for img := range sub.Images() {
		w.eventually("the replay ends", func() bool { return img.EndOfStreamPosition() == 3*frame })
	}
	request.Length = -3
	equal(w, "a negative length", raw.ask(request).Code, codec.CodeError)
}

func TestReplayFollowsARecording(t *testing.T) {
	w := newWorld(t, server.Config{Sync: server.SyncData})
	s := w.record(ipc)
	r, stopped, left := w.replay(archive.ReplayConfig{}), w.replay(archive.ReplayConfig{}), w.replay(archive.ReplayConfig{})
	equal(w, "replays", w.counter(counters.TypeArchiveReplays), 3)
	w.ok(w.archive.StopReplay(w.ctx, stopped.ID()))
	within(w, stopped.Done())
	equal(w, "a stopped replay", stopped.Image().Reason(), aeron.ImageRevoked)

	w.send(s, 1)
	w.expect(left, 0, frame)
	w.ok(left.Subscription.Close())
	w.eventually("the replay without a subscriber ends", func() bool { return w.counter(counters.TypeArchiveReplays) == 1 })

	for from := int64(0); from < 2*segment; from = s.Position() {
		w.send(s, 21)
		w.expect(r, from, s.Position())
	}
	end := s.Position()
	w.end(s)
	w.expectAll(r, end, end)
	equal(w, "errors", w.counter(counters.TypeArchiveErrors), 0)
}

func TestBoundedReplay(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(at(0, 0))
	w.send(s, 10)
	w.end(s)
	limit := must(w.aeron.AddCounter(w.ctx, 1000, nil, "limit"))(w)
	limit.Set(2 * frame)
	w.fails(errOf(w.archive.StartReplay(w.ctx, archive.ReplayConfig{LimitCounterID: limit.ID(), Position: 3 * frame})), archive.CodeInvalidPosition)
	r := w.replay(archive.ReplayConfig{LimitCounterID: limit.ID()})
	w.expect(r, 0, 2*frame)
	limit.Set(10 * frame)
	w.expect(r, 2*frame, 10*frame)

	// It carries on into an extension, and ends where the counter was when that is freed.
	s.subscription = must(w.archive.ExtendRecording(w.ctx, s.recording, archive.Source{Channel: ipc, StreamID: streamID}))(w)
	s.ExclusivePublication = w.publish(at(10*frame, 0))
	w.signal(archive.SignalExtend)
	limit.Set(15*frame + 64) // past what is recorded, and inside a frame
	w.send(s, 10)
	w.expect(r, 10*frame, 15*frame)
	w.stored(s)
	w.ok(limit.Close())
	w.expectAll(r, 15*frame, 15*frame)
}

func TestReplayWithoutASubscriberTimesOut(t *testing.T) {
	w := newWorld(t, server.Config{})
	w.recorded(ipc, 1)
	w.cfg.ConnectTimeout = time.Second
	w.ok(w.server.Close())
	w.launch()
	w.eventually("a client has connected in time", func() bool {
		var err error
		w.session, err = w.connectVia(w.aeron, archive.Config{Timeout: 5 * time.Second})
		if err == nil {
			_, err = w.archive.StartReplay(w.ctx, archive.ReplayConfig{})
		}
		return err == nil
	})
	w.fails(within(w, w.late), archive.CodeGeneric, "no connection established")
}

func TestStopAllReplays(t *testing.T) {
	w := newWorld(t, server.Config{})
	a, b := w.record(ipc), w.record(ipc)
	ofA, ofB := w.replay(archive.ReplayConfig{RecordingID: a.recording}), w.replay(archive.ReplayConfig{RecordingID: b.recording})
	w.ok(w.archive.StopAllReplays(w.ctx, a.recording))
	within(w, ofA.Done())
	w.send(b, 1)
	w.expect(ofB, 0, frame)
	w.ok(w.archive.StopAllReplays(w.ctx, -1))
	within(w, ofB.Done())
}

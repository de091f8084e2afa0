package server_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/internal/counters"
)

func TestRecordDescribeAndReplay(t *testing.T) {
	w := newWorld(t, server.Config{Sync: server.SyncData})
	equal(w, "the archive's id", w.archive.ArchiveID(), w.server.ID())
	s := w.record(ipc + "|alias=prices")
	w.send(s, 200)
	w.stored(s)
	const end = 200 * frame
	equal(w, "the active position", must(w.archive.ActivePosition(w.ctx, s.recording))(w), end)
	equal(w, "the stop position", must(w.archive.StopPosition(w.ctx, s.recording))(w), -1)

	counter, _ := w.aeron.FindCounter(counters.TypeRecordingPosition, nil)
	key := must(counter.Key())(w)
	equal(w, "the counter's session", int32(binary.LittleEndian.Uint32(key[8:])), s.SessionID())
	equal(w, "the counter's archive", int64(binary.LittleEndian.Uint64(key[16+len("aeron:ipc"):])), w.server.ID())
	stripped := fmt.Sprintf("aeron:ipc?session-id=%d|alias=prices", s.SessionID())
	equal(w, "the counter's label", must(counter.Label())(w),
		fmt.Sprintf("rec-pos: 0 %d %d %s - archiveId=%d", s.SessionID(), streamID, stripped, w.server.ID()))
	w.eventually("the counter has caught up", func() bool { return must(counter.Get())(w) == end })
	equal(w, "active recordings", w.counter(counters.TypeArchiveRecordings), 1)

	w.ok(s.Close())
	equal(w, "the stop", w.signal(archive.SignalStop).Position, end)
	w.eventually("the counter is freed", func() bool { return counter.Err() != nil })
	equal(w, "the active position", must(w.archive.ActivePosition(w.ctx, s.recording))(w), -1)
	equal(w, "subscriptions after an auto-stop", len(must(w.archive.ListSubscriptions(w.ctx, ""))(w)), 0)
	equal(w, "bytes written", w.counter(counters.TypeArchiveWriteBytes) >= end, true)

	w.restart()
	d := must(w.archive.Recording(w.ctx, s.recording))(w)
	equal(w, "stopped after the start", d.StartTime.IsZero() || d.StopTime.Before(d.StartTime), false)
	equal(w, "the description", d, archive.Recording{
		StartTime: d.StartTime, StopTime: d.StopTime, StopPosition: end, Channel: fmt.Sprint(ipc, "|alias=prices|session-id=", s.SessionID()),
		StrippedChannel: stripped, SourceIdentity: "aeron:ipc", StreamID: streamID, SessionID: s.SessionID(),
		InitialTermID: s.InitialTermID(), TermLength: segment, MTU: s.MaxPayloadLength() + aeron.HeaderLength, SegmentLength: segment,
	})
	w.expectRecording(s.recording, 0, end)
	equal(w, "bytes read", w.counter(counters.TypeArchiveReadBytes), end)
	equal(w, "errors", w.counter(counters.TypeArchiveErrors), 0)
}

// Random lengths make fragments, and padding at the ends of terms.
func TestReplayKeepsBytesPositionsAndReservedValues(t *testing.T) {
	w := newWorld(t, server.Config{SegmentLength: 2 * segment})
	s := w.record(at(3*segment+64, math.MaxInt32-4))
	source := rand.NewChaCha8([32]byte{1})
	var sent []aeron.Message
	for i := range int64(300) {
		m := aeron.Message{Data: make([]byte, rand.New(source).IntN(s.MaxMessageLength())), ReservedValue: i}
		_, _ = source.Read(m.Data)
		w.eventually("there is room", func() bool {
			var err error
			m.Position, err = s.OfferReserved(i, m.Data)
			return err == nil
		})
		sent = append(sent, m)
	}
	w.end(s)
	for _, cfg := range []archive.ReplayConfig{{}, {Channel: "aeron:udp?endpoint=127.0.0.1:0", FileIOMaxLength: 4096}} {
		r := w.replay(cfg)
		var got aeron.Message
		for i, want := range sent {
			w.ok(r.Receive(w.ctx, &got))
			if !bytes.Equal(got.Data, want.Data) || got.Position != want.Position || got.ReservedValue != want.ReservedValue {
				t.Fatalf("message %d on %q differs: it ends at %d, and should at %d", i, cfg.Channel, got.Position, want.Position)
			}
		}
	}
}

func TestRecordUDP(t *testing.T) {
	w := newWorld(t, server.Config{})
	for _, remote := range []bool{false, true} {
		channel := aerontest.UDPChannel(t) + "|term-length=64k|ssc=true"
		subscription := must(w.archive.StartRecording(w.ctx, archive.Source{Channel: channel, StreamID: streamID, Remote: remote}))(w)
		listed := must(w.archive.ListSubscriptions(w.ctx, "udp"))(w)
		equal(w, "spying", strings.HasPrefix(listed[0].Channel, "aeron-spy:"), !remote)
		s := stream{w.publish(channel), w.signal(archive.SignalStart).RecordingID, subscription}
		w.send(s, 100)
		w.stored(s)
		w.end(s)
		w.expectRecording(s.recording, 0, 100*frame)
	}
}

func TestEachImageIsARecording(t *testing.T) {
	w := newWorld(t, server.Config{MaxRecordings: 2})
	source := archive.Source{Channel: ipc, StreamID: streamID}
	subscription := must(w.archive.StartRecording(w.ctx, source))(w)
	w.fails(errOf(w.archive.StartRecording(w.ctx, source)), archive.CodeActiveSubscription, "recording exists")
	var streams []stream
	for id := range int64(2) {
		streams = append(streams, stream{w.publish(ipc), w.signal(archive.SignalStart).RecordingID, subscription})
		equal(w, "the recording's id", streams[id].recording, id)
	}
	w.fails(errOf(w.archive.StartRecording(w.ctx, archive.Source{Channel: ipc, StreamID: 7})), archive.CodeMaxRecordings)
	w.publish(ipc)
	w.fails(within(w, w.late), archive.CodeMaxRecordings)

	// One recording stops alone, and its publisher is not held up by the subscription that the other keeps open.
	w.send(streams[0], 3)
	equal(w, "was active", must(w.archive.StopRecording(w.ctx, 0))(w), true)
	equal(w, "the stop position", must(w.archive.StopPosition(w.ctx, 0))(w), 3*frame)
	equal(w, "was active", must(w.archive.StopRecording(w.ctx, 0))(w), false)
	w.send(streams[0], 200)
	w.send(streams[1], 5)
	w.stored(streams[1])
	w.fails(w.archive.StopSubscription(w.ctx, subscription), archive.CodeUnknownSubscription)
	equal(w, "was active", must(w.archive.StopRecording(w.ctx, 1))(w), true)
	w.eventually("the subscription has closed", func() bool { return !streams[0].IsConnected() })
}

func TestStopStoresWhatHasArrived(t *testing.T) {
	w := newWorld(t, server.Config{})
	for id := range int64(10) {
		must(w.archive.StartRecording(w.ctx, archive.Source{Channel: ipc, StreamID: streamID}))(w)
		s := stream{ExclusivePublication: w.publish(ipc)}
		w.send(s, 20)
		w.ok(w.archive.StopChannel(w.ctx, "aeron:ipc", streamID))
		equal(w, "the stop position", must(w.archive.StopPosition(w.ctx, id))(w), 20*frame)
		w.ok(s.Close())
	}
}

func TestRecordingRefusals(t *testing.T) {
	w := newWorld(t, server.Config{})
	start := func(channel string) error {
		return errOf(w.archive.StartRecording(w.ctx, archive.Source{Channel: channel, StreamID: streamID, Remote: true}))
	}
	w.fails(start("nonsense"), archive.CodeGeneric, "nonsense")
	for range 2 { // a failure leaves the key free
		w.fails(start("aeron:udp?endpoint=127.0.0.1"), archive.CodeGeneric, "endpoint")
	}
	w.fails(w.archive.StopChannel(w.ctx, ipc, streamID), archive.CodeUnknownSubscription)
	w.fails(errOf(w.archive.StopRecording(w.ctx, 5)), archive.CodeUnknownRecording, "unknown recording id: 5")
	w.fails(errOf(w.archive.StartPosition(w.ctx, -1)), archive.CodeUnknownRecording)

	w.cfg.LowStorageThreshold = math.MaxInt64
	w.restart()
	w.fails(start(ipc), archive.CodeStorageSpace, "low storage")
}

func TestExtend(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(at(0, 7))
	w.send(s, 70)
	source := archive.Source{Channel: ipc, StreamID: streamID, AutoStop: true}
	w.fails(errOf(w.archive.ExtendRecording(w.ctx, s.recording, source)), archive.CodeActiveRecording, "cannot extend active recording 0")
	w.end(s)
	w.fails(errOf(w.archive.ExtendRecording(w.ctx, 9, source)), archive.CodeUnknownRecording)
	w.fails(errOf(w.archive.ExtendRecording(w.ctx, s.recording, archive.Source{Channel: ipc, StreamID: 2})), archive.CodeUnknownRecording, "streamId=2")

	extend := func(channel string) stream {
		pub := w.publish(channel)
		source.Channel = fmt.Sprint(ipc, "|session-id=", pub.SessionID())
		return stream{pub, s.recording, must(w.archive.ExtendRecording(w.ctx, s.recording, source))(w)}
	}
	for _, wrong := range []string{at(69*frame, 7), at(70*frame, 8), at(70*frame, 7) + "|mtu=4096"} {
		extend(wrong)
		w.fails(within(w, w.late), archive.CodeInvalidExtension, "cannot extend recording 0")
		equal(w, "subscriptions after an auto-stop", len(must(w.archive.ListSubscriptions(w.ctx, ""))(w)), 0)
	}
	s = extend(at(70*frame, 7))
	equal(w, "the join position", w.signal(archive.SignalExtend).Position, 70*frame)
	_, found := w.aeron.FindCounter(counters.TypeRecordingPosition, nil)
	equal(w, "the counter exists before the signal", found, true)
	w.send(s, 70)
	w.end(s)
	equal(w, "the session", must(w.archive.Recording(w.ctx, s.recording))(w).SessionID, s.SessionID())
	w.expectRecording(s.recording, 0, 140*frame)
}

func TestListing(t *testing.T) {
	w := newWorld(t, server.Config{})
	padding := strings.Repeat("x", 2000) // so that the listing is longer than the response channel's window
	var sessions []int32
	for i := range 20 {
		s := w.record(fmt.Sprint(ipc, "|alias=", []string{"even", "odd"}[i%2], padding))
		sessions = append(sessions, s.SessionID())
	}
	ids := func(list []archive.Recording, err error) (ids string) {
		w.ok(err)
		for _, r := range list {
			ids += fmt.Sprint(r.ID, " ")
		}
		return ids
	}
	equal(w, "all", len(must(w.archive.ListRecordings(w.ctx, 0, 100))(w)), 20)
	equal(w, "a page", ids(w.archive.ListRecordings(w.ctx, 3, 2)), "3 4 ")
	equal(w, "past the end", ids(w.archive.ListRecordings(w.ctx, 20, 2)), "")
	equal(w, "by channel", ids(w.archive.ListRecordingsOf(w.ctx, "odd", streamID, 14, 9)), "15 17 19 ")
	equal(w, "another stream", ids(w.archive.ListRecordingsOf(w.ctx, "", streamID+1, 0, 9)), "")
	equal(w, "found", must(w.archive.FindRecording(w.ctx, "even", streamID, sessions[4]))(w), 4)
	equal(w, "not found", must(w.archive.FindRecording(w.ctx, "odd", streamID, sessions[4]))(w), -1)
	equal(w, "subscriptions", len(must(w.archive.ListSubscriptions(w.ctx, "odd"))(w)), 10)
	w.fails(errOf(w.archive.Recording(w.ctx, 20)), archive.CodeUnknownRecording)

	w.ok(w.archive.UpdateChannel(w.ctx, 4, "aeron:ipc?mtu=2k|alias=renamed"))
	equal(w, "renamed", must(w.archive.RecordingByName(w.ctx, "renamed", streamID))(w).StrippedChannel, "aeron:ipc?alias=renamed")
	w.fails(w.archive.UpdateChannel(w.ctx, 20, ipc), archive.CodeUnknownRecording)
	w.fails(w.archive.UpdateChannel(w.ctx, 4, "nonsense"), archive.CodeGeneric)

	// A client that reads nothing keeps its listing active, and holds up nobody else.
	slow := w.rawLogin()
	slow.send(codec.Request{Template: codec.ListRecordings, CorrelationID: 2, Count: 100})
	slow.send(codec.Request{Template: codec.ListRecording, CorrelationID: 3})
	slow.send(codec.Request{Template: codec.StopRecordingByIdentity, CorrelationID: 4})
	w.signal(archive.SignalStop)
	equal(w, "beside a slow client", ids(w.archive.ListRecordings(w.ctx, 3, 2)), "3 4 ")
	equal(w, "a second listing", slow.answer(3).Result, int64(archive.CodeActiveListing))
}

func TestRecordingEvents(t *testing.T) {
	w := newWorld(t, server.Config{RecordingEventsChannel: ipc})
	sub := must(w.aeron.AddSubscription(w.ctx, ipc, 30))(w)
	w.eventually("the events are connected", sub.IsConnected)
	next := func() codec.Response {
		var m aeron.Message
		w.ok(sub.Receive(w.ctx, &m))
		return must(codec.DecodeResponse(m.Data))(w)
	}
	s := w.record(at(frame, 0))
	started := next()
	equal(w, "the start", [...]any{started.Template, started.StartPosition, started.SessionID}, [...]any{codec.RecordingStarted, int64(frame), s.SessionID()})
	w.send(s, 100)
	for e := started; e.Position < s.Position(); {
		e = next()
		equal(w, "the event", e.Template, codec.RecordingProgress)
	}
	w.end(s)
	stopped := next()
	for stopped.Template == codec.RecordingProgress {
		stopped = next()
	}
	equal(w, "the stop", stopped, codec.Response{Template: codec.RecordingStopped, StartPosition: frame, Position: 101 * frame})
}

// An image outlasts its recording: briefly at the end of a stream, and for good after a failure.
func TestStopDoesNotTakeUpAnImageAgain(t *testing.T) {
	w := newWorld(t, server.Config{})
	recording := w.recorded(ipc, 1)
	p := w.publish(ipc) // at position 0, so it cannot extend the recording
	source := archive.Source{Channel: fmt.Sprint(ipc, "|session-id=", p.SessionID()), StreamID: streamID}
	id := must(w.archive.ExtendRecording(w.ctx, recording, source))(w)
	w.fails(within(w, w.late), archive.CodeInvalidExtension)
	w.ok(w.archive.StopSubscription(w.ctx, id))
	must(w.archive.StopPosition(w.ctx, recording))(w) // this waits for the stop
	equal(w, "errors", w.counter(counters.TypeArchiveErrors), 1)
}

// A descriptor that fits no response would end every client's listing at that recording.
func TestChannelTooLongToListIsRefused(t *testing.T) {
	w := newWorld(t, server.Config{})
	id := w.recorded("aeron:ipc?term-length=64k|alias="+strings.Repeat("x", 3900), 1)
	long := "aeron:ipc?alias=" + strings.Repeat("x", 4070)
	_, startErr := w.archive.StartRecording(w.ctx, archive.Source{Channel: long, StreamID: streamID})
	updateErr := w.archive.UpdateChannel(w.ctx, id, long)
	equal(w, "recordings", len(must(w.archive.ListRecordings(w.ctx, 0, 9))(w)), 1)
	w.fails(startErr, archive.CodeGeneric, "too long")
	w.fails(updateErr, archive.CodeGeneric, "too long")
}

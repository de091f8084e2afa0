package archive_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

// replica is a site that copies from another, with a client whose signals and late errors are kept in order.
type replica struct {
	site
	client  *archive.Client
	source  archive.Config
	reports chan any
}

func startPair(t *testing.T) (site, replica) {
	t.Parallel()
	source := startSite(t, server.Config{ControlChannel: aerontest.UDPChannel(t)})
	return source, startReplica(t, source, server.Config{})
}

func startReplica(t *testing.T, source site, cfg server.Config) replica {
	r := replica{site: startSite(t, cfg), source: archive.Config{RequestChannel: source.RemoteConfig().RequestChannel}, reports: make(chan any, 100)}
	client := patient
	client.OnSignal, client.OnError = func(s archive.Signal) { r.reports <- s }, func(err *archive.Error) { r.reports <- err }
	r.client = must(archive.Connect(patiently(t), r.Driver().Client(), client))(t)
	t.Cleanup(func() { r.client.Close() })
	return r
}

func (r replica) replicate(request archive.Replication) int64 {
	r.t.Helper()
	if request.Source.RequestChannel == "" {
		request.Source.RequestChannel = r.source.RequestChannel
	}
	return must(r.client.Replicate(patiently(r.t), request))(r.t)
}

func (r replica) next() any {
	r.t.Helper()
	select {
	case report := <-r.reports:
		return report
	case <-patiently(r.t).Done():
		r.t.Fatal("no signal or error came")
		return nil
	}
}

// signals checks that the next reports are these signals of a replication, and returns the last.
func (r replica) signals(id int64, kinds ...archive.SignalKind) (last archive.Signal) {
	r.t.Helper()
	for _, kind := range kinds {
		report := r.next()
		if last, _ = report.(archive.Signal); last.Kind != kind || last.CorrelationID != id {
			r.t.Fatalf("got %+v, want the signal %v of replication %d", report, kind, id)
		}
	}
	return last
}

// fails checks that a replication now ends with an error.
func (r replica) fails(id int64, code archive.ErrorCode, text string) {
	r.t.Helper()
	report := r.next()
	if err, ok := report.(*archive.Error); !ok || err.ID != id || err.Code != code || !strings.Contains(err.Message, text) {
		r.t.Fatalf("got %+v, want %v with %q", report, code, text)
	}
	r.signals(id, ended)
}

func (r replica) reaches(position int64) {
	r.t.Helper()
	ctx := patiently(r.t)
	eventually(r.t, "the copy", func() bool { return must(r.client.RecordedPosition(ctx, 0))(r.t) == position })
}

const (
	made, extended, synced = archive.SignalReplicate, archive.SignalExtend, archive.SignalSync
	merged, ended, stopped = archive.SignalMerge, archive.SignalReplicateEnd, archive.SignalStop
)

// record makes a stopped recording of numbered messages.
func (s site) record(count int) archive.Recording {
	s.t.Helper()
	pub, c := s.publish("aeron:ipc?term-length=64k"), s.Client()
	send(s.t, pub, 0, count)
	failsWith(s.t, pub.Close(), nil)
	var r archive.Recording
	eventually(s.t, "the recording to stop", func() bool {
		r = must(c.Recording(patiently(s.t), pub.RecordingID()))(s.t)
		return !r.Active()
	})
	return r
}

func TestReplicationCopiesAStoppedRecording(t *testing.T) {
	t.Parallel()
	source := startSite(t, server.Config{ControlChannel: aerontest.UDPChannel(t)})
	original := source.record(700)
	responding := "aeron:udp?control-mode=response|control=" + aerontest.FreeAddress(t)
	for name, request := range map[string]archive.Replication{
		"defaults":         {},
		"fixed port":       {Channel: aerontest.UDPChannel(t), FileIOMaxLength: 2048},
		"tags":             {ChannelTag: 1001, SubscriptionTag: 1002},
		"response channel": {Channel: responding, Source: archive.Config{ResponseChannel: responding}},
	} {
		t.Run(name, func(t *testing.T) {
			r := startReplica(t, source, server.Config{})
			equal(t, "end", r.signals(r.replicate(request), made, extended, synced, ended, stopped).Position, original.StopPosition)
			copied := must(r.client.Recording(patiently(t), 0))(t)
			copied.StopTime = original.StopTime
			if name == "response channel" {
				copied.SessionID = original.SessionID
			}
			equal(t, "description", copied, original)
			expect(t, r.subscribe(archive.FromStart, ""), 0, 700)
			request.Extend = true
			r.signals(r.replicate(request), synced, ended)
		})
	}
}

func TestReplicationFollowsInSteps(t *testing.T) {
	source, r := startPair(t)
	pub := source.publish(ipc)
	part := send(t, pub, 0, 50)
	store(t, pub, 50, 100)
	equal(t, "end of the part", r.signals(r.replicate(archive.Replication{StopPosition: part, SessionID: 1}), made, extended, ended, stopped).Position, part)
	r.fails(r.replicate(archive.Replication{Extend: true, StopPosition: 32}), archive.CodeInvalidPosition, "past the stop position")

	id := r.replicate(archive.Replication{Extend: true, SessionID: 2})
	r.signals(id, extended)
	r.reaches(send(t, pub, 100, 150))
	_, err := r.client.Replicate(patiently(t), archive.Replication{Extend: true, Source: r.source})
	failsWith(t, err, archive.CodeActiveRecording)
	failsWith(t, r.client.StopReplication(patiently(t), id), nil)
	before := pub.Position()
	store(t, pub, 150, 160)
	equal(t, "end after a stop", r.signals(id, ended, stopped).Position, before)
	failsWith(t, r.client.StopReplication(patiently(t), id), archive.CodeUnknownReplication)

	id = r.replicate(archive.Replication{Extend: true, SessionID: 3})
	r.signals(id, extended)
	end := send(t, pub, 160, 200)
	failsWith(t, pub.Close(), nil)
	equal(t, "end of the whole", r.signals(id, ended, stopped).Position, end)
	equal(t, "session", must(r.client.Recording(patiently(t), 0))(t).SessionID, 3)
	expect(t, r.subscribe(archive.FromStart, ""), 0, 200)
}

func TestReplicationMergesWithTheLiveStream(t *testing.T) {
	source, r := startPair(t)
	live := "aeron:udp?control-mode=dynamic|term-length=256k|control=" + aerontest.FreeAddress(t)
	pub := source.publish(live)
	store(t, pub, 0, 500)
	sent := sendBehind(t, pub, 500, 1500)
	id := r.replicate(archive.Replication{LiveDestination: live + "|endpoint=127.0.0.1:0"})
	r.signals(id, made, extended, merged, ended)
	sent()
	r.reaches(store(t, pub, 1500, 1600))
	expect(t, r.subscribe(archive.FromStart, ""), 0, 1600)
	failsWith(t, pub.Close(), nil)
	equal(t, "end", r.signals(id, stopped).Position, pub.Position())
}

func TestReplicationTakesOverOnlyAnEmptyRecording(t *testing.T) {
	source, r := startPair(t)
	original, ctx := source.record(20), patiently(t)
	r.record(20) // of the same length
	r.fails(r.replicate(archive.Replication{Extend: true}), archive.CodeInvalidExtension, "another stream")
	must(r.client.TruncateRecording(ctx, 0, 0))(t)
	equal(t, "signal", r.next().(archive.Signal).Kind, archive.SignalDelete)
	r.signals(r.replicate(archive.Replication{Extend: true}), extended, synced, ended, stopped)
	equal(t, "initial term id", must(r.client.Recording(ctx, 0))(t).InitialTermID, original.InitialTermID)
	expect(t, r.subscribe(archive.FromStart, ""), 0, 20)
}

func TestReplicationNamesWhatIsWrong(t *testing.T) {
	source, r := startPair(t)
	source.record(1)
	const responding = "aeron:udp?control-mode=response|control=127.0.0.1:1"
	for want, request := range map[string]archive.Replication{
		"unknown destination recording id 7": {Extend: true, DestinationID: 7},
		"with live destinations":             {Channel: responding, LiveDestination: responding},
		"with tagged replication":            {Channel: responding, ChannelTag: 1},
		"needs a UDP endpoint":               {Channel: "aeron:ipc", ChannelTag: 1},
		"the replication channel":            {Channel: "udp?"},
		"not the position":                   {StopPosition: 5},
	} {
		request.Source = r.source
		if _, err := r.client.Replicate(patiently(t), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.fails(r.replicate(archive.Replication{RecordingID: 7}), archive.CodeUnknownRecording, "unknown src recording id 7")
	r.fails(r.replicate(archive.Replication{FileIOMaxLength: 100}), archive.CodeGeneric, "mtuLength")
	r.fails(r.replicate(archive.Replication{LiveDestination: aerontest.UDPChannel(t)}), archive.CodeGeneric, "no live stream")
	equal(t, "recordings made", len(must(r.client.ListRecordings(patiently(t), 0, 10))(t)), 0)

	hasty := startReplica(t, source, server.Config{MessageTimeout: 20 * time.Millisecond})
	nobody := archive.Config{RequestChannel: r.source.RequestChannel, RequestStreamID: 99}
	hasty.fails(hasty.replicate(archive.Replication{Source: nobody}), archive.CodeReplicationConnection, "cannot connect")
}

func TestReplicationLogsIn(t *testing.T) {
	t.Parallel()
	source := startSite(t, server.Config{ControlChannel: aerontest.UDPChannel(t), Authenticate: func(ctx context.Context, login *server.Login) (string, error) {
		switch {
		case login.Local || string(login.Credentials) == "right":
			return "", nil
		case string(login.Credentials) == "doubtful":
			return "", second(login.Challenge(ctx, []byte("sure?")))
		}
		return "", errors.New("who?")
	}})
	source.record(1)
	r := startReplica(t, source, server.Config{})
	with := func(credentials string) int64 {
		return r.replicate(archive.Replication{Source: archive.Config{Credentials: []byte(credentials)}})
	}
	r.fails(with("wrong"), archive.CodeReplicationConnection, "authentication rejected")
	r.fails(with("doubtful"), archive.CodeReplicationConnection, "challenge")
	r.signals(with("right"), made, extended, synced, ended, stopped)
}

func TestReplicationReportsTheLossOfItsSource(t *testing.T) {
	source, r := startPair(t)
	pub := source.publish(ipc)
	end := store(t, pub, 0, 10)
	id := r.replicate(archive.Replication{StopPosition: 1 << 20})
	r.signals(id, made, extended)
	r.reaches(end)
	source.Stop()
	r.fails(id, archive.CodeGeneric, "")
	equal(t, "end", r.signals(id, stopped).Position, end)
}

func TestStoppingAnArchiveEndsItsReplications(t *testing.T) {
	aerontest.CheckLeaks(t)
	source := startSite(t, server.Config{ControlChannel: aerontest.UDPChannel(t)})
	r := startReplica(t, source, server.Config{})
	end := store(t, source.publish(ipc), 0, 10)
	r.signals(r.replicate(archive.Replication{}), made, extended)
	r.reaches(end)
	r.Restart()
	equal(t, "end", must(r.Client().StopPosition(patiently(t), 0))(t), end)
	eventually(t, "the client to stop", func() bool { return r.client.Err() != nil && !errors.Is(r.client.Err(), aeron.ErrClosed) })
}

func TestCopyOfWhatRetentionHasTakenIsNotInSync(t *testing.T) {
	t.Parallel()
	source := startSite(t, server.Config{ControlChannel: aerontest.UDPChannel(t), MaxAge: time.Millisecond})
	r, pub, c := startReplica(t, source, server.Config{}), source.publish(ipc), source.Client()
	r.signals(r.replicate(archive.Replication{StopPosition: store(t, pub, 0, 10)}), made, extended, ended, stopped)
	end := send(t, pub, 10, 20)
	failsWith(t, pub.Close(), nil)
	eventually(t, "retention", func() bool { return must(c.StartPosition(patiently(t), 0))(t) == end })
	r.fails(r.replicate(archive.Replication{Extend: true}), archive.CodeInvalidPosition, "now starts at")
}

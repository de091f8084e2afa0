//go:build interop

package interop

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
)

// archives is our driver, with two archives on it. Each is ours, or upstream's in one JVM.
type archives struct {
	dir     string
	ns      *netns.Namespace
	driver  *peer.Driver
	program peer.Program // nil if there is no JVM
	jvm     workload.Worker
	old     bool
	ours    [2]*server.Server
}

// newArchives starts the driver and, unless jarVar is empty, the JVM.
func newArchives(t *testing.T, jarVar string) *archives {
	a := &archives{dir: t.TempDir(), ns: testenv.Namespace(t), old: jarVar == peer.OldJarVar}
	a.driver = testenv.Driver(t, aeronmd, a.ns)
	if jarVar != "" {
		a.program = testenv.Java(t, jarVar, "testdata/Archives.java", "testdata/ArchiveUser.java").Program("Archives", a.dir)
		a.jvm = workload.Worker{Process: start(t, a.program, a.ns, a.driver)}
	}
	t.Cleanup(func() {
		for _, s := range a.ours {
			if s != nil {
				s.Close()
			}
		}
	})
	return a
}

// start starts archive n: upstream's if there is a JVM, or else ours.
func (a *archives) start(t *testing.T, n int) {
	t.Helper()
	if a.program == nil {
		a.startOurs(t, n)
	} else {
		a.order(t, fmt.Sprint("start ", n))
	}
}

func (a *archives) stop(t *testing.T, n int) {
	t.Helper()
	if s := a.ours[n]; s != nil {
		a.ours[n] = nil
		check(t, s.Close())
	} else {
		a.order(t, fmt.Sprint("stop ", n))
	}
	// Upstream's Archive refuses to start while the driver still has the counter of one with its id.
	client, id := connect(t, a.driver, aeron.Config{}), binary.LittleEndian.AppendUint64(nil, uint64(100+n))
	defer client.Close()
	eventually(t, "the archive's id to be free", func() bool {
		_, taken := client.FindCounter(counters.TypeArchiveErrors, id)
		return !taken
	})
}

// One suite runs on upstream's Archive and on ours, so that they are held to the same answers.
func TestArchiveClient(t *testing.T) {
	for name, variable := range map[string]string{"java": peer.JarVar, "old-java": peer.OldJarVar, "ours": ""} {
		t.Run(name, func(t *testing.T) {
			a := newArchives(t, variable)
			a.start(t, 0)
			a.start(t, 1)
			t.Run("authentication", a.testAuthentication)
			t.Run("replay", a.testReplay)
			t.Run("catalog", a.testCatalog)
			t.Run("segments", a.testSegments)
			t.Run("replication", a.testReplication)
			t.Run("durable", a.testDurable)
			t.Run("partial message", a.testPartialMessage)
			if a.program != nil {
				t.Run("kill of the JVM", a.testCrash) // last, because it replaces the driver and the JVM
			}
		})
	}
}

func (a *archives) order(t *testing.T, command string) {
	t.Helper()
	must(a.jvm.Call(patiently(t), "%s", command))(t)
}

var (
	overIPC = archive.Config{Timeout: time.Minute, Credentials: []byte("admin:admin")}
	overUDP = archive.Config{Timeout: time.Minute, Credentials: []byte("admin:admin"),
		RequestChannel: "aeron:udp?endpoint=127.0.0.1:8010", ResponseChannel: "aeron:udp?endpoint=127.0.0.1:0"}
)

// archiveClient is a session with its signals and late errors.
type archiveClient struct {
	*archive.Client
	aeron   *aeron.Client
	signals chan archive.Signal
	errors  chan *archive.Error
}

func (a *archives) connect(t *testing.T, cfg archive.Config) archiveClient {
	t.Helper()
	c := archiveClient{aeron: connect(t, a.driver, aeron.Config{}), signals: make(chan archive.Signal, 100), errors: make(chan *archive.Error, 100)}
	cfg.OnSignal, cfg.OnError = func(s archive.Signal) { c.signals <- s }, func(err *archive.Error) { c.errors <- err }
	c.Client = must(archive.Connect(patiently(t), c.aeron, cfg))(t)
	t.Cleanup(func() { c.Close() })
	return c
}

// await skips signals until one of a kind comes.
func (c archiveClient) await(t *testing.T, kind archive.SignalKind) archive.Signal {
	t.Helper()
	for ctx := patiently(t); ; {
		select {
		case s := <-c.signals:
			if s.Kind == kind {
				return s
			}
		case <-ctx.Done():
			t.Fatalf("no %v signal", kind)
		}
	}
}

func (c archiveClient) awaitError(t *testing.T) *archive.Error {
	t.Helper()
	select {
	case err := <-c.errors:
		return err
	case <-patiently(t).Done():
		t.Fatal("no late error")
		return nil
	}
}

// record makes a stopped recording of count numbered messages, and returns it with the position before each message and after the last.
func (c archiveClient) record(t *testing.T, channel string, stream int32, count int) (archive.Recording, []int64) {
	t.Helper()
	ctx := patiently(t)
	must(c.StartRecording(ctx, archive.Source{Channel: "aeron:ipc?alias=test", StreamID: stream, AutoStop: true}))(t)
	pub := must(c.aeron.AddExclusivePublication(ctx, channel, stream))(t)
	id, positions := c.await(t, archive.SignalStart).RecordingID, []int64{pub.Position()}
	for n := range count {
		positions = append(positions, must(pub.Send(ctx, numbered(n)))(t))
	}
	check(t, pub.Close())
	equal(t, "stop signal", c.await(t, archive.SignalStop).Position, positions[count])
	return must(c.Recording(ctx, id))(t), positions
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func failsWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// expectNumbered receives the messages from first up to end, and returns the position after them.
func expectNumbered(t *testing.T, from interface {
	Receive(context.Context, *aeron.Message) error
}, first, end int) int64 {
	t.Helper()
	var m aeron.Message
	for ctx, n := patiently(t), first; n < end; n++ {
		if check(t, from.Receive(ctx, &m)); !slices.Equal(m.Data, numbered(n)) {
			t.Fatalf("message %d is %.20q, of %d bytes", n, m.Data, len(m.Data))
		}
	}
	return m.Position
}

const smallTerms = "aeron:ipc?term-length=64k"

func (a *archives) testAuthentication(t *testing.T) {
	cfg := overIPC
	cfg.Credentials = []byte("admin:adminC")
	cfg.OnChallenge = func(_ context.Context, challenge []byte) ([]byte, error) {
		equal(t, "challenge", string(challenge), "challenge!")
		return []byte("admin:CSadmin"), nil
	}
	c := a.connect(t, cfg)
	equal(t, "archive id", c.ArchiveID(), 100)
	cfg.Credentials = []byte("admin:wrong")
	_, err := archive.Connect(patiently(t), c.aeron, cfg)
	failsWith(t, err, archive.CodeAuthenticationRejected)
}

func (a *archives) testReplay(t *testing.T) {
	ctx := patiently(t)
	r, positions := a.connect(t, overIPC).record(t, smallTerms, 100, 500)
	responding := overUDP
	responding.ResponseChannel = "aeron:udp?control-mode=response|control=127.0.0.1:8020"
	for channel, cfg := range map[string]archive.Config{
		"": overIPC, "aeron:udp?endpoint=127.0.0.1:0": overUDP, "aeron:udp?endpoint=127.0.0.1:8021": overUDP, responding.ResponseChannel: responding,
	} {
		replay := must(a.connect(t, cfg).Replay(ctx, archive.ReplayConfig{RecordingID: r.ID, Position: positions[100], Channel: channel}))(t)
		equal(t, "end of the replay to "+channel, expectNumbered(t, replay, 100, 500), r.StopPosition)
		check(t, replay.Close())
	}

	c := a.connect(t, overIPC)
	limit := must(c.aeron.AddCounter(ctx, 1001, nil, "limit"))(t)
	limit.Set(positions[10])
	bounded := must(c.Replay(ctx, archive.ReplayConfig{RecordingID: r.ID, LimitCounterID: limit.ID(), FileIOMaxLength: 4096}))(t)
	expectNumbered(t, bounded, 0, 10)
	equal(t, "a message past the limit", must(bounded.TryReceive(new(aeron.Message)))(t), false)
	limit.Set(positions[20])
	expectNumbered(t, bounded, 10, 20)
	check(t, c.StopAllReplays(ctx, r.ID))
	eventually(t, "the replay to end", bounded.Image().IsClosed)

	sub := must(c.aeron.AddSubscription(ctx, "aeron:ipc", 101))(t)
	id := must(c.StartReplay(ctx, archive.ReplayConfig{RecordingID: r.ID, Length: positions[5], StreamID: 101}))(t)
	expectNumbered(t, sub, 0, 5)
	check(t, c.StopReplay(ctx, id))
	_, err := c.Replay(ctx, archive.ReplayConfig{RecordingID: 999})
	failsWith(t, err, archive.CodeUnknownRecording)
}

func (a *archives) testCatalog(t *testing.T) {
	ctx, c := patiently(t), a.connect(t, overUDP)
	first, _ := c.record(t, smallTerms, 200, 10)
	r, positions := c.record(t, smallTerms, 200, 20)
	equal(t, "description", r, archive.Recording{
		ID: first.ID + 1, StartTime: r.StartTime, StopTime: r.StopTime, StopPosition: positions[20], Channel: "aeron:ipc?alias=test",
		StrippedChannel: "aeron:ipc?alias=test", SourceIdentity: "aeron:ipc", StreamID: 200, SessionID: r.SessionID,
		InitialTermID: r.InitialTermID, TermLength: 64 << 10, MTU: 1408, SegmentLength: 128 << 10})
	var wg sync.WaitGroup
	for _, limit := range []int{1, 2, 3, 100} {
		wg.Go(func() {
			if got, err := c.ListRecordings(ctx, first.ID, limit); !slices.Equal(got, []archive.Recording{first, r}[:min(limit, 2)]) {
				t.Errorf("a listing of %d gives %v, %v", limit, got, err)
			}
		})
	}
	wg.Wait()
	equal(t, "recording by name", must(c.RecordingByName(ctx, "test", 200))(t), r)
	equal(t, "found recording", must(c.FindRecording(ctx, "ipc", 200, first.SessionID))(t), first.ID)
	equal(t, "stop position", must(c.StopPosition(ctx, r.ID))(t), positions[20])
	equal(t, "active position", must(c.ActivePosition(ctx, r.ID))(t), -1)
	if !a.old {
		check(t, c.UpdateChannel(ctx, r.ID, "aeron:ipc?alias=next"))
		equal(t, "renamed recording", must(c.RecordingByName(ctx, "next", 200))(t).ID, r.ID)
	}

	source := archive.Source{Channel: "aeron:ipc?alias=listed", StreamID: 201}
	id := must(c.StartRecording(ctx, source))(t)
	_, err := c.StartRecording(ctx, source)
	failsWith(t, err, archive.CodeActiveSubscription)
	equal(t, "subscription", must(c.ListSubscriptions(ctx, "listed"))(t)[0], archive.RecordingSubscription{ID: id, Channel: source.Channel, StreamID: 201})
	check(t, c.StopChannel(ctx, source.Channel, 201))
	failsWith(t, c.StopSubscription(ctx, id), archive.CodeUnknownSubscription)

	// A stream that starts at the wrong position is refused only when it arrives.
	id = must(c.ExtendRecording(ctx, r.ID, archive.Source{Channel: "aeron:ipc", StreamID: 200}))(t)
	must(c.aeron.AddExclusivePublication(ctx, smallTerms, 200))(t)
	late := c.awaitError(t)
	failsWith(t, late, archive.CodeInvalidExtension)
	equal(t, "id of the late error", late.ID, id)
	check(t, c.StopSubscription(ctx, id))
}

func (a *archives) testSegments(t *testing.T) {
	ctx, c := patiently(t), a.connect(t, overIPC)
	r, positions := c.record(t, smallTerms, 300, 700)
	const segment = 128 << 10
	check(t, c.DetachSegments(ctx, r.ID, r.SegmentStart(2*segment+100)))
	equal(t, "start", must(c.StartPosition(ctx, r.ID))(t), 2*segment)
	equal(t, "files attached", must(c.AttachSegments(ctx, r.ID))(t), 2)
	equal(t, "files purged", must(c.PurgeSegments(ctx, r.ID, segment))(t), 1)
	c.await(t, archive.SignalDelete)
	check(t, c.DetachSegments(ctx, r.ID, 2*segment))
	equal(t, "files deleted", must(c.DeleteDetachedSegments(ctx, r.ID))(t), 1)
	c.await(t, archive.SignalDelete)
	must(c.TruncateRecording(ctx, r.ID, 4*segment))(t)
	c.await(t, archive.SignalDelete)
	equal(t, "truncated end", must(c.RecordedPosition(ctx, r.ID))(t), 4*segment)

	_, err := archive.OpenSubscription(ctx, archive.SubscriptionConfig{Driver: a.driverConfig(), Archive: overIPC, RecordingID: r.ID, Position: positions[1]})
	failsWith(t, err, archive.ErrHistoryLost)

	next, _ := c.record(t, aeron.IPCChannel().WithInitialPosition(4*segment, r.InitialTermID, r.TermLength).String(), 300, 10)
	equal(t, "files migrated", must(c.MigrateSegments(ctx, r.ID, next.ID))(t), 2)
	c.await(t, archive.SignalDelete)
	equal(t, "migrated start", must(c.StartPosition(ctx, next.ID))(t), 2*segment)
	equal(t, "files of the purged recording", must(c.PurgeRecording(ctx, next.ID))(t), 3)
	_, err = c.Recording(ctx, next.ID)
	failsWith(t, err, archive.CodeUnknownRecording)
}

func (a *archives) testReplication(t *testing.T) {
	ctx, cfg := patiently(t), overIPC
	source := a.connect(t, cfg)
	r, positions := source.record(t, smallTerms, 400, 300)
	cfg.RequestStreamID = 11
	c := a.connect(t, cfg)
	id := must(c.Replicate(ctx, archive.Replication{RecordingID: r.ID, Source: overUDP, StopPosition: positions[100]}))(t)
	made := c.await(t, archive.SignalReplicate)
	equal(t, "id in the signal", made.CorrelationID, id)
	equal(t, "end of the part", c.await(t, archive.SignalStop).Position, positions[100])
	must(c.Replicate(ctx, archive.Replication{RecordingID: r.ID, Source: overUDP, Extend: true, DestinationID: made.RecordingID, SessionID: 77}))(t)
	equal(t, "end of the whole", c.await(t, archive.SignalStop).Position, r.StopPosition)
	expectNumbered(t, must(c.Replay(ctx, archive.ReplayConfig{RecordingID: made.RecordingID}))(t), 0, 300)
	failsWith(t, c.StopReplication(ctx, id), archive.CodeUnknownReplication)

	id = must(c.Replicate(ctx, archive.Replication{RecordingID: 999, Source: overUDP}))(t)
	if late := c.awaitError(t); late.ID != id || !strings.Contains(late.Message, "999") {
		t.Fatalf("replication %d of an unknown recording gives %+v", id, *late)
	}
}

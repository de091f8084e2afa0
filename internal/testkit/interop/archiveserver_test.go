//go:build interop

package interop

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/internal/testkit/peer"
)

// sampleAuthenticator admits whom upstream's sample does.
func sampleAuthenticator(ctx context.Context, login *server.Login) (string, error) {
	got, want := login.Credentials, "admin:admin"
	if string(got) == "admin:adminC" {
		got, _ = login.Challenge(ctx, []byte("challenge!")) // no answer is a wrong one
		want = "admin:CSadmin"
	}
	if string(got) != want {
		return "", errors.New("wrong credentials")
	}
	return "admin", nil
}

// startOurs starts our archive with the directory, id and channels that Archives.java gives archive n.
func (a *archives) startOurs(t *testing.T, n int) {
	t.Helper()
	a.ours[n] = must(server.Launch(patiently(t), server.Config{
		Dir: filepath.Join(a.dir, fmt.Sprint("archive", n)), DriverDir: a.driver.Dir, ID: new(int64(100 + n)),
		ControlChannel: fmt.Sprint("aeron:udp?endpoint=127.0.0.1:", 8010+n), LocalControlStreamID: int32(10 + n), Authenticate: sampleAuthenticator,
		SegmentLength: 128 << 10, LowStorageThreshold: server.Zero, ConnectTimeout: time.Minute, MessageTimeout: time.Minute, DriverTimeout: time.Minute,
	}))(t)
}

// reaching returns cfg, which is for archive 0, changed for archive n.
func reaching(cfg archive.Config, n int) archive.Config {
	if cfg.RequestChannel == "" {
		cfg.RequestStreamID = int32(10 + n)
	} else {
		cfg.RequestChannel = fmt.Sprint("aeron:udp?endpoint=127.0.0.1:", 8010+n)
	}
	return cfg
}

// Archive 0 is ours and archive 1 is upstream's, until they swap directories.
func TestArchiveBesideUpstreams(t *testing.T) {
	a := newArchives(t, peer.JarVar)
	a.startOurs(t, 0)
	a.order(t, "start 1")
	t.Run("their client", func(t *testing.T) { a.order(t, "use 0") })
	t.Run("replication to theirs", func(t *testing.T) { a.testReplicationBetween(t, 0, 1) })
	t.Run("replication to ours", func(t *testing.T) { a.testReplicationBetween(t, 1, 0) })
	t.Run("files", a.testSwappedDirectories)
	checkNoErrors(t, a.driver)
}

func (a *archives) testReplicationBetween(t *testing.T, from, to int) {
	ctx, c, source := patiently(t), a.connect(t, reaching(overIPC, to)), reaching(overUDP, from)
	r, _ := a.connect(t, reaching(overIPC, from)).record(t, smallTerms, int32(800+from), 500)
	responding := source
	responding.ResponseChannel = fmt.Sprint("aeron:udp?control-mode=response|control=127.0.0.1:", 8050+from)
	for _, request := range []archive.Replication{{Source: source}, {Source: responding, Channel: responding.ResponseChannel}} {
		request.RecordingID = r.ID
		must(c.Replicate(ctx, request))(t)
		stop := c.await(t, archive.SignalStop)
		equal(t, "end of the copy", stop.Position, r.StopPosition)
		expectNumbered(t, must(c.Replay(ctx, archive.ReplayConfig{RecordingID: stop.RecordingID}))(t), 0, 500)
	}

	control := fmt.Sprint("control=127.0.0.1:", 8060+from)
	pub := a.publish(t, archive.PublicationConfig{
		Archive: reaching(overIPC, from), Name: "merged", Channel: "aeron:udp?control-mode=dynamic|term-length=64k|" + control, StreamID: int32(810 + from)})
	sendNumbered(t, pub, 0, 300)()
	check(t, pub.WaitRecorded(ctx, pub.Position()))
	must(c.Replicate(ctx, archive.Replication{RecordingID: pub.RecordingID(), Source: source, LiveDestination: "aeron:udp?endpoint=127.0.0.1:0|" + control}))(t)
	copied := c.await(t, archive.SignalMerge).RecordingID
	pass(t, pub, a.subscribe(t, archive.SubscriptionConfig{Archive: reaching(overIPC, to), RecordingID: copied, Position: pub.Position()}), 300, 400)
	check(t, pub.Close())
}

// Each archive lists, replays and extends what the other wrote, twice over, and upstream's tool verifies both directories.
func (a *archives) testSwappedDirectories(t *testing.T) {
	const each = 400
	var listed [2][]archive.Recording
	for round := range 3 {
		for n := range 2 {
			c := a.connect(t, reaching(overIPC, n))
			list := func() []archive.Recording { return must(c.ListRecordings(patiently(t), 0, 100))(t) }
			if got := list(); round > 0 && !slices.Equal(got, listed[n]) {
				t.Fatalf("directory %d lists as\n%+v, want\n%+v", n, got, listed[n])
			}
			pub := a.publish(t, archive.PublicationConfig{Archive: reaching(overIPC, n), Name: "swapped", Channel: smallTerms, StreamID: int32(820 + n)})
			sendNumbered(t, pub, round*each, (round+1)*each)()
			check(t, pub.Close())
			sub := a.subscribe(t, archive.SubscriptionConfig{Archive: reaching(overIPC, n), RecordingID: pub.RecordingID()})
			expectNumbered(t, sub, 0, (round+1)*each)
			check(t, sub.Close())
			eventually(t, "the recordings to stop", func() bool {
				listed[n] = list()
				return !slices.ContainsFunc(listed[n], archive.Recording.Active)
			})
		}
		a.stop(t, 0)
		a.stop(t, 1)
		a.order(t, "verify 0")
		a.order(t, "verify 1")
		if round < 2 {
			a.startOurs(t, 1-round)
			a.order(t, fmt.Sprint("start ", round))
		}
	}
}

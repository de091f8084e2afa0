package service

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/cluster/internal/codec"
)

// archive runs an archive on dir until the test ends.
func (f *fake) archive(dir string, checksum server.Checksum) *server.Server {
	s := must(server.Launch(f.ctx, server.Config{
		Dir: dir, DriverDir: f.driver.Dir(), Sync: server.SyncNone, Checksum: checksum, SegmentLength: termLength, Logger: slog.New(slog.DiscardHandler)}))(f.t)
	f.t.Cleanup(func() { s.Close() })
	return s
}

// snapshot asks for a snapshot, and returns the id of its recording.
func (f *fake) snapshot(write func(io.Writer) error) int64 {
	f.t.Helper()
	f.svc.set(func() { f.svc.onWrite = write })
	f.event(message{Template: codec.ClusterActionRequest, Code: codec.ActionSnapshot})
	return f.ack(f.position)
}

func (f *fake) halt() {
	f.stop()
	<-f.ended
}

// state is longer than several terms and segment files.
var state = strings.Repeat("0123456789", 30000)

func TestServiceRestartsFromItsSnapshot(t *testing.T) {
	f := newFake(t)
	f.cfg.ServiceID = 1
	f.archive(t.TempDir(), "")
	f.lead()
	f.open(2)
	id := f.snapshot(writing(state))
	f.halt()

	f.start(99, id)
	client := must(f.client.AddSubscription(f.ctx, egressURI, 2))(t)
	f.join(Leader)
	f.say(2, "hello")
	f.expectReply(client, "hello")
	f.expect("restored "+state, "leader", "2 says hello")
	if f.logged.String() != "" {
		t.Errorf("the service logs %s", &f.logged)
	}
}

func TestServiceOutlivesAFailedSnapshot(t *testing.T) {
	f := newFake(t)
	a := f.archive(t.TempDir(), "")
	client := f.lead()
	if id := f.snapshot(func(w io.Writer) error { return errors.Join(writing(state)(w), errors.New("out of ink")) }); id != codec.None {
		t.Errorf("a snapshot that failed is acked as recording %d", id)
	}
	f.expectLogged("out of ink")
	control := must(archive.Connect(f.ctx, f.client, archive.Config{}))(t)
	defer control.Close()
	if left := must(control.ListRecordings(f.ctx, 0, 10))(t); len(left) > 0 {
		t.Errorf("the archive keeps %+v", left)
	}

	id := f.snapshot(func(w io.Writer) (err error) {
		for a.Close(); err == nil; {
			_, err = io.WriteString(w, state)
		}
		return nil // the failure counts even if the service overlooks it
	})
	if id != codec.None {
		t.Errorf("a snapshot without an archive is acked as recording %d", id)
	}
	f.say(1, "hello")
	f.expectReply(client, "hello")
}

func TestDamagedSnapshotStopsTheNodeAndIsNamed(t *testing.T) {
	changeAByte := func(f *fake, segments []string) {
		data := must(os.ReadFile(segments[1]))(t)
		check(t, os.WriteFile(segments[1], bytes.Replace(data, []byte("345"), []byte("3x5"), 1), 0o600))
	}
	for name, c := range map[string]struct {
		checksum server.Checksum
		damage   func(f *fake, segments []string)
	}{
		"wrong byte":                       {server.NoChecksum, changeAByte},
		"wrong byte that the archive sees": {server.CRC32C, changeAByte},
		"missing file":                     {"", func(_ *fake, segments []string) { check(t, os.Remove(segments[1])) }},
		"short file":                       {"", func(_ *fake, segments []string) { check(t, os.Truncate(segments[1], 1000)) }},
		"truncated recording":              {"", func(f *fake, _ []string) { f.truncate(termLength) }},
		"empty recording":                  {"", func(f *fake, _ []string) { f.truncate(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			f, dir := newFake(t), t.TempDir()
			a := f.archive(dir, c.checksum)
			f.lead()
			id := f.snapshot(writing(state))
			f.halt()
			check(t, a.Close())
			f.archive(dir, c.checksum)
			c.damage(f, must(filepath.Glob(filepath.Join(dir, "*.rec")))(t))

			f.start(id) // it acks, so that the consensus module sees it go
			if err := f.expectEnd(fmt.Sprintf("snapshot of position %d from recording %d", f.position, id)); !errors.Is(err, ErrDamagedSnapshot) {
				t.Errorf("Run returns %v", err)
			}
		})
	}
}

func (f *fake) truncate(position int64) {
	control := must(archive.Connect(f.ctx, f.client, archive.Config{}))(f.t)
	defer control.Close()
	must(control.TruncateRecording(f.ctx, 0, position))(f.t)
}

func TestMissingArchiveIsNotTakenForDamage(t *testing.T) {
	f := newFake(t)
	f.cfg.Archive.Timeout = 20 * time.Millisecond
	f.start(0)
	if err := f.expectEnd("recording 0"); errors.Is(err, ErrDamagedSnapshot) {
		t.Errorf("Run returns %v", err)
	}
}

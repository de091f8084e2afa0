package server_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/proc"
)

// childVariable holds the driver's directory and the archive's, and makes the test binary run an archive with the default settings.
const childVariable = "ARCHIVE_TEST_CHILD"

func TestMain(m *testing.M) {
	dirs := filepath.SplitList(os.Getenv(childVariable))
	if len(dirs) == 0 {
		os.Exit(m.Run())
	}
	s, err := server.Launch(context.Background(), server.Config{
		DriverDir: dirs[0], Dir: dirs[1], SegmentLength: 4 * segment, LowStorageThreshold: server.Zero, ConnectTimeout: patience,
	})
	if fmt.Println(err); err == nil {
		<-s.Done()
	}
}

// launchProcess runs the archive in a process of its own, through the wrapper if there is one.
func (w *world) launchProcess(wrapper ...string) *proc.Process {
	w.Helper()
	args := append(wrapper, must(os.Executable())(w)) //nolint:gocritic // the wrapper is not used again
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), childVariable+"="+w.cfg.DriverDir+string(filepath.ListSeparator)+w.cfg.Dir)
	child := must(proc.Start(cmd))(w)
	w.Cleanup(child.Kill)
	equal(w, "the child's error", must(child.ReadLine(w.ctx))(w), "<nil>")
	w.session = w.connect()
	return child
}

func (w *world) errorLog() string {
	return string(must(os.ReadFile(filepath.Join(w.cfg.Dir, "archive-mark.dat")))(w))
}

func TestKilledWhileRecording(t *testing.T) {
	t.Parallel()
	w := prepareWorld(t, aerontest.Start(t), server.Config{})
	child := w.launchProcess()
	s := w.record(at(0, 0))
	for round := range int64(4) {
		counter, _ := w.aeron.FindCounter(counters.TypeRecordingPosition, nil)
		reported, target := s.Position(), s.Position()+(50+37*round)*frame
		sending, stop := context.WithCancel(w.ctx)
		sent := make(chan struct{})
		go func() {
			defer close(sent)
			for err := error(nil); err == nil; {
				_, err = s.Send(sending, message(s.Position()))
			}
		}()
		w.eventually("enough is recorded", func() bool { return must(counter.Get())(w) >= target })
		go child.Kill()
		for value, err := counter.Get(); err == nil && w.ctx.Err() == nil; value, err = counter.Get() {
			reported = value
			runtime.Gosched()
		}
		stop()
		<-sent
		w.ok(s.Close())
		child.Kill()

		child = w.launchProcess()
		end := must(w.archive.StopPosition(w.ctx, s.recording))(w)
		if end < reported {
			t.Fatalf("position %d was reported as recorded, but the recording ends at %d", reported, end)
		}
		w.expectRecording(s.recording, 0, end)
		s.ExclusivePublication = w.publish(at(end, 0))
		must(w.archive.ExtendRecording(w.ctx, s.recording, archive.Source{Channel: fmt.Sprint(ipc, "|session-id=", s.SessionID()), StreamID: streamID}))(w)
		w.signal(archive.SignalExtend)
	}
}

func TestDamageEndsAReplayWithAnError(t *testing.T) {
	w := newWorld(t, server.Config{})
	id := w.recorded(ipc, 100)
	path := filepath.Join(w.cfg.Dir, fmt.Sprintf("0-%d.rec", segment))
	content := must(os.ReadFile(path))(w)
	content[5*frame+100] ^= 1
	w.ok(os.WriteFile(path, content, 0o644))

	r := w.replay(archive.ReplayConfig{RecordingID: id})
	for m := (aeron.Message{}); !r.Image().IsClosed(); time.Sleep(10 * time.Microsecond) {
		if ok, _ := r.TryReceive(&m); ok && !bytes.Equal(m.Data, message(m.Position-frame)) {
			t.Fatalf("the message that ends at %d is wrong", m.Position)
		}
		w.ok(w.ctx.Err())
	}
	equal(w, "the end of the replay", r.Image().Reason(), aeron.ImageRevoked)
	position := fmt.Sprint(segment + 5*frame)
	w.fails(within(w, w.late), archive.CodeGeneric, "recordingId=0", position)
	equal(w, "the error is in the log", strings.Contains(w.errorLog(), position), true)
	w.expectAll(w.replay(archive.ReplayConfig{Position: segment + 6*frame}), segment+6*frame, 100*frame)
}

func TestSecondArchiveIsRefused(t *testing.T) {
	id := int64(7)
	w := newWorld(t, server.Config{ID: &id})
	s := w.record(ipc)
	sameDir, sameID := w.cfg, w.cfg
	sameDir.ID, sameDir.DeleteDirOnStart, sameID.Dir = nil, true, t.TempDir()
	w.fails(errOf(server.Launch(w.ctx, sameDir)), nil, w.cfg.Dir)
	w.fails(errOf(server.Launch(w.ctx, sameID)), nil, "has the id 7")
	w.send(s, 3)
	w.end(s)
	w.expectRecording(s.recording, 0, 3*frame)
	w.restart() // the id is free again at once
}

func TestCloseStopsWhatOutlivesItsSubscription(t *testing.T) {
	w := newWorld(t, server.Config{})
	must(w.archive.StartRecording(w.ctx, archive.Source{Channel: ipc, StreamID: streamID}))(w)
	var last stream
	for range 2 {
		last = stream{ExclusivePublication: w.publish(ipc), recording: w.signal(archive.SignalStart).RecordingID}
	}
	must(w.archive.StopRecording(w.ctx, 0))(w)
	w.send(last, 5)
	w.restart()
	w.expectRecording(last.recording, 0, 5*frame)
}

func TestClientsCannotFillTheErrorLog(t *testing.T) {
	w := newWorld(t, server.Config{Authorize: func(_ string, action server.Action) error {
		if action.Kind == server.ActionManage {
			return fmt.Errorf("%d%s", action.RecordingID, strings.Repeat("x", 4000))
		}
		return nil
	}})
	for id := range int64(1100) {
		w.fails(errOf(w.archive.PurgeRecording(w.ctx, id)), archive.CodeUnauthorized)
	}
	w.recorded(ipc, 1)
	w.ok(os.Remove(filepath.Join(w.cfg.Dir, "0-0.rec")))
	w.fails(errOf(w.archive.StartReplay(w.ctx, archive.ReplayConfig{})), archive.CodeGeneric, "is missing")
	equal(w, "the archive's own fault is in the log", strings.Contains(w.errorLog(), "0-0.rec is missing"), true)
}

func TestDriverDies(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(ipc)
	w.replay(archive.ReplayConfig{})
	w.send(s, 100)
	w.driver.Restart()
	within(w, w.server.Done())
	w.fails(w.server.Err(), aeron.ErrDriverLost)

	w.aeron = w.driver.Client()
	w.launch()
	w.session = w.connect()
	w.expectRecording(s.recording, 0, 100*frame) // all that had arrived
}

func TestCloseStoresEverythingAndLeavesNothing(t *testing.T) {
	aerontest.CheckLeaks(t)
	w := startWorld(t, aerontest.Start(t), server.Config{RecordingEventsChannel: ipc, ControlChannel: aerontest.UDPChannel(t)})
	s := w.record(ipc)
	w.replay(archive.ReplayConfig{})
	w.rawConnect(codec.AuthConnect, 0)
	w.send(s, 100)
	w.ok(w.server.Err())
	w.ok(w.server.Close())
	within(w, w.archive.Done())

	w.eventually("no goroutine of the archive is left", func() bool {
		stacks := make([]byte, 1<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		return !bytes.Contains(stacks, []byte("archive/server.")) && !bytes.Contains(stacks, []byte("archive/server/internal/store."))
	})
	if maps, err := os.ReadFile("/proc/self/maps"); err == nil && bytes.Contains(maps, []byte(w.cfg.Dir)) {
		t.Errorf("a file of the archive is still mapped:\n%s", maps)
	}
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, w.cfg.Dir) {
			t.Errorf("%s is still open", path)
		}
	}
	w.restart()
	w.expectRecording(s.recording, 0, 100*frame)
}

package server_test

import (
	"path/filepath"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

// files counts the segment files of the first recording.
func (w *world) files() int {
	w.Helper()
	return len(must(filepath.Glob(filepath.Join(w.cfg.Dir, "0-*")))(w))
}

func TestTruncate(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(ipc)
	w.send(s, 200)
	w.fails(errOf(w.archive.TruncateRecording(w.ctx, 0, 0)), archive.CodeActiveRecording, "cannot truncate active recording")
	w.end(s)
	w.fails(errOf(w.archive.TruncateRecording(w.ctx, 1, 0)), archive.CodeUnknownRecording)
	w.fails(errOf(w.archive.TruncateRecording(w.ctx, 0, 201*frame)), archive.CodeInvalidPosition)
	w.fails(errOf(w.archive.TruncateRecording(w.ctx, 0, frame+64)), nil, "not aligned")
	equal(w, "the stop position after refusals", must(w.archive.StopPosition(w.ctx, 0))(w), 200*frame)

	running := w.replay(archive.ReplayConfig{})
	equal(w, "files to delete", must(w.archive.TruncateRecording(w.ctx, 0, 70*frame))(w), 2)
	w.signal(archive.SignalDelete)
	equal(w, "files", w.files(), 2)
	within(w, running.Done())
	equal(w, "the running replay", running.Image().Reason(), aeron.ImageRevoked)
	w.expectRecording(0, 0, 70*frame)
}

func TestPurge(t *testing.T) {
	w := newWorld(t, server.Config{})
	s := w.record(ipc)
	w.send(s, 100)
	w.fails(errOf(w.archive.PurgeRecording(w.ctx, 0)), archive.CodeActiveRecording, "cannot purge active recording 0")
	w.end(s)
	r := w.replay(archive.ReplayConfig{})
	w.fails(errOf(w.archive.PurgeRecording(w.ctx, 0)), archive.CodeActiveRecording, "cannot purge recording with active replay 0")
	w.expectAll(r, 0, 100*frame)
	equal(w, "files to delete", must(w.archive.PurgeRecording(w.ctx, 0))(w), 2)
	w.signal(archive.SignalDelete)
	equal(w, "files", w.files(), 0)
	w.fails(errOf(w.archive.Recording(w.ctx, 0)), archive.CodeUnknownRecording)
	equal(w, "the next id", w.recorded(ipc, 1), 1)
}

func TestDetachAttachAndDelete(t *testing.T) {
	w := newWorld(t, server.Config{})
	const start, stop = 3 * frame, 4*segment + 3*frame
	id := w.recorded(at(start, 0), 4*64)
	for _, wrong := range []int64{0, segment + frame, 5 * segment} {
		w.fails(w.archive.DetachSegments(w.ctx, id, wrong), archive.CodeGeneric, "invalid")
	}
	r := w.replay(archive.ReplayConfig{})
	w.fails(w.archive.DetachSegments(w.ctx, id, 3*segment), archive.CodeGeneric, "replay in progress")
	w.ok(w.archive.StopReplay(w.ctx, r.ID()))

	w.ok(w.archive.DetachSegments(w.ctx, id, 2*segment))
	w.expectRecording(id, 2*segment, stop)
	equal(w, "files attached", must(w.archive.AttachSegments(w.ctx, id))(w), 2)
	w.expectRecording(id, start, stop)

	w.ok(w.archive.DetachSegments(w.ctx, id, segment))
	equal(w, "detached files", must(w.archive.DeleteDetachedSegments(w.ctx, id))(w), 1)
	w.signal(archive.SignalDelete)
	equal(w, "purged files", must(w.archive.PurgeSegments(w.ctx, id, 3*segment))(w), 2)
	w.signal(archive.SignalDelete)
	equal(w, "files", w.files(), 2)
	equal(w, "files attached", must(w.archive.AttachSegments(w.ctx, id))(w), 0)
	equal(w, "the start", must(w.archive.StartPosition(w.ctx, id))(w), 3*segment)
}

func TestMigrate(t *testing.T) {
	w := newWorld(t, server.Config{})
	early, late, apart := w.recorded(at(0, 5), 128), w.recorded(at(2*segment, 5), 10), w.recorded(at(5*segment, 5), 1)
	w.fails(errOf(w.archive.MigrateSegments(w.ctx, early, apart)), archive.CodeGeneric, "not contiguous")
	equal(w, "files moved", must(w.archive.MigrateSegments(w.ctx, early, late))(w), 2)
	equal(w, "the signal's recording", w.signal(archive.SignalDelete).RecordingID, early)
	w.expectRecording(late, 0, 138*frame)
	w.expectRecording(early, 0, 0)
}

func TestRetention(t *testing.T) {
	w := newWorld(t, server.Config{})
	id := w.recorded(ipc, 6*64+1)
	w.cfg.MaxBytes = 3 * segment
	w.restart()
	w.eventually("old segments have gone", func() bool { return w.files() <= 4 })
	r := w.replay(archive.ReplayConfig{RecordingID: id})
	start := r.Image().JoinPosition()
	equal(w, "the start has moved", start >= 3*segment, true)
	w.expectAll(r, start, 6*segment+frame)
}

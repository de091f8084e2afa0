package server_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	w := prepareWorld(t, aerontest.Start(t), server.Config{})
	// The small file system is in a mount namespace, so it goes with the process.
	small := []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=4m tmpfs "$0" && exec "$1"`, w.cfg.Dir}
	if out, err := exec.Command(small[0], append(small[1:], "true")...).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small file system: %v: %s", err, out)
	}
	w.launchProcess(small...)
	earlier := w.recorded(ipc, 100)

	s := w.record(ipc)
	sending, stop := context.WithCancel(w.ctx)
	defer stop()
	go func() {
		for err := error(nil); err == nil; {
			_, err = s.Send(sending, message(s.Position()))
		}
	}()
	w.fails(within(w, w.late), archive.CodeStorageSpace, "recording 1", "no space left")
	end := w.signal(archive.SignalStop).Position
	equal(w, "the stop position", must(w.archive.StopPosition(w.ctx, s.recording))(w), end)
	w.expectRecording(s.recording, 0, end)
	w.expectRecording(earlier, 0, 100*frame)

	must(w.archive.PurgeRecording(w.ctx, s.recording))(w)
	w.signal(archive.SignalDelete)
	w.expectRecording(w.recorded(ipc, 100), 0, 100*frame)
}

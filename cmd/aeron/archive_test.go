package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/aeron/aeron/aeronprom"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
)

// serveArchive runs an archive on dir until the test ends or the job is interrupted. It returns the first line of output too.
func (s site) serveArchive(dir string, args ...string) (*job, string) {
	s.Helper()
	var out transcript
	j := s.start(nil, &out, append([]string{
		"archive", "serve", "--archive-dir", dir, "--file-sync-level=none",
		"-Daeron.archive.segment.file.length=64k", "-Daeron.archive.low.storage.space.threshold=0",
	}, args...)...)
	s.until([]any{"the archive is ready", &j.stderr}, func() bool { return strings.Contains(out.String(), "archive ready in") })
	return j, strings.TrimSpace(out.String())
}

// expect runs a command, and checks its exit code and that its output has every part.
func (s site) expect(code int, command string, parts ...string) outcome {
	s.Helper()
	o := s.run(strings.Fields(command)...)
	if o.code != code || !containsAll(o.stdout+o.stderr, parts...) {
		s.Fatalf("%s: want exit %d and %q, got %.600s", command, code, parts, &o)
	}
	return o
}

// recordText publishes text to a stream that is being recorded, and returns its recording once that has stopped.
func (s site) recordText(text string, args ...string) listedRecording {
	s.Helper()
	var before, after listReport
	s.decode(&before, "archive", "list")
	if pub := s.start(strings.NewReader(text), io.Discard, append([]string{"pub"}, args...)...); pub.wait() != 0 {
		s.Fatalf("pub: %s", &pub.stderr)
	}
	n := len(before.Recordings)
	s.until("the recording has stopped", func() bool {
		s.decode(&after, "archive", "list")
		return len(after.Recordings) > n && !after.Recordings[n].Active
	})
	return after.Recordings[n]
}

func numberedLines(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintln(&b, i, strings.Repeat("x", i*37%3000))
	}
	return b.String()
}

func TestArchiveReplaysWhatItRecordedAfterARestart(t *testing.T) {
	t.Parallel()
	dir, text := t.TempDir(), numberedLines(200) // several segments, with fragments and padding
	s := site{t, filepath.Join(t.TempDir(), "driver")}
	embed := []string{"--embed-driver", "--ipc-term-buffer-length=64k", "--drain-timeout=1ms"}
	first, _ := s.serveArchive(dir, embed...)
	s.expect(0, "archive list", "no recordings")
	s.expect(0, "archive record --stream 7", "recording stream 7 of aeron:ipc")
	s.expect(exitFailure, "archive record --stream 7", "active subscription")
	recorded := s.recordText(text, "--stream=7")
	s.expect(0, "archive list --stream 7", itoa(recorded.Position), "subscribed to stream 7")
	s.expect(0, "archive record --stream 7 --stop --json", `"recording":false`)
	s.expect(0, "archive list --stream 8 --json", `{"recordings":[],"subscriptions":[]}`)
	if first.interrupt(); first.wait() != 0 || first.stderr.String() != "" {
		t.Fatalf("exit %d: %s", first.wait(), &first.stderr)
	}

	second, _ := s.serveArchive(dir, embed...)
	if o := s.expect(0, "archive replay 0", "(100%), to position "+itoa(recorded.Position)); o.stdout != text {
		t.Errorf("replayed %d bytes, want %d", len(o.stdout), len(text))
	}
	head := s.expect(0, "archive replay 0 --count 50")
	reached := head.stderr[strings.LastIndexByte(head.stderr, ' ')+1:]
	if tail := s.expect(0, "archive replay 0 --quiet --from "+reached); head.stdout+tail.stdout != text || tail.stderr != "" {
		t.Errorf("two replays that meet at %s differ from the recording: %s", reached, tail.stderr)
	}
	if o := s.expect(0, "archive replay 0 --to "+reached); o.stdout != head.stdout {
		t.Errorf("--to gave %d bytes, want %d", len(o.stdout), len(head.stdout))
	}
	s.expect(0, "archive replay 0 --from "+itoa(recorded.Position), "replayed 0 B")
	s.expect(exitFailure, "archive replay 0 --from 99999999", "holds the positions from 0 to")
	s.expect(exitFailure, "archive replay 0 --from 33", "33")
	s.expect(exitFailure, "archive replay 9", "unknown recording")
	s.expect(0, "stop")
	if second.wait() != 0 {
		t.Errorf("after aeron stop, exit %d: %s", second.wait(), &second.stderr)
	}
}

func TestArchiveShowsAndFollowsAnActiveRecording(t *testing.T) {
	t.Parallel()
	s, _ := launchSite(t, driver.Config{})
	dir := t.TempDir()
	s.serveArchive(dir, "-Daeron.archive.id=42")
	s.shows(nil, "streams --sample=0", "no image")
	if o := s.run("doctor"); strings.Contains(o.stdout, "no image") {
		t.Errorf("doctor warns of an archive that has no client: %v", &o)
	}
	s.expect(0, "archive record")
	p := s.publish("writer", "aeron:ipc", 1001)
	s.send(p, "one")
	s.shows(nil, "archive list --json", `"active":true`, `"position":64`)
	s.expect(0, "archive replay 0", "one\n", "to position 64")
	s.shows(nil, "doctor", "archive 42 has 1 active recordings", "free in "+dir)
	scrape := httptest.NewRecorder()
	aeronprom.Handler(s.dir).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	const labels = `{archive_id="42",channel="aeron:ipc",recording_id="0",stream_id="1001"}`
	if !containsAll(scrape.Body.String(), "aeron_archive_recording_position_bytes_total"+labels+" 64", "aeron_archive_recording_lag_bytes"+labels+" 0") {
		t.Errorf("the metrics lack the recording:\n%s", scrape.Body)
	}

	var out transcript
	follower := s.start(nil, &out, "archive", "replay", "0", "--follow")
	s.awaits(&out, "one\n")
	s.send(p, "two")
	s.awaits(&out, "one\ntwo\n")
	s.check(p.Close())
	if follower.wait() != 0 {
		t.Errorf("exit %d: %s", follower.wait(), &follower.stderr)
	}
}

func TestArchiveServesAClientOfAnotherDriver(t *testing.T) {
	t.Parallel()
	s, _ := launchSite(t, driver.Config{})
	_, ready := s.serveArchive(t.TempDir(), "--control-channel=aeron:udp?endpoint=127.0.0.1:0")
	remote := " --control-channel " + ready[strings.LastIndexByte(ready, ' ')+1:]
	far, _ := launchSite(t, driver.Config{})
	channel, text := aerontest.UDPChannel(t), numberedLines(50)
	far.expect(0, "archive record --channel aeron-spy:"+channel+remote)
	far.expect(0, "archive list"+remote, "subscribed to stream 1001 of aeron-spy:")
	s.expect(0, "archive record --stop --channel aeron-spy:"+channel)
	far.expect(0, "archive record --channel "+channel+remote)
	s.recordText(text, "--channel", channel)
	if o := far.expect(0, "archive replay 0"+remote); o.stdout != text {
		t.Errorf("replayed %d bytes, want %d", len(o.stdout), len(text))
	}
	far.expect(exitFailure, "archive list --timeout 1ms", "no archive uses the driver")
}

func TestDamageFailsReplayAndVerify(t *testing.T) {
	t.Parallel()
	s, _ := launchSite(t, driver.Config{})
	dir, text := t.TempDir(), "first\nsecond\nthird\n"
	s.serveArchive(dir)
	s.expect(0, "archive record")
	s.recordText(text)
	s.recordText(text)
	s.expect(0, "archive verify --archive-dir "+dir, "recordings: 2, damaged: 0; 384 B")

	segment := filepath.Join(dir, "1-0.rec")
	content, err := os.ReadFile(segment)
	s.check(err)
	s.check(os.WriteFile(segment, bytes.Replace(content, []byte("second"), []byte("secxnd"), 1), 0o600))
	s.expect(exitFailure, "archive verify --json --archive-dir "+dir, `"damage":"recording 1`, "position 64")
	s.expect(0, "archive verify 0 --archive-dir "+dir, "recordings: 1, damaged: 0")
	s.expect(exitFailure, "archive verify 2 --archive-dir "+dir, "unknown recording id: 2")
	s.expect(exitFailure, "archive verify --archive-dir "+t.TempDir(), "archive.catalog")
	if o := s.expect(exitFailure, "archive replay 1"); o.stdout != "" && o.stdout != "first\n" {
		t.Errorf("replayed %q", o.stdout)
	}
	s.shows(nil, "errors --archive-dir "+dir, "position 64")
	s.shows(nil, "doctor", "position 64", "aeron errors --archive-dir")
}

// settingsOf drops the comments that say where each printed setting came from.
func settingsOf(o outcome) string {
	return regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(o.stdout, "")
}

func TestServeReadsSettingsInOrder(t *testing.T) {
	s, file := site{t, t.TempDir()}, filepath.Join(t.TempDir(), "archive.properties")
	s.check(os.WriteFile(file, []byte("\ufeffaeron.archive.dir = from file \r\naeron.archive.id: 1\r\naeron.archive.file.sync.level=2\r\n"+
		"aeron.archive.max.concurrent.replays=1\r\naeron.archive.control.channel.enabled=false\r\naeron.term.buffer.length=1m\r\n"), 0o600))
	t.Setenv("AERON_ARCHIVE_ID", "2")
	t.Setenv("AERON_ARCHIVE_MAX_CONCURRENT_REPLAYS", "2")
	printed := s.expect(0, "archive serve --print --embed-driver "+file+" -Daeron.archive.max.concurrent.replays=0 -D aeron.archive.retention.max.age=1h "+
		"--retention-max-age 2days --retention-max-bytes 1TB --control-channel aeron:udp?endpoint=127.0.0.1:8010",
		"dir=from file\n", "level=all\n", "archive.id=2\n", "replays=0\n", "age=48h0m0s\n", "bytes=1024g\n",
		"channel=aeron:udp?endpoint=127.0.0.1:8010\n", "aeron.term.buffer.length=1m\n")

	t.Setenv("AERON_ARCHIVE_MAX_CONCURRENT_REPLAYS", "")
	s.check(os.WriteFile(file, []byte(printed.stdout), 0o600))
	if again := s.expect(0, "archive serve --print --embed-driver --config "+file); settingsOf(again) != settingsOf(printed) || again.stderr != "" {
		t.Errorf("the printed settings read back as %v", &again)
	}
	s.expect(0, "archive serve --print -Darchive.dir=x", "the nearest is aeron.archive.dir")
	s.expect(0, "archive serve --print -Daeron.archive.retention.age=1h", "the nearest is aeron.archive.retention.max.age")
}

func TestArchiveCommandsRefuseBadUsage(t *testing.T) {
	s := site{t, t.TempDir()}
	for command, want := range map[string]string{
		"lsit":                                   `unknown command "lsit"`,
		"serve --archive-dir=":                   "--archive-dir is empty",
		"serve -Daeron.archive.dir":              "takes name=value",
		"serve --file-sync-level=always":         "none, data or all",
		"serve --control-channel=127.0.0.1:8010": "aeron.archive.control.channel",
		"serve --tls-ca=ca.pem":                  "add --embed-driver",
		"serve --embed-driver -Daeron.tls.ca=":   "is empty",
		"serve -Daeron.archive.authenticator.supplier=com.example.Guard": "Java classes cannot be loaded",
		"record --channel=ipc":            "ipc",
		"serve --retention-max-bytes=500": "as in 500g",
		"serve --archive-dir=~/history":   "full path",
		"replay":                          "give the id",
		"replay latest":                   "not a recording's id",
		"replay 0 --count=0":              "--count",
		"verify":                          "--archive-dir",
	} {
		s.expect(exitUsage, "archive "+command, want)
	}
}

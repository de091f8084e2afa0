package server_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/archive/server"
)

func TestLoadUpstreamProperties(t *testing.T) {
	w := &world{TB: t}
	var cfg server.Config
	notes := must(cfg.Load(map[string]string{
		"aeron.archive.file.sync.level":             "0",
		"AERON_ARCHIVE_SEGMENT_FILE_LENGTH":         "1m",
		"aeron.archive.record.checksum":             "io.aeron.archive.checksum.Crc32c",
		"aeron.archive.retention.max.age":           "7d",
		"aeron.archive.low.storage.space.threshold": "0",
		"aeron.archive.control.channel":             "aeron:udp?endpoint=localhost:8010",
		"aeron.archive.control.channel.enabled":     "false",
		"aeron.archive.threading.mode":              "SHARED",
		"aeron.archive.dirr":                        "x",
		"aeron.term.buffer.length":                  "not the archive's",
	}))(w)
	equal(w, "the settings",
		[...]any{cfg.Sync, cfg.SegmentLength, cfg.Checksum, cfg.MaxAge, cfg.LowStorageThreshold, cfg.ControlChannel},
		[...]any{server.SyncNone, 1 << 20, server.CRC32C, 7 * 24 * time.Hour, int64(server.Zero), ""})
	equal(w, "notes", len(notes), 2)
	equal(w, "the nearest name is offered", strings.HasSuffix(notes[0], "aeron.archive.dir"), true)
	w.ok(cfg.Check())
}

func TestBadSettingsAreNamed(t *testing.T) {
	w := &world{TB: t}
	for name, value := range map[string]string{
		"segment.file.length": "100k", "file.sync.level": "3", "replay.checksum": "frame", "control.channel": "aeron:ipc",
		"recording.events.enabled": "true", "authenticator.supplier": "com.example.Guard", "retention.max.age": "-1h",
	} {
		w.fails(errOf(new(server.Config).Load(map[string]string{"aeron.archive." + name: value})), nil, name)
	}
	w.fails(server.Config{MaxReplays: -3, Sync: "often"}.Check(), nil, "Config.MaxReplays", "Config.Sync")
}

func TestMarkFileElsewhere(t *testing.T) {
	w := newWorld(t, server.Config{MarkFileDir: filepath.Join(t.TempDir(), "marks")})
	link := filepath.Join(w.cfg.Dir, "archive-mark.lnk")
	equal(w, "the link", string(must(os.ReadFile(link))(w)), w.cfg.MarkFileDir)
	second := w.cfg
	second.MarkFileDir = t.TempDir()
	w.fails(errOf(server.Launch(w.ctx, second)), nil, "another archive is using")
	equal(w, "the link after a refusal", string(must(os.ReadFile(link))(w)), w.cfg.MarkFileDir)

	// Upstream's Archive takes no lock. Its mark file has a recent activity time, and nothing of ours at the end of the header.
	mark := filepath.Join(w.cfg.MarkFileDir, "archive-mark.dat")
	live := must(os.ReadFile(mark))(w)
	w.ok(w.server.Close())
	clear(live[8<<10-8:])
	binary.LittleEndian.PutUint64(live[16:], uint64(time.Now().Add(patience).UnixMilli()))
	w.ok(os.WriteFile(mark, live, 0o644))
	w.fails(errOf(server.Launch(w.ctx, second)), nil, "another archive is using")

	w.ok(os.Remove(mark))
	w.cfg.MarkFileDir = ""
	w.launch()
	w.fails(errOf(os.Stat(link)), os.ErrNotExist)
}

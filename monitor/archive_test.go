package monitor

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/markfile"
)

func words(values ...int64) (key []byte) {
	for _, v := range values {
		key = binary.LittleEndian.AppendUint64(key, uint64(v))
	}
	return key
}

// recordingKey has upstream's layout, in which the archive's id follows the source identity.
func recordingKey(recordingID int64, sessionID int32, source string, archiveID int64) []byte {
	key := words(recordingID, int64(len(source))<<32|int64(uint32(sessionID)))
	return append(append(key, source...), words(archiveID)...)
}

func TestArchivesAreToldApartByTheirIDs(t *testing.T) {
	f := newFixture(t, t.TempDir())
	for id, value := range map[int64]int64{0: 1, 1 << 40: 2} {
		f.counter(counters.Spec{TypeID: counters.TypeArchiveSessions, Key: words(id)}, value)
		f.counter(counters.Spec{TypeID: counters.TypeArchiveWriteBytes, Key: words(id)}, 100*value)
	}
	f.counter(counters.Spec{
		TypeID: counters.TypeRecordingPosition, Key: recordingKey(5, -9, "10.0.0.1:4000", 1<<40),
		Label: "rec-pos: 5 -9 7 aeron:ipc?alias=two words - archiveId=1099511627776",
	}, 4096)
	f.counter(counters.Spec{TypeID: counters.TypeRecordingPosition, Key: recordingKey(6, 1, "aeron:ipc", 3)}, 64) // its archive is closing
	s, err := New(f.dir).Snapshot()
	f.check(err)
	s.Streams = []Stream{{StreamKey: StreamKey{-9, 7}, Position: 5120}}
	want := []Archive{
		{ID: 0, ControlSessions: 1, WrittenBytes: 100, Recordings: []ActiveRecording{}},
		{ID: 1 << 40, ControlSessions: 2, WrittenBytes: 200, Recordings: []ActiveRecording{{5, StreamKey{-9, 7}, "aeron:ipc?alias=two words", 4096, 1024}}},
	}
	if got := s.Archives(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDiagnoseReportsAnArchivesSpaceAndErrors(t *testing.T) {
	f, dir, markDir := newFixture(t, t.TempDir()), t.TempDir(), t.TempDir()
	f.counter(counters.Spec{TypeID: counters.TypeArchiveSessions, Key: words(4)}, 0)
	logged := f.counter(counters.Spec{TypeID: counters.TypeArchiveErrors, Key: words(4)}, 0)
	free := f.counter(counters.Spec{
		TypeID: counters.TypeArchiveFreeSpace, Key: words(4, 128<<20), Label: counters.ArchiveDirLabel + dir + counters.ArchiveIDLabel + "4",
	}, 1<<30)
	expect := func(severity Severity, part string) {
		t.Helper()
		var last Finding
		for _, finding := range New(f.dir).Diagnose() {
			if finding.Check == "archive" {
				last = finding
			}
		}
		if last.Severity != severity || !strings.Contains(fmt.Sprint(last), part) {
			t.Errorf("got %v, want %s with %q", last, severity, part)
		}
	}
	expect(OK, "1024 MiB are free in "+dir)
	free.Set(200 << 20)
	expect(Warning, "has 200 MiB free")
	free.Set(128 << 20)
	expect(Problem, "retention")

	logged.Set(3)
	expect(Warning, "logged: 3") // the log is out of reach
	mark, err := markfile.Create(filepath.Join(markDir, "archive-mark.dat"), nil, 1)
	f.check(err)
	defer mark.Close()
	mark.Record("recording 2 is damaged\nat length")
	f.check(os.WriteFile(filepath.Join(dir, "archive-mark.lnk"), []byte(markDir), 0o600))
	expect(Warning, "recording 2 is damaged run aeron errors --archive-dir "+dir)
}

package monitor

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/markfile"
)

// Archive is an Aeron Archive, this module's or upstream's, that uses the driver.
type Archive struct {
	ID int64 `json:"id"`
	// Storage is nil for upstream's Archive, which does not report it.
	Storage *ArchiveStorage `json:"storage,omitempty"`

	// ControlSessions and Replays count those that are open now.
	ControlSessions int64             `json:"control_sessions"`
	Replays         int64             `json:"replays"`
	Recordings      []ActiveRecording `json:"recordings"` // by id

	// These count from the start of the archive.
	Errors       int64         `json:"errors"`
	WrittenBytes int64         `json:"written_bytes"`
	WriteTime    time.Duration `json:"write_time_ns"`
	MaxWriteTime time.Duration `json:"max_write_time_ns"`
	ReadBytes    int64         `json:"read_bytes"`
	ReadTime     time.Duration `json:"read_time_ns"`
	MaxReadTime  time.Duration `json:"max_read_time_ns"`
}

// ArchiveStorage is where an [Archive] keeps its recordings.
type ArchiveStorage struct {
	Dir       string `json:"dir"` // as the archive's own container sees it
	FreeBytes int64  `json:"free_bytes"`
	// LowThreshold is the free space at which the archive refuses to start recordings.
	LowThreshold int64 `json:"low_threshold_bytes"`
}

// ActiveRecording is a recording that an [Archive] is writing.
type ActiveRecording struct {
	ID int64 `json:"id"`
	StreamKey
	Channel string `json:"channel"` // cut if it is over some 300 bytes
	// Position is how far the stream has been recorded.
	Position int64 `json:"position"`
	// Lag is how many bytes the driver has of the stream beyond Position.
	Lag int64 `json:"lag"`
}

// Archives returns the archives that used the driver, in order of id.
func (s *Snapshot) Archives() []Archive {
	byID := map[int64]*Archive{}
	for i := range s.Counters {
		if c := &s.Counters[i]; c.TypeID == counters.TypeArchiveSessions { // every archive has one of these
			byID[keyInt64(c, 0)] = &Archive{ID: keyInt64(c, 0), Recordings: []ActiveRecording{}}
		}
	}
	if len(byID) == 0 {
		return nil
	}
	positions := make(map[StreamKey]int64, len(s.Streams))
	for i := range s.Streams {
		positions[s.Streams[i].StreamKey] = s.Streams[i].Position
	}
	for i := range s.Counters {
		c := &s.Counters[i]
		if c.TypeID == counters.TypeRecordingPosition {
			if r, archiveID := activeRecording(c); byID[archiveID] != nil {
				r.Lag = max(positions[r.StreamKey]-r.Position, 0)
				byID[archiveID].Recordings = append(byID[archiveID].Recordings, r)
			}
		} else if a := byID[keyInt64(c, 0)]; a != nil {
			a.take(c)
		}
	}
	archives := make([]Archive, 0, len(byID))
	for _, a := range byID {
		slices.SortFunc(a.Recordings, func(a, b ActiveRecording) int { return cmp.Compare(a.ID, b.ID) })
		archives = append(archives, *a)
	}
	slices.SortFunc(archives, func(a, b Archive) int { return cmp.Compare(a.ID, b.ID) })
	return archives
}

// archiveClients returns the ids of the driver's clients that are archives.
func archiveClients(list []Counter) map[int64]bool {
	ids := map[int64]bool{}
	for i := range list {
		if list[i].TypeID == counters.TypeArchiveSessions {
			ids[list[i].OwnerID] = true
		}
	}
	return ids
}

// take fills in the field that a counter stands for, if there is one.
func (a *Archive) take(c *Counter) {
	switch c.TypeID {
	case counters.TypeArchiveErrors:
		a.Errors = c.Value
	case counters.TypeArchiveSessions:
		a.ControlSessions = c.Value
	case counters.TypeArchiveReplays:
		a.Replays = c.Value
	case counters.TypeArchiveWriteBytes:
		a.WrittenBytes = c.Value
	case counters.TypeArchiveWriteTime:
		a.WriteTime = time.Duration(c.Value)
	case counters.TypeArchiveMaxWrite:
		a.MaxWriteTime = time.Duration(c.Value)
	case counters.TypeArchiveReadBytes:
		a.ReadBytes = c.Value
	case counters.TypeArchiveReadTime:
		a.ReadTime = time.Duration(c.Value)
	case counters.TypeArchiveMaxRead:
		a.MaxReadTime = time.Duration(c.Value)
	case counters.TypeArchiveFreeSpace:
		a.Storage = &ArchiveStorage{withoutArchiveID(strings.TrimPrefix(c.Label, counters.ArchiveDirLabel)), c.Value, keyInt64(c, 8)}
	}
}

// keyInt64 reads 64 bits of a counter's key, whose trailing zeros have been cut off.
func keyInt64(c *Counter, offset int) int64 {
	var word [8]byte
	copy(word[:], c.Key[min(offset, len(c.Key)):])
	return int64(binary.LittleEndian.Uint64(word[:]))
}

func withoutArchiveID(label string) string {
	if i := strings.LastIndex(label, counters.ArchiveIDLabel); i >= 0 {
		return label[:i]
	}
	return label
}

// activeRecording decodes a recording's position counter, whose label is "rec-pos: RECORDING SESSION STREAM CHANNEL".
func activeRecording(c *Counter) (r ActiveRecording, archiveID int64) {
	r = ActiveRecording{ID: keyInt64(c, 0), StreamKey: StreamKey{SessionID: int32(keyInt64(c, 8))}, Position: c.Value}
	if words := strings.SplitN(withoutArchiveID(c.Label), " ", 5); len(words) == 5 {
		streamID, _ := strconv.ParseInt(words[3], 10, 32)
		r.StreamID, r.Channel = int32(streamID), words[4]
	}
	sourceLength := uint8(keyInt64(c, 12))
	return r, keyInt64(c, 16+int(sourceLength))
}

// ArchiveErrors returns the error log of the archive that keeps its recordings in dir, oldest first. The
// archive need not be running. If the log is damaged, it also returns what precedes the damage.
func ArchiveErrors(dir string) ([]Error, error) {
	link := filepath.Join(dir, "archive-mark.lnk") // names another directory that holds the mark file
	if info, err := os.Stat(link); err == nil && info.Mode().IsRegular() && info.Size() <= maxPathLength {
		elsewhere, err := os.ReadFile(link)
		if err != nil {
			return nil, err
		}
		dir = strings.TrimSpace(string(elsewhere))
	}
	entries, err := markfile.ReadErrors(filepath.Join(dir, "archive-mark.dat"))
	return errorsOf(entries), err
}

const maxPathLength = 4096

// checkArchives returns a finding for each archive, and one more for each thing that is wrong with it.
func checkArchives(archives []Archive) (findings []Finding) {
	for _, a := range archives {
		name := fmt.Sprintf("archive %d", a.ID)
		summary := fmt.Sprintf("%s has %d active recordings, %d replays and %d clients", name, len(a.Recordings), a.Replays, a.ControlSessions)
		if s := a.Storage; s != nil {
			summary += fmt.Sprintf("; %d MiB are free in %s", s.FreeBytes>>20, s.Dir)
		}
		findings = append(findings, Finding{OK, "archive", summary, ""})
		if s := a.Storage; s != nil && s.FreeBytes/2 <= s.LowThreshold {
			f := Finding{
				Warning, "archive", fmt.Sprintf("%s has %d MiB free, and starts no recording at %d MiB or less", name, s.FreeBytes>>20, s.LowThreshold>>20),
				"free space in " + s.Dir + ", purge recordings, or set aeron.archive.retention.max.bytes",
			}
			if s.FreeBytes <= s.LowThreshold {
				f.Severity = Problem
			}
			findings = append(findings, f)
		}
		if detail, remedy := a.recentErrors(); detail != "" {
			findings = append(findings, Finding{Warning, "archive", name + ": " + detail, remedy})
		}
	}
	return findings
}

// recentErrors returns nothing if the archive has logged no error lately. Where its log is out of reach, every error counts.
func (a Archive) recentErrors() (detail, remedy string) {
	if a.Errors == 0 {
		return "", ""
	}
	dir := "PATH"
	if a.Storage != nil {
		dir = a.Storage.Dir
		if list, err := ArchiveErrors(dir); err == nil && len(list) > 0 {
			return latestError(list), "run aeron errors --archive-dir " + dir
		}
	}
	return fmt.Sprintf("errors and warnings logged: %d", a.Errors), "run aeron errors --archive-dir " + dir
}

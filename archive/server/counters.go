package server

import (
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/version"
)

// counterSet holds the counters that last as long as the archive.
type counterSet struct {
	errors, sessions, recordings, replays, freeSpace *aeron.Counter
	writes, reads                                    ioCounters
}

// ioCounters measure one direction of the disk.
type ioCounters struct{ longest, bytes, time *aeron.Counter }

func (c *ioCounters) add(bytes int, took time.Duration) {
	c.bytes.Add(int64(bytes))
	c.time.Add(int64(took))
	for longest := c.longest.Get(); int64(took) > longest && !c.longest.IsClosed(); longest = c.longest.Get() {
		c.longest.CompareAndSwap(longest, int64(took))
	}
}

func (s *Server) addCounters(ctx context.Context) error {
	id := binary.LittleEndian.AppendUint64(nil, uint64(s.id))
	dir, err := filepath.Abs(s.cfg.Dir)
	if err != nil {
		return err
	}
	c := &s.counters
	for _, counter := range []struct {
		field  **aeron.Counter
		typeID int32
		name   string
	}{
		{&c.sessions, counters.TypeArchiveSessions, "Archive Control Sessions"},
		{&c.errors, counters.TypeArchiveErrors, "Archive Errors"},
		{&c.recordings, counters.TypeArchiveRecordings, "Archive Recording Sessions"},
		{&c.replays, counters.TypeArchiveReplays, "Archive Replay Sessions"},
		{&c.writes.longest, counters.TypeArchiveMaxWrite, "archive-recorder max write time in ns"},
		{&c.writes.bytes, counters.TypeArchiveWriteBytes, "archive-recorder total write bytes"},
		{&c.writes.time, counters.TypeArchiveWriteTime, "archive-recorder total write time in ns"},
		{&c.reads.longest, counters.TypeArchiveMaxRead, "archive-replayer max read time in ns"},
		{&c.reads.bytes, counters.TypeArchiveReadBytes, "archive-replayer total read bytes"},
		{&c.reads.time, counters.TypeArchiveReadTime, "archive-replayer total read time in ns"},
		{&c.freeSpace, counters.TypeArchiveFreeSpace, counters.ArchiveDirLabel + dir},
	} {
		key, label := id, control.CounterLabel(counter.name, s.id)
		switch counter.typeID {
		case counters.TypeArchiveErrors:
			// The driver has answered for the first counter, so it has also freed those of an archive that has just closed.
			if _, taken := s.client.FindCounter(counters.TypeArchiveErrors, id); taken {
				return fmt.Errorf("another archive on the driver in %s has the id %d", s.client.Dir(), s.id)
			}
			label += " " + version.Label()
		case counters.TypeArchiveFreeSpace:
			key = binary.LittleEndian.AppendUint64(key, uint64(s.cfg.LowStorageThreshold))
		}
		if *counter.field, err = s.client.AddCounter(ctx, counter.typeID, key, label); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) showFreeSpace() {
	if free, err := s.store.FreeSpace(); err == nil {
		s.counters.freeSpace.Set(free)
	}
}

// addPositionCounter adds the counter by which clients find a recording and follow its progress.
func (s *Server) addPositionCounter(r *recorder) (*aeron.Counter, error) {
	const otherFields = 8 + 4 + 4 + 8
	source, session := r.image.SourceIdentity(), r.image.SessionID()
	source = source[:min(len(source), aeron.MaxCounterKeyLength-otherFields)]
	key := binary.LittleEndian.AppendUint64(nil, uint64(r.id))
	key = binary.LittleEndian.AppendUint32(key, uint32(session))
	key = binary.LittleEndian.AppendUint32(key, uint32(len(source)))
	key = binary.LittleEndian.AppendUint64(append(key, source...), uint64(s.id))
	name := fmt.Sprintf("rec-pos: %d %d %d %s", r.id, session, r.sub.request.StreamID, r.sub.stripped)
	return s.client.AddCounter(s.life, counters.TypeRecordingPosition, key, control.CounterLabel(name, s.id))
}

//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/internal/testkit/workload"
)

const (
	recordedTerm      = 4 << 20
	recordedChannel   = "aeron:ipc?term-length=4m"
	recordedStream    = 1
	firstReplayStream = 1000 // far above the control streams, which are on IPC too
)

// archiveCells compare our archive with upstream's, each with its own driver and clients.
func archiveCells(seed uint64) []cell {
	against := func(name string, l archiveLoad, g goal) cell {
		return between("archive/"+name, l.side(ours), l.side(theirJava), g)
	}
	record := func(name string, l archiveLoad, g goal) cell {
		c := against(name, l, g)
		c.stretch = 3 // long beside a sync, and short enough that the disk soon catches up
		return c
	}
	mix, short := mixedSizes(seed, usualMix), mixedSizes(seed, 200)
	return []cell{
		record("record-8-synced", archiveLoad{streams: 8, sizes: mix, synced: true}, rate.times(2)),
		record("record-8-synced-mixed-200", archiveLoad{streams: 8, sizes: short, synced: true}, rate.times(2)),
		record("record-1-synced", archiveLoad{streams: 1, sizes: mix, synced: true}, rate.shown()),
		record("record-8-unsynced", archiveLoad{streams: 8, sizes: mix}, rate.times(1.3)),
		record("record-8-unsynced-mixed-200", archiveLoad{streams: 8, sizes: short}, rate.times(1.3)),
		record("record-1-unsynced", archiveLoad{streams: 1, sizes: mix}, rate.times(1.3)),
		against("replay-ipc", archiveLoad{streams: 1, sizes: mix, replay: true}, rate.times(1.3)),
		against("replay-ipc-mixed-200", archiveLoad{streams: 1, sizes: short, replay: true}, rate.times(1.3)),
		against("replay-ipc-from-disk", archiveLoad{streams: 1, sizes: mix, replay: true, cold: true}, rate.shown()),
		against("replay-udp", archiveLoad{streams: 1, sizes: mix, replay: true, medium: unicast}, rate.times(3)),
		against("idle-8-recordings", archiveLoad{streams: 8, synced: true}, cpu.reaches(0.01)).long(),
	}
}

// An archiveLoad records streams, or replays one. Without sizes the streams are idle.
type archiveLoad struct {
	streams int
	sizes   []int // that each fit a frame
	synced  bool  // at level 1
	replay  bool
	cold    bool   // the recording is dropped from the page cache before each replay
	medium  medium // of the replay
}

func (l archiveLoad) side(implementation string) side {
	return side{implementation, []string{implementation}, func(ctx context.Context, r *rig) (trial, error) {
		s := &archiveSession{archiveLoad: l, rig: r, implementation: implementation, positions: make([]int64, l.streams)}
		return s.open(ctx)
	}}
}

// An archiveSession is an archiveLoad that is running on a rig.
type archiveSession struct {
	archiveLoad

	rig                   *rig
	implementation        string
	driverDir, archiveDir string
	publisher, subscriber workload.Worker
	replayChannel         string
	replayStream          int32 // a new one for each round

	client    *aeron.Client
	control   *archive.Client // only during a turn
	positions []int64         // of the publishers
	messages  int64           // in the last flood
}

func (s *archiveSession) open(ctx context.Context) (t trial, err error) {
	if err = s.startArchive(ctx); err == nil {
		err = s.startRecording(ctx)
	}
	switch {
	case err != nil:
		return t, err
	case s.sizes == nil:
		s.rig.settle = crowdSettleTime
		return trial{round: s.rest}, s.disconnect()
	case s.replay:
		return trial{prepare: s.prepareReplay, round: s.replayAll}, s.startReplaying(ctx)
	default:
		return trial{prepare: s.connect, round: s.record, tidy: s.purge}, s.disconnect()
	}
}

func (s *archiveSession) startArchive(ctx context.Context) (err error) {
	r := s.rig
	if s.archiveDir, err = os.MkdirTemp(r.dir, "archive-"); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { os.RemoveAll(s.archiveDir) })
	if s.driverDir, err = r.driver(ctx, s.implementation, nil); err != nil {
		return err
	}
	level := map[bool]string{false: "0", true: "1"}[s.synced]
	settings := []string{"aeron.dir=" + s.driverDir, "aeron.archive.dir=" + s.archiveDir, "aeron.archive.file.sync.level=" + level}
	if s.implementation == theirJava {
		settings = append(settings, "aeron.archive.catalog.file.sync.level="+level,
			"aeron.archive.control.channel.enabled=false",
			"aeron.archive.control.response.channel=aeron:ipc", "aeron.archive.replication.channel=aeron:ipc")
	}
	p, err := r.implementations[s.implementation].Archive.Start(nil, slices.Concat(outlastStops, settings, r.settings)...)
	if err != nil {
		return err
	}
	r.own(p, p.Kill)
	r.cleanups = append(r.cleanups, func() { r.signal(unix.SIGCONT); _ = s.disconnect() })
	if err := s.connect(ctx); err != nil {
		return p.Explain(err)
	}
	return nil
}

// connect opens the benchmark's control session, which would not outlast the archive's being stopped.
func (s *archiveSession) connect(ctx context.Context) (err error) {
	if s.client, err = aeron.Connect(ctx, aeron.Config{Dir: s.driverDir}); err != nil {
		return err
	}
	s.control, err = archive.Connect(ctx, s.client, archive.Config{Timeout: patience})
	return err
}

func (s *archiveSession) disconnect() (err error) {
	if s.control != nil {
		err = s.control.Close()
	}
	if s.client != nil {
		err = errors.Join(err, s.client.Close())
	}
	s.control, s.client = nil, nil
	return err
}

func (s *archiveSession) startRecording(ctx context.Context) (err error) {
	if _, err = s.control.StartRecording(ctx, archive.Source{Channel: recordedChannel, StreamID: recordedStream}); err != nil {
		return err
	}
	if s.publisher, err = s.rig.worker(s.implementation, s.driverDir, nil); err != nil {
		return err
	}
	for range s.streams {
		if _, err := s.publisher.Call(ctx, "publish channel=%s stream=%d exclusive=true", recordedChannel, recordedStream); err != nil {
			return err
		}
	}
	for {
		recordings, err := s.control.ListRecordings(ctx, 0, s.streams)
		if err != nil || len(recordings) == s.streams {
			return err
		}
	}
}

func (s *archiveSession) flood() workload.Flood {
	return workload.Flood{Send: "send", Receive: "poll", Sizes: s.sizes, Senders: 1, SendIdle: workload.Backoff, ReceiveIdle: workload.Yield, ReadWhole: true}
}

// record floods the streams, and waits until the archive reports all of it as recorded.
func (s *archiveSession) record(ctx context.Context, length time.Duration) (result, error) {
	start := time.Now()
	counts, err := s.publisher.Send(ctx, s.flood(), length)
	if err != nil {
		return result{}, err
	}
	// Working out where the streams end takes a while, and so the archive is watched meanwhile.
	published := make(chan int64, 1)
	go func() { published <- s.advance(counts) }()
	var reached time.Time
	for last, target := int64(-1), int64(-1); target < 0 || last < target; {
		recorded, err := s.recorded(ctx)
		if err != nil {
			return result{}, err
		}
		if recorded != last {
			last, reached = recorded, time.Now()
		}
		select {
		case target = <-published:
		case <-time.After(time.Millisecond):
		}
	}
	return rateResult(float64(s.messages) / reached.Sub(start).Seconds()), nil
}

// advance moves the publishers' positions past a flood, and returns their sum.
func (s *archiveSession) advance(counts []int64) (sum int64) {
	const frameHeader = 32
	s.messages = 0
	for i, count := range counts {
		position := s.positions[i]
		for n := range int(count) {
			space := int64(frameHeader+s.sizes[n%len(s.sizes)]+frameHeader-1) &^ (frameHeader - 1)
			if left := recordedTerm - position%recordedTerm; space > left {
				position += left
			}
			position += space
		}
		s.positions[i] = position + frameHeader // the empty message that ends a flood
		sum, s.messages = sum+s.positions[i], s.messages+count
	}
	return sum
}

// recorded returns the sum of the recorded positions.
func (s *archiveSession) recorded(ctx context.Context) (sum int64, err error) {
	for id := range int64(s.streams) {
		position, err := s.control.RecordedPosition(ctx, id)
		if err != nil {
			return 0, err
		}
		sum += position
	}
	return sum, nil
}

// purge deletes the full segments, and lets the disk finish its work before the other side's turn.
func (s *archiveSession) purge(ctx context.Context) error {
	recordings, err := s.control.ListRecordings(ctx, 0, s.streams)
	for _, r := range recordings {
		var end int64
		if end, err = s.control.RecordedPosition(ctx, r.ID); err != nil {
			return err
		}
		if base := end - end%int64(r.SegmentLength); base > r.StartPosition {
			if _, err := s.control.PurgeSegments(ctx, r.ID, base); err != nil {
				return err
			}
		}
	}
	for files := s.streams + 1; err == nil && files > s.streams; err = pause(ctx, time.Millisecond) {
		segments, _ := filepath.Glob(filepath.Join(s.archiveDir, "*.rec*"))
		files = len(segments)
	}
	return errors.Join(err, s.disconnect(), syncDisk(s.archiveDir))
}

func syncDisk(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}

// startReplaying makes the recording that every round replays, and its subscriber.
func (s *archiveSession) startReplaying(ctx context.Context) (err error) {
	if _, err := s.record(ctx, 2*s.rig.length); err != nil {
		return err
	}
	dir := s.driverDir
	if s.replayChannel = "aeron:ipc"; s.medium != ipc {
		ports, err := freePorts(1)
		if err != nil {
			return err
		}
		s.replayChannel = fmt.Sprintf("aeron:udp?endpoint=127.0.0.1:%d", ports[0])
		if dir, err = s.rig.driver(ctx, s.implementation, nil); err != nil {
			return err
		}
	}
	s.subscriber, err = s.rig.worker(s.implementation, dir, nil)
	return errors.Join(err, s.disconnect(), syncDisk(s.archiveDir))
}

func (s *archiveSession) prepareReplay(ctx context.Context) error {
	segments, _ := filepath.Glob(filepath.Join(s.archiveDir, "*.rec"))
	for i := 0; s.cold && i < len(segments); i++ {
		f, err := os.Open(segments[i])
		if err != nil {
			return err
		}
		if err := errors.Join(unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED), f.Close()); err != nil {
			return err
		}
	}
	s.replayStream = max(s.replayStream+1, firstReplayStream)
	if _, err := s.subscriber.Call(ctx, "subscribe channel=%s stream=%d", s.replayChannel, s.replayStream); err != nil {
		return err
	}
	return s.connect(ctx)
}

// replayAll is timed from the request to the last delivery.
func (s *archiveSession) replayAll(ctx context.Context, _ time.Duration) (result, error) {
	start := time.Now()
	if _, err := s.control.StartReplay(ctx, archive.ReplayConfig{Length: s.positions[0], Channel: s.replayChannel, StreamID: s.replayStream}); err != nil {
		return result{}, err
	}
	if _, err := s.subscriber.Call(ctx, "await images=1"); err != nil {
		return result{}, err
	}
	counts, err := s.subscriber.Receive(ctx, s.flood())
	if err != nil || counts[0] != s.messages {
		return result{}, errors.Join(fmt.Errorf("%v of %d messages were replayed", counts, s.messages), err)
	}
	perSecond := float64(s.messages) / time.Since(start).Seconds()
	_, err = s.subscriber.Call(ctx, "close")
	return rateResult(perSecond), errors.Join(err, s.disconnect())
}

// rest counts the CPU time of the driver, the archive and the publisher.
func (s *archiveSession) rest(ctx context.Context, length time.Duration) (result, error) {
	return result{figures: map[figure]float64{}}, pause(ctx, length)
}

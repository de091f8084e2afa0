package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/internal/park"
)

// archiveSession is a connection to the node's archive that lasts for one snapshot.
type archiveSession struct {
	*archive.Client
	ctx     context.Context // ends with the node, the connection, or the archive's report of an error
	end     context.CancelCauseFunc
	started chan int64 // receives the id of the snapshot's recording
}

func (n *node) connectArchive() (_ *archiveSession, err error) {
	a, cfg := &archiveSession{started: make(chan int64, 1)}, n.cfg.Archive
	a.ctx, a.end = context.WithCancelCause(n.ctx)
	cfg.OnError = func(err *archive.Error) { a.end(err) }
	cfg.OnSignal = func(s archive.Signal) {
		switch {
		case s.Kind == archive.SignalStart && len(a.started) == 0:
			a.started <- s.RecordingID
		case s.Kind == archive.SignalStop:
			a.end(fmt.Errorf("the archive stopped recording %d at position %d", s.RecordingID, s.Position))
		}
	}
	if a.Client, err = archive.Connect(n.ctx, n.client, cfg); err != nil {
		a.end(err)
		return nil, err
	}
	n.background.Go(func() {
		<-a.Done()
		a.end(a.Err())
	})
	return a, nil
}

// explain replaces the error of a call that the session's end interrupted with the cause of that.
func (a *archiveSession) explain(err error) error {
	if a.ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return context.Cause(a.ctx)
	}
	return err
}

// takeSnapshot answers the consensus module's request for a snapshot. The node outlives one that fails, unless its disk is full.
func (n *node) takeSnapshot() error {
	c, start := &n.cluster, time.Now()
	defer n.monitor.waitFor("a snapshot to be written")()
	id, err := n.recordSnapshot()
	n.monitor.snapshots.add(time.Since(start))
	if c.err != nil || n.ctx.Err() != nil {
		return cmp.Or(c.err, context.Cause(n.ctx))
	}
	if err != nil {
		id, err = codec.None, fmt.Errorf("the snapshot at position %d failed: %w", c.position, err)
	}
	if ackErr := c.consensus.ack(c.position, c.time, id); ackErr != nil || errors.Is(err, archive.CodeStorageSpace) {
		return cmp.Or(err, ackErr)
	}
	if err != nil {
		n.monitor.warn(err)
	}
	return nil
}

// recordSnapshot returns the id of a recording that holds the whole snapshot.
func (n *node) recordSnapshot() (id int64, err error) {
	a, err := n.connectArchive()
	if err != nil {
		return 0, err
	}
	defer a.Close()
	pub, err := n.client.AddExclusivePublication(n.ctx, n.cfg.SnapshotChannel, n.cfg.SnapshotStreamID)
	if err != nil {
		return 0, err
	}
	defer pub.Close()
	if id, err = a.startRecording(pub, n.cfg.Archive.Timeout); err != nil {
		return 0, a.explain(err)
	}
	w := &snapshotWriter{frameLength: pub.MaxPayloadLength(), longest: pub.MaxMessageLength(), send: func(msg []byte, seal int64) error {
		return poll(a.ctx, func() (bool, error) {
			_, err := pub.OfferReserved(seal, msg)
			if aeron.Retryable(err) {
				return false, nil
			}
			return true, err
		})
	}}
	if err = n.writeSnapshot(w); err == nil {
		err = poll(a.ctx, func() (bool, error) {
			recorded, err := a.RecordedPosition(a.ctx, id)
			return recorded >= pub.Position(), err
		})
	}
	if err = a.explain(err); err != nil {
		pub.Close()
		a.discard(n.ctx, id, n.cfg.Archive.Timeout)
	}
	return id, err
}

func (a *archiveSession) startRecording(pub *aeron.ExclusivePublication, timeout time.Duration) (int64, error) {
	channel, err := aeron.ParseChannelURI(pub.Channel())
	if err != nil {
		return 0, err
	}
	source := archive.Source{Channel: channel.WithSessionID(pub.SessionID()).String(), StreamID: pub.StreamID(), AutoStop: true}
	if _, err := a.StartRecording(a.ctx, source); err != nil {
		return 0, err
	}
	select {
	case id := <-a.started:
		return id, nil
	case <-a.ctx.Done():
		return 0, context.Cause(a.ctx)
	case <-time.After(timeout):
		return 0, fmt.Errorf("the archive did not start to record %s in %v; it must use the service's driver", source.Channel, timeout)
	}
}

// discard tries to delete the recording of a snapshot that has failed, since nothing else knows of it.
func (a *archiveSession) discard(ctx context.Context, id int64, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, _ = a.StopRecording(ctx, id) // the snapshot's own error is the one to report
	_ = poll(ctx, func() (bool, error) {
		stop, err := a.StopPosition(ctx, id)
		return stop != codec.None, err
	})
	_, _ = a.PurgeRecording(ctx, id)
}

// loadSnapshot restores the state from this service's recording.
func (n *node) loadSnapshot(recordings []int64) error {
	if int(n.cfg.ServiceID) >= len(recordings) {
		return fmt.Errorf("the snapshot at position %d is of %d services, and has none with id %d", n.cluster.position, len(recordings), n.cfg.ServiceID)
	}
	defer n.monitor.waitFor("the snapshot to be read")()
	id := recordings[n.cfg.ServiceID]
	err := n.replaySnapshot(id)
	if refusal, ok := errors.AsType[*archive.Error](err); ok && refusal.Code != archive.CodeMaxReplays &&
		refusal.Code != archive.CodeUnauthorized && refusal.Code != archive.CodeAuthenticationRejected {
		err = damaged("%w", err)
	}
	if err != nil {
		return fmt.Errorf("loading the snapshot of position %d from recording %d: %w", n.cluster.position, id, err)
	}
	return nil
}

func (n *node) replaySnapshot(id int64) error {
	a, err := n.connectArchive()
	if err != nil {
		return err
	}
	defer a.Close()
	recording, err := a.Recording(a.ctx, id)
	if err != nil {
		return a.explain(err)
	}
	end, err := a.RecordedPosition(a.ctx, id)
	if err != nil {
		return a.explain(err)
	} else if end <= recording.StartPosition {
		return damaged("it is empty")
	}
	replay, err := a.Replay(a.ctx, archive.ReplayConfig{
		RecordingID: id, Length: end - recording.StartPosition, Channel: n.cfg.ReplayChannel, StreamID: n.cfg.ReplayStreamID})
	if err != nil {
		return a.explain(err)
	}
	defer replay.Close()
	source := &replaySource{archive: a, image: replay.Image(), end: end, timeout: n.cfg.Archive.Timeout}
	return n.readSnapshot(&snapshotReader{receive: source.receive})
}

// replaySource gives out the messages of a snapshot's replay.
type replaySource struct {
	archive *archiveSession
	image   *aeron.Image
	end     int64
	timeout time.Duration

	assembly assembly
	msg      []byte
	reserved int64
	whole    bool
	err      error
}

func (s *replaySource) onFragment(data []byte, h *aeron.Header) {
	s.msg, s.whole, s.err = s.assembly.add(data, h)
	s.reserved = h.ReservedValue()
}

func (s *replaySource) receive() (msg []byte, reserved int64, err error) {
	var pause park.Pacer
	for s.whole = false; !s.whole; {
		before := s.image.Position()
		if before >= s.end && s.assembly.next == 0 {
			return nil, 0, io.EOF
		} else if before >= s.end {
			return nil, 0, damaged("it is cut short inside a message")
		}
		_, err := s.image.Poll(s.onFragment, 1)
		progress := int(s.image.Position() - before)
		switch {
		case s.err != nil || errors.Is(err, aeron.ErrDamagedLog):
			return nil, 0, damaged("%w", cmp.Or(s.err, err))
		case progress > 0:
		case err != nil || s.archive.ctx.Err() != nil || s.image.IsEndOfStream() || pause.Waited() > s.timeout:
			return nil, 0, s.cutShort()
		}
		pause.Idle(progress)
	}
	return s.msg, s.reserved, nil
}

// cutShort says why the replay has stopped before the end of the recording.
func (s *replaySource) cutShort() error {
	a := s.archive
	// An archive that has died cannot answer. One that has failed to read reports that before it answers.
	if _, err := a.ListRecordings(a.ctx, 0, 1); err != nil {
		return fmt.Errorf("the replay stopped at position %d of %d: %w", s.image.Position(), s.end, a.explain(err))
	}
	return damaged("the replay stopped at position %d of %d", s.image.Position(), s.end)
}

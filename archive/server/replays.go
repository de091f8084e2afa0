package server

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/channels"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// The special lengths of a replay.
const (
	lengthFollow = -1 // to the end, however far that moves
	lengthToNow  = -2 // to the end as it is now
)

// errReplayStopped ends a replay that a client has stopped or left, which is no fault.
var errReplayStopped = errors.New("the replay was stopped")

// startReplay checks a request and starts its replay, which answers once it has a publication.
func (s *Server) startReplay(r control.Request) (err error) {
	p := &replay{server: s, request: r, done: make(chan struct{})}
	p.life, p.abort = context.WithCancelCause(s.life)
	if err := s.admitReplay(p); err != nil {
		p.abort(err)
		return err
	}
	channel, err := p.prepare()
	if err != nil {
		p.release(false)
		return err
	}
	s.running.Go(func() { p.run(channel) })
	return nil
}

func (s *Server) admitReplay(p *replay) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.replays) >= s.cfg.MaxReplays {
		return control.Refusal(archive.CodeMaxReplays, "max concurrent replays reached %d", s.cfg.MaxReplays)
	}
	s.replays[p] = struct{}{}
	return nil
}

// prepare works out the range to replay, opens the recording there, and returns the channel to publish on.
func (p *replay) prepare() (channel channels.Channel, err error) {
	s, r := p.server, &p.request
	d, active, err := s.describe(r.RecordingID)
	if err != nil {
		return channel, err
	}
	if r.Template == codec.BoundedReplay {
		counter, ok := s.client.CounterByID(r.LimitCounterID)
		if !ok {
			return channel, fmt.Errorf("the archive's driver has no counter with id %d to limit the replay", r.LimitCounterID)
		}
		p.bound = &bound{counter: counter}
	}
	p.follow(active, d.StopPosition)
	if err := p.checkStart(d); err != nil {
		return channel, err
	}
	if p.reader, err = s.store.OpenReader(d.ID, r.Position); err != nil {
		return channel, err
	}
	start := p.reader.Position() // retention may have moved the recording's start, until the reader held it
	if p.end, err = p.endOfRange(start); err != nil {
		return channel, err
	}
	if p.blockLength, err = s.blockLength(d, int(r.FileIOMaxLength)); err != nil {
		return channel, err
	}
	if channel, err = s.replayChannel(r, d, start); err != nil {
		return channel, fmt.Errorf("the replay channel: %w", err)
	}
	return channel, nil
}

func (p *replay) checkStart(d store.Descriptor) error {
	switch start := p.request.Position; {
	case start == codec.None:
	case start%aeron.HeaderLength != 0:
		return fmt.Errorf("requested replay start position=%d is not a multiple of FRAME_ALIGNMENT (%d) for recording %d", start, aeron.HeaderLength, d.ID)
	case start < d.StartPosition:
		return control.Refusal(archive.CodeInvalidPosition,
			"requested replay start position=%d is less than recording start position=%d for recording %d", start, d.StartPosition, d.ID)
	case d.StopPosition != codec.None && start >= d.StopPosition:
		return errPastLimit(d.ID, start, d.StopPosition)
	case p.recorder != nil && start > p.recorder.position.Load():
		return errPastLimit(d.ID, start, p.recorder.position.Load())
	}
	return nil
}

func errPastLimit(id, start, limit int64) error {
	return control.Refusal(archive.CodeInvalidPosition,
		"requested replay start position=%d must be less than the limit position=%d for recording %d", start, limit, id)
}

func (p *replay) endOfRange(start int64) (int64, error) {
	id, length := p.request.RecordingID, p.request.Length
	switch limit, _ := p.limit(); {
	case start > limit:
		return 0, errPastLimit(id, start, limit)
	case length == lengthToNow && start == limit:
		return 0, control.Refusal(archive.CodeEmptyRecording, "when replaying and stopping the replay length must be non-zero, recordingId=%d", id)
	case length == lengthToNow:
		return limit, nil
	case length == lengthFollow:
		return math.MaxInt64, nil
	case length < 0:
		return 0, fmt.Errorf("replay length must be positive: length=%d for recording %d", length, id)
	}
	return start + min(length, math.MaxInt64-start), nil
}

// blockLength returns how much a replay reads and publishes at once.
func (s *Server) blockLength(d store.Descriptor, asked int) (int, error) {
	length := min(s.cfg.FileIOMaxLength, maxBlockLength, int(max(d.TermLength/4, d.MTU)))
	if asked <= 0 {
		return length, nil
	}
	if asked < int(d.MTU) {
		return 0, fmt.Errorf("fileIoMaxLength=%d < mtuLength=%d", asked, d.MTU)
	}
	return min(length, asked), nil
}

// replayChannel returns the channel of a publication whose positions are the recorded ones.
func (s *Server) replayChannel(r *control.Request, d store.Descriptor, start int64) (channels.Channel, error) {
	channel, err := channels.Parse(r.Channel)
	if err != nil {
		return channel, err
	}
	termLength := int64(d.TermLength)
	channel = channel.Stripped("eos", "sparse", "linger").WithDefault("linger", int64(s.cfg.ReplayLinger)).
		With("mtu", d.MTU).With("term-length", termLength).With("init-term-id", d.InitialTermID).
		With("term-id", d.InitialTermID+int32(start/termLength)).With("term-offset", start%termLength)
	if channel.IsResponse() && r.Token != codec.None {
		channel = channel.With("response-correlation-id", r.Image.CorrelationID())
	}
	return channel, nil
}

func (s *Server) issueToken(r control.Request) error {
	token, err := r.Session.NewToken(r.RecordingID)
	if err == nil {
		r.OK(token)
	}
	return err
}

func (s *Server) stopReplay(r control.Request) error {
	s.stopReplays(func(p *replay) bool { return p.stream != nil && p.id == r.ID })
	r.OK(0)
	return nil
}

func (s *Server) stopAllReplays(r control.Request) error {
	s.stopReplays(replaysOf(r.RecordingID))
	r.OK(0)
	return nil
}

func replaysOf(id int64) func(*replay) bool {
	return func(p *replay) bool { return id == codec.None || p.request.RecordingID == id }
}

// dropAbandonedReplays ends the replays that have lost their subscribers while they wait for data.
func (s *Server) dropAbandonedReplays() []*replay {
	return s.abortReplays(func(p *replay) bool { return p.connected.Load() && !p.stream.IsConnected() })
}

// stopReplays ends the replays that match, and waits until they have let go of their files.
func (s *Server) stopReplays(match func(*replay) bool) { awaitReplays(s.abortReplays(match)) }

func (s *Server) abortReplays(match func(*replay) bool) (aborted []*replay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range s.replays {
		if match(p) {
			p.abort(errReplayStopped)
			aborted = append(aborted, p)
		}
	}
	return aborted
}

func awaitReplays(replays []*replay) {
	for _, p := range replays {
		<-p.done
	}
}

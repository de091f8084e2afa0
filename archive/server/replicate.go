package server

import (
	"context"
	"sync/atomic"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/replication"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// replica is this archive as the destination of one replication.
type replica struct {
	server  *Server
	request control.Request              // with the replication's id as its correlation id
	sub     atomic.Pointer[subscription] // nil until it has started
	stop    context.CancelCauseFunc
	done    chan struct{}
}

func (s *Server) replicate(r control.Request) error {
	cfg := &s.cfg
	plan, err := replication.NewPlan(r.Request, replication.Settings{
		ReplicationChannel: cfg.ReplicationChannel, ResponseChannel: cfg.ControlResponseChannel, ControlChannel: cfg.ControlChannel,
		ResponseStreamID: cfg.ControlResponseStreamID, Timeout: cfg.MessageTimeout,
	})
	if err != nil {
		return err
	}
	p := &replica{server: s, request: r, done: make(chan struct{})}
	if r.DestinationID != codec.None {
		if _, err := p.Stopped(r.DestinationID); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping {
		return errStopping
	} else if len(s.replicas) >= cfg.MaxRecordings {
		return s.errMaxRecordings()
	}
	id := s.listener.NextID()
	ctx, stop := context.WithCancelCause(s.life)
	p.request.CorrelationID, p.stop, s.replicas[id] = id, stop, p
	r.OK(id)
	s.running.Go(func() {
		defer close(p.done)
		defer stop(nil)
		if err := replication.Run(ctx, id, plan, s.client, p); err != nil {
			cfg.Logger.Warn("archive: a replication failed", "source", r.Channel, "recording", r.RecordingID, "error", err)
		}
	})
	return nil
}

// stopReplication answers at once, but holds back the session's next request until the destination has stopped.
func (s *Server) stopReplication(r control.Request) error {
	p := s.removeReplica(r.ID)
	if p == nil {
		return control.Refusal(archive.CodeUnknownReplication, "unknown replication id %d", r.ID)
	}
	accept := func() {
		r.OK(0)
		p.stop(replication.ErrStopped)
	}
	if sub := p.sub.Load(); sub != nil {
		s.stopSubscription(sub, accept) // so that nothing which arrives after the answer is recorded
	} else {
		accept()
	}
	<-p.done
	return nil
}

func (s *Server) removeReplica(id int64) *replica {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.replicas[id]
	delete(s.replicas, id)
	return p
}

func (p *replica) Forget() { p.server.removeReplica(p.request.CorrelationID) }

func (p *replica) Send(m codec.Response) {
	m.CorrelationID = p.request.CorrelationID
	p.request.Session.Send(m)
}

func (p *replica) Stopped(id int64) (archive.Recording, error) {
	d, active, err := p.server.describe(id)
	if err != nil {
		return archive.Recording{}, control.Refusal(archive.CodeUnknownRecording, "unknown destination recording id %d", id)
	} else if active != nil {
		return archive.Recording{}, control.Refusal(archive.CodeActiveRecording, "cannot replicate to active recording %d", id)
	}
	return archive.Recording{
		ID: id, StartPosition: d.StartPosition, StopPosition: d.StopPosition, StreamID: d.StreamID, InitialTermID: d.InitialTermID, TermLength: int(d.TermLength),
	}, nil
}

func (p *replica) Adopt(id int64, from archive.Recording) (_ int64, err error) {
	d := store.Descriptor{
		StartTime: from.StartTime.UnixMilli(), StartPosition: from.StartPosition, InitialTermID: from.InitialTermID,
		SegmentLength: int32(from.SegmentLength), TermLength: int32(from.TermLength), MTU: int32(from.MTU), SessionID: from.SessionID, StreamID: from.StreamID,
		StrippedChannel: from.StrippedChannel, Channel: from.Channel, SourceIdentity: from.SourceIdentity,
	}
	if id == codec.None {
		id, err = p.server.store.AddEmpty(d)
	} else {
		err = p.server.store.ReplaceEmpty(id, d)
	}
	return id, withCode(err)
}

func (p *replica) Extend(id int64, channel string, streamID int32, report func(codec.Response)) (*aeron.Subscription, error) {
	r := p.request
	r.Channel, r.StreamID, r.Remote, r.AutoStop, r.Divert = channel, streamID, true, true, report
	sub := &subscription{request: r, extends: id}
	if err := p.server.extend(sub); err != nil {
		return nil, withCode(err)
	}
	p.sub.Store(sub)
	return sub.stream, nil
}

func (p *replica) StopSubscription() {
	sub := p.sub.Load()
	p.server.stopSubscription(sub, nil)
	<-sub.done
	p.server.mu.Lock() // a recorder holds this from closing done until it has signalled its stop
	defer p.server.mu.Unlock()
}

func (p *replica) AwaitPosition(ctx context.Context, id, position int64) {
	if r := p.server.recorderOf(id); r != nil && r.sub == p.sub.Load() {
		r.await(ctx, position)
	}
}

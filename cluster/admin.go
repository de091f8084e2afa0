package cluster

import (
	"context"
	"fmt"

	"github.com/aeron/aeron/cluster/internal/codec"
)

// Snapshot asks the cluster to take a snapshot, and returns once the leader has agreed to start one.
// It is the only admin request that the protocol has.
//
// It fails with [ErrUnauthorized] unless the cluster's authorization service allows it, which by default it does not,
// and with [ErrRefused] while the leader is busy with another order. If it returns a [*LeaderChange], the snapshot may
// or may not have started; that change also comes with the replies.
func (s *Session) Snapshot(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.cfg.Timeout, fmt.Errorf("%w to a request for a snapshot in %v", ErrNoReply, s.cfg.Timeout))
	defer cancel()
	id, answer := newCorrelationID(), make(chan error, 1)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.admin, id)
	}()
	err := s.retry(ctx, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		err := s.offerControl(codec.ClientMessage{Template: codec.AdminRequest, CorrelationID: id, AdminType: codec.AdminSnapshot})
		if err == nil {
			s.admin[id] = answer
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		return err
	}
	s.wakeSupervisor() // to read the answer, if nobody else does
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.life.Done():
		return s.Err()
	}
}

func (s *Session) onAdminResponse(m *codec.ClientMessage) {
	var err error
	switch m.Code {
	case codec.AdminOK:
	case codec.AdminUnauthorised:
		err = fmt.Errorf("%w: %q", ErrUnauthorized, m.Detail)
	default:
		err = fmt.Errorf("%w: %q", ErrRefused, m.Detail)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answerAdmin(m.CorrelationID, err)
}

// answerAdmin ends the wait of a request, if it has not ended. The caller holds s.mu.
func (s *Session) answerAdmin(id int64, err error) {
	if answer, ok := s.admin[id]; ok {
		answer <- err
		delete(s.admin, id)
	}
}

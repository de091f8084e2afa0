package cluster

import (
	"context"
	"fmt"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

// Offer sends a copy of msg to the service. It never waits or allocates. If the error is [aeron.Retryable], try again:
// that is [aeron.ErrNotConnected] during an election. Success does not show that the cluster has the message.
//
// A message may be as long as an eighth of the ingress channel's term length or of Config.LogTermLength,
// whichever is shorter, less 32 bytes. That is 524,256 bytes by default.
func (s *Session) Offer(msg []byte) error {
	if err := s.checkLength(len(msg)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ingress == nil || s.life.Err() != nil {
		return s.unsendable()
	}
	_, err := s.ingress.OfferV(s.leader.header[:], msg)
	return err
}

// checkLength refuses a message that the leader could not put in its log.
func (s *Session) checkLength(length int) error {
	if limit := s.cfg.LogTermLength/8 - codec.SessionHeaderLength; length < 0 || length > limit {
		return fmt.Errorf("%w: a request has %d bytes, and Config.LogTermLength allows %d", aeron.ErrMessageTooLong, length, limit)
	}
	return nil
}

// unsendable returns why there is nowhere to send.
func (s *Session) unsendable() error {
	if err := s.Err(); err != nil {
		return err
	}
	return aeron.ErrNotConnected
}

// Send is Offer that waits for room, and through an election. If it fails, it has sent nothing.
func (s *Session) Send(ctx context.Context, msg []byte) error {
	return s.retry(ctx, func() error { return s.Offer(msg) })
}

// retry repeats an offer until it succeeds or cannot, and sleeps in between.
func (s *Session) retry(ctx context.Context, offer func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for {
		if err := offer(); !aeron.Retryable(err) {
			return err
		}
		if err := s.waitWritable(ctx); err != nil {
			return err
		}
	}
}

// waitWritable waits until an offer may have another result. It fails only if ctx ends.
func (s *Session) waitWritable(ctx context.Context) error {
	s.mu.Lock()
	ingress, changed := s.ingress, s.changed
	s.mu.Unlock()
	if ingress != nil {
		// The publication is closed, which ends these waits, when the leader changes or the session ends.
		err := ingress.WaitConnected(ctx)
		if err == nil {
			err = ingress.WaitWritable(ctx, 1)
		}
		if err != nil && ctx.Err() != nil {
			return err
		}
		return ctx.Err()
	}
	select {
	case <-changed:
	case <-s.life.Done():
	case <-ctx.Done():
		return fmt.Errorf("%w: %w: the cluster has no leader", ctx.Err(), aeron.ErrNotConnected)
	}
	return nil
}

// offerControl offers a message to the consensus module, with the session's id and the current term. The caller holds s.mu.
func (s *Session) offerControl(m codec.ClientMessage) error {
	if s.ingress == nil {
		return s.unsendable()
	}
	m.TermID, m.SessionID = s.leader.Term, s.id
	var buffer [64]byte
	_, err := s.ingress.Offer(m.Append(buffer[:0]))
	return err
}

// TryClaim reserves room for a message, to be written in place. It fails as Offer does.
// The message must fit one frame with 32 bytes to spare: it has at most 1,344 bytes at the default MTU.
func (s *Session) TryClaim(length int) (Claim, error) {
	if err := s.checkLength(length); err != nil {
		return Claim{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ingress == nil || s.life.Err() != nil {
		return Claim{}, s.unsendable()
	}
	claim, err := s.ingress.TryClaim(codec.SessionHeaderLength + length)
	if err != nil {
		return Claim{}, err
	}
	copy(claim.Bytes(), s.leader.header[:])
	return Claim{s, s.ingress, claim}, nil
}

// Claim is a message that is being written in place. Finish it promptly, with Commit or Abort:
// until then the leader reads nothing more of this session. If the value is copied, use only one of the copies.
type Claim struct {
	session *Session
	ingress *aeron.ExclusivePublication
	claim   aeron.Claim
}

// Bytes returns the message, all zero at first. It is the caller's until the claim is finished.
func (c *Claim) Bytes() []byte {
	frame := c.claim.Bytes()
	return frame[min(codec.SessionHeaderLength, len(frame)):]
}

// Commit sends the message. If the leader has gone since the claim, it sends nothing and returns [aeron.ErrNotConnected].
func (c *Claim) Commit() error {
	s := c.session
	if s == nil {
		return aeron.ErrClaimLost
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err := c.claim.Commit()
	if err != nil && s.ingress != c.ingress {
		return s.unsendable()
	}
	return err
}

// Abort gives the claim up. After Commit it does nothing, so it can be deferred.
func (c *Claim) Abort() {
	if s := c.session; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.claim.Abort()
	}
}

package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

const (
	// The supervisor pauses for minPause after anything has happened, and then twice as long each time.
	minPause, maxPause = time.Millisecond, 250 * time.Millisecond
	// closeTimeout is how long a request to close may wait for room.
	closeTimeout = time.Second
)

// supervisor is the goroutine that keeps a session alive, connects it to each new leader, and ends it if none comes.
type supervisor struct {
	*Session

	following    *leader
	keepAliveDue time.Time
	troubleSince time.Time // zero while the leader can be reached
}

func (s *Session) wakeSupervisor() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *supervisor) run() {
	defer s.release()
	timer := time.NewTimer(minPause)
	defer timer.Stop()
	for pause := minPause; s.life.Err() == nil; timer.Reset(pause) {
		select {
		case <-timer.C:
			pause = min(2*pause, maxPause, max(s.cfg.KeepAliveInterval, minPause))
		case <-s.wake:
			pause = minPause
		case <-s.life.Done():
			return
		case <-s.client.Done():
			s.salvage()
			s.stop(s.client.Err())
			return
		}
		found, full := s.readIfUnattended()
		if found {
			pause = minPause
		}
		s.superviseLeader(time.Now(), full)
	}
}

// readIfUnattended reads egress unless the program does. It reports whether it found anything, and whether the inbox is full.
func (s *supervisor) readIfUnattended() (found, full bool) {
	e := &s.egress
	if !e.mu.TryLock() {
		return false, false
	}
	defer e.mu.Unlock()
	if !e.attended {
		// Other clients' replies do not fill the inbox, so the rounds need a bound of their own.
		for round := 0; round < 64 && s.readEgress(); round++ {
			found = true
		}
	}
	e.attended = false
	return found, e.inbox.size() >= maxUnread
}

// salvage keeps the replies that arrived before the driver was lost. A reader that waits is woken by that loss.
func (s *supervisor) salvage() {
	s.egress.mu.Lock()
	defer s.egress.mu.Unlock()
	for s.readEgress() {
		continue
	}
}

// superviseLeader keeps in touch with the leader, and ends the session once that has failed for too long.
func (s *supervisor) superviseLeader(now time.Time, inboxFull bool) {
	s.mu.Lock()
	l, ingress, timeout := s.leader, s.ingress, s.failoverTimeout
	s.mu.Unlock()
	if l != s.following {
		s.following, s.keepAliveDue, s.troubleSince = l, now, time.Time{}
	}
	trouble := s.reachLeader(l, ingress, now)
	if trouble == nil {
		s.troubleSince = time.Time{}
		return
	}
	if s.troubleSince = cmp.Or(s.troubleSince, now); now.Sub(s.troubleSince) < timeout {
		return
	}
	if inboxFull {
		s.lose(fmt.Errorf("%w, and replies that nobody reads are in the way of any word from a new leader", trouble))
	} else {
		s.lose(fmt.Errorf("%w, and no new leader has taken over in %v", trouble, timeout))
	}
}

// reachLeader adds the publication to a new leader, and sends any keep-alive that is due. It returns what stands in the way.
func (s *supervisor) reachLeader(l *leader, ingress *aeron.ExclusivePublication, now time.Time) (err error) {
	if l.image.IsClosed() {
		if ingress != nil {
			s.replaceIngress(l, nil) // a request could get no reply
		}
		return fmt.Errorf("the replies of member %d have stopped (%v)", l.LeaderID, l.image.Reason())
	}
	if ingress == nil {
		if ingress, err = s.client.AddExclusivePublication(s.life, l.channel, s.cfg.IngressStreamID); err != nil {
			return fmt.Errorf("member %d cannot be reached: %w", l.LeaderID, err)
		}
		s.replaceIngress(l, ingress)
	}
	if !ingress.IsConnected() { // it may connect again, and then loses nothing
		return fmt.Errorf("member %d is not connected on %s", l.LeaderID, l.channel)
	}
	if !now.Before(s.keepAliveDue) {
		if err := s.notify(codec.SessionKeepAlive); err == nil {
			s.keepAliveDue = now.Add(s.cfg.KeepAliveInterval)
		} else if errors.Is(err, aeron.ErrMaxPositionExceeded) {
			s.lose(err)
		}
	}
	return nil
}

// replaceIngress sets the publication to a leader, unless another has been elected meanwhile.
func (s *supervisor) replaceIngress(l *leader, ingress *aeron.ExclusivePublication) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leader == l {
		s.setIngress(ingress)
	} else if ingress != nil {
		ingress.Close()
	}
}

// notify offers a message that has no fields but the term and the session.
func (s *supervisor) notify(template codec.Template) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offerControl(codec.ClientMessage{Template: template})
}

// release tells the leader that the session has ended, and closes the streams.
func (s *supervisor) release() {
	defer close(s.stopped)
	s.egress.subscription.Close()
	// If the request is not delivered, the leader ends the session when the ingress stream ends.
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for errors.Is(s.notify(codec.SessionCloseRequest), aeron.ErrBackPressured) && s.waitWritable(ctx) == nil {
		continue
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setIngress(nil)
}

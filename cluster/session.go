package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

// Session is a client's session with a cluster. Any number of goroutines may send, and one at a time may read replies.
//
// It follows a new leader even while nobody reads, by keeping up to 4 MiB of replies for later.
// Beyond that the service is held up, and may close the session. So read the replies, even if only to discard them.
type Session struct {
	client *aeron.Client
	cfg    settings
	id     int64
	// usesList says that a new leader is found in the cluster's list of endpoints, and not on the ingress channel as it is.
	usesList bool
	// failoverTimeout is how long the session may be without a leader.
	failoverTimeout time.Duration

	life    context.Context // ends, with the cause, when the session does
	stop    context.CancelCauseFunc
	stopped chan struct{} // closed once the streams have been released
	wake    chan struct{} // wakes the supervisor

	egress  egress
	reading atomic.Bool // a goroutine is in Poll, Consume or Receive
	batch   inbox       // what that goroutine has taken from egress, and has yet to deliver

	mu      sync.Mutex                  // guards what follows, and publishing
	leader  *leader                     // nil until the session is open. It is replaced under egress.mu too, so either lock allows a read
	ingress *aeron.ExclusivePublication // to the leader; nil while there is none
	changed chan struct{}               // closed and replaced when ingress is
	admin   map[int64]chan error        // unanswered admin requests, by correlation id
}

// leader is what a session knows of one leadership term. It never changes.
type leader struct {
	LeaderChange

	channel string                          // for ingress
	image   *aeron.Image                    // on which it announced itself
	header  [codec.SessionHeaderLength]byte // of every request
}

// setLeader adopts the leader that an event names, and the publication to it if there is one yet.
func (s *Session) setLeader(event *codec.ClientMessage, channel string, image *aeron.Image, ingress *aeron.ExclusivePublication) {
	l := &leader{LeaderChange: LeaderChange{event.LeaderID, event.TermID}, channel: channel, image: image}
	codec.SessionHeader{TermID: l.Term, SessionID: s.id}.Put(l.header[:])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leader = l
	s.setIngress(ingress)
	for id := range s.admin {
		s.answerAdmin(id, &LeaderChange{l.LeaderID, l.Term})
	}
	s.wakeSupervisor()
}

// setIngress closes the publication to the leader and puts another, or nil, in its place. The caller holds s.mu.
func (s *Session) setIngress(ingress *aeron.ExclusivePublication) {
	if s.ingress != nil {
		s.ingress.Close()
	}
	close(s.changed)
	s.ingress, s.changed = ingress, make(chan struct{})
}

// lose ends the session because of what the cluster has done. If the driver is the cause, it says that instead.
func (s *Session) lose(cause error) {
	if err := s.client.Err(); err != nil {
		s.stop(err)
	} else {
		s.stop(fmt.Errorf("%w: %w", ErrSessionLost, cause))
	}
}

// newCorrelationID returns an id that is random, because clients of different drivers may share an egress channel.
func newCorrelationID() int64 { return rand.Int64() }

// ID returns the id by which the service knows the session. It stays the same when the leader changes.
func (s *Session) ID() int64 { return s.id }

// Leader returns the member id and the term of the latest leader that the session has heard from.
func (s *Session) Leader() (memberID int32, term int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leader.LeaderID, s.leader.Term
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.life.Done() }

// Err returns nil, or why the session has ended: [aeron.ErrClosed], [ErrSessionLost], or the error of the driver's client.
func (s *Session) Err() error {
	if s.life.Err() == nil { // this takes no lock, unlike Cause
		return nil
	}
	return context.Cause(s.life)
}

// Close ends the session, and leaves the driver's client open. Requests that were accepted still go to the
// leader; unread replies are dropped. It may be called more than once, from any goroutine, and from a handler.
func (s *Session) Close() error {
	s.stop(aeron.ErrClosed)
	<-s.stopped
	return nil
}

package cluster

import (
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

const (
	// maxUnread is the size of the inbox from which egress is left unread.
	maxUnread = 4 << 20
	// fragmentLimit is how much of one image is read at a time.
	fragmentLimit = 256
)

// egress is the stream from the cluster. It mixes replies with the events that the session must act on, so replies are
// copied to an inbox, and no handler runs under the lock. A handler may therefore wait in Send for a new leader.
type egress struct {
	subscription *aeron.Subscription
	onMessage    func([]byte, *aeron.Header) error // Session.onMessage, made once

	mu       sync.Mutex   // guards what follows, and reading. A reader that waits for a reply holds it
	image    *aeron.Image // that is being read
	inbox    inbox
	early    inbox      // whole messages of a leader that has yet to announce itself
	attended bool       // the program has read since the supervisor last looked
	dialing  *handshake // nil once the session is open
}

// readEgress reads a batch from each image, and reports whether there was anything. The caller holds s.egress.mu.
func (s *Session) readEgress() (found bool) {
	for image := range s.egress.subscription.Images() {
		found = s.readImage(image) || found
	}
	return found
}

func (s *Session) readImage(image *aeron.Image) (found bool) {
	e := &s.egress
	if e.inbox.size() >= maxUnread || s.life.Err() != nil {
		return false
	}
	e.image = image
	n, err := image.TryConsume(e.onMessage, math.MaxInt64, fragmentLimit)
	// The supervisor sees to an image that has ended, since an election may follow.
	if err != nil && !image.IsClosed() && s.leader != nil && image == s.leader.image {
		s.lose(fmt.Errorf("reading the leader's replies: %w", err))
	}
	return n > 0
}

// onMessage takes a message from any member, and to any client that shares the channel.
func (s *Session) onMessage(data []byte, _ *aeron.Header) error {
	if err := s.Err(); err != nil {
		return err
	}
	if header, ok := codec.DecodeSessionHeader(data); ok {
		s.onReply(header, data)
		return nil
	}
	m, err := codec.DecodeClientMessage(data)
	switch {
	case errors.Is(err, codec.ErrUnknown):
	case err != nil:
		return err
	case s.leader == nil:
		s.egress.dialing.onEvent(&m, s.egress.image)
	case m.SessionID == s.id:
		s.onEvent(&m)
	}
	return nil
}

func (s *Session) onReply(header codec.SessionHeader, data []byte) {
	e := &s.egress
	switch {
	case s.leader != nil && header.SessionID != s.id:
	case s.leader == nil || header.TermID > s.leader.Term:
		// A service can be quicker than its consensus module. What does not fit is lost ahead of the report that allows for it.
		if e.early.size() >= maxUnread {
			e.early.clear()
		}
		e.early.push(data)
	case header.TermID == s.leader.Term || e.image == s.leader.image: // a deposed leader's would be out of order
		e.inbox.push(data[codec.SessionHeaderLength:])
	}
}

// releaseEarly delivers the replies that came ahead of the event which announced the leader.
func (s *Session) releaseEarly() {
	early := s.egress.early
	s.egress.early = inbox{}
	for !early.empty() {
		data, _ := early.pop()
		if header, _ := codec.DecodeSessionHeader(data); header.TermID >= s.leader.Term {
			s.onReply(header, data)
		}
	}
}

// onEvent takes a message from a consensus module to the open session.
func (s *Session) onEvent(m *codec.ClientMessage) {
	switch {
	case m.Template == codec.AdminResponse:
		s.onAdminResponse(m)
	case m.Template == codec.NewLeaderEvent && m.TermID > s.leader.Term:
		s.onNewLeader(m)
	case m.Template == codec.SessionEvent && m.Code == codec.EventClosed && m.TermID >= s.leader.Term: // a deposed leader can close nothing
		s.lose(fmt.Errorf("member %d has closed it: %q", m.LeaderID, m.Detail))
	}
}

func (s *Session) onNewLeader(m *codec.ClientMessage) {
	channel := s.leader.channel
	if s.usesList {
		var err error
		if channel, err = leaderChannel(s.cfg.ingress, m.Detail, m.LeaderID); err != nil {
			s.lose(err)
			return
		}
	}
	// The term changes first, so that whatever is sent after the report goes to the new leader.
	s.setLeader(m, channel, s.egress.image, nil)
	s.egress.inbox.pushChange(s.leader.LeaderChange)
	s.releaseEarly()
}

package service

import "github.com/aeron/aeron/cluster/internal/codec"

// Session is a client's session. The service may keep it until it has closed, but a snapshot
// should hold its id, for [Cluster.Session]. Use it only from the service's methods.
type Session struct {
	id                 int64
	streamID           int32
	channel, principal string

	cluster *Cluster
	closing bool
	outbox  *outbox // nil unless this node replies to the client
}

// ID returns the session's id, which the cluster never uses again.
func (s *Session) ID() int64 { return s.id }

// Principal returns a copy of who the authenticator found the client to be.
func (s *Session) Principal() []byte { return []byte(s.principal) }

// Reply sends a copy of msg to the client, if this node is the leader. It has no result, since that would differ between nodes.
//
// Replies arrive in order, and none is lost without the client being told of a new leader or of the end of its session.
// Those that the client has no room for are kept: see Config.MaxReplyBacklog. A reply that is too
// long for the client's egress channel closes the session.
func (s *Session) Reply(msg []byte) {
	if s.outbox != nil {
		s.outbox.reply(codec.SessionHeader{TermID: s.cluster.term, SessionID: s.id, Time: s.cluster.time}, msg)
	}
}

// Close asks the cluster to end the session, after the replies so far. Its messages may still arrive until OnSessionClose.
func (s *Session) Close() {
	if s.cluster == nil || s.closing || !s.cluster.mayRequest() {
		return
	}
	if s.closing = true; s.outbox != nil && s.outbox.waiting() > 0 {
		s.outbox.closeWhenEmpty = true
	} else {
		s.requestClose()
	}
}

// requestClose may be called on one node alone, since only the leader's consensus module acts on it.
func (s *Session) requestClose() {
	if c := s.cluster; c.err == nil {
		c.err = c.consensus.send(&codec.ServiceMessage{Template: codec.CloseSession, SessionID: s.id})
	}
}

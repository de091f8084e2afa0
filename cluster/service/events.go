package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

// assembly joins the fragments of the log's long messages. Unlike package aeron's assemblers it outlasts
// an image, because a replay can end inside a message whose other fragments come with the live log.
type assembly struct {
	data []byte
	next int64 // where the next fragment starts, or 0 outside a message
}

// add returns the whole message if this fragment completes it. A message that a dead leader began is dropped, on every node.
func (a *assembly) add(data []byte, h *aeron.Header) (message []byte, whole bool, err error) {
	start := h.Position() - int64(h.FrameLength()+aeron.HeaderLength-1)&^(aeron.HeaderLength-1)
	if h.Flags()&aeron.FlagBegin != 0 {
		a.data = a.data[:0]
	} else if start != a.next || start == 0 {
		return nil, false, fmt.Errorf("the fragment at position %d follows no start of a message", start)
	}
	a.data, a.next = append(a.data, data...), h.Position()
	if whole = h.Flags()&aeron.FlagEnd != 0; whole {
		a.next = 0
	}
	return a.data, whole, nil
}

// onFragment ends the poll at an event that fails or that asks for a snapshot.
func (n *node) onFragment(data []byte, h *aeron.Header) aeron.Action {
	var err error
	whole := h.Flags()&(aeron.FlagBegin|aeron.FlagEnd) == aeron.FlagBegin|aeron.FlagEnd
	if !whole {
		data, whole, err = n.assembly.add(data, h)
	}
	c := &n.cluster
	if whole {
		c.position, c.inEvent = h.Position(), true
		err = n.apply(data)
		c.inEvent = false
	}
	if err != nil || c.err != nil || n.snapshotDue {
		n.failure = cmp.Or(c.err, err)
		return aeron.Break
	}
	return aeron.Continue
}

// apply passes one event of the log to the service.
func (n *node) apply(data []byte) error {
	c := &n.cluster
	if h, ok := codec.DecodeSessionHeader(data); ok {
		c.time = h.Time
		return n.onMessage(h.SessionID, data[codec.SessionHeaderLength:])
	}
	m := &n.event
	if err := m.Decode(data); errors.Is(err, codec.ErrUnknown) {
		return nil
	} else if err != nil {
		return err
	}
	switch m.Template {
	case codec.TimerEvent:
		c.time = m.Time
		if h, ok := n.svc.(TimerHandler); ok {
			return h.OnTimer(c, m.ID)
		}
	case codec.SessionOpenEvent:
		c.time = m.Time
		return n.onSessionOpen(m)
	case codec.SessionCloseEvent:
		c.time = m.Time
		return n.onSessionClose(m)
	case codec.NewLeadershipTermEvent:
		c.time = m.Time
		return n.onNewTerm(m)
	case codec.ClusterActionRequest:
		c.time = m.Time
		if m.Code == codec.ActionSnapshot && (m.Flags == 0 || m.Flags&codec.FlagStandbySnapshot != 0 && n.log.isStandby) {
			c.term, n.snapshotDue = m.TermID, true
		}
	}
	return nil
}

func (n *node) onMessage(sessionID int64, msg []byte) error {
	c := &n.cluster
	if sessionID < 0 { // the service's id is in the next seven bits
		if h, ok := n.svc.(ServiceMessageHandler); ok {
			return h.OnServiceMessage(c, int32(sessionID>>56&0x7f), msg)
		}
		return nil
	}
	s := c.Session(sessionID)
	if s == nil {
		// Every node meets this, and would again after a restart. To stop would end the cluster for good.
		n.monitor.warn(fmt.Errorf("the log has a message of session %d, which is not open", sessionID))
		s = &Session{id: sessionID}
	}
	return n.svc.OnMessage(c, s, msg)
}

// addSession adds the session that an open event or a snapshot describes. It returns nil if that is already open.
func (c *Cluster) addSession(m *codec.ServiceMessage) *Session {
	i, found := c.search(m.SessionID)
	if found {
		return nil
	}
	s := &Session{id: m.SessionID, streamID: m.StreamID, channel: m.Channel, principal: m.Principal, cluster: c}
	c.sessions = slices.Insert(c.sessions, i, s)
	return s
}

func (n *node) onSessionOpen(m *codec.ServiceMessage) error {
	s := n.cluster.addSession(m)
	if s == nil {
		n.monitor.warn(fmt.Errorf("the log opens session %d twice", m.SessionID))
		return nil
	}
	if n.role == Leader {
		n.egress.open(s)
	}
	if h, ok := n.svc.(SessionHandler); ok {
		return h.OnSessionOpen(&n.cluster, s)
	}
	return nil
}

func (n *node) onSessionClose(m *codec.ServiceMessage) error {
	c := &n.cluster
	i, found := c.search(m.SessionID)
	if !found {
		n.monitor.warn(fmt.Errorf("the log closes session %d, which is not open", m.SessionID))
		return nil
	}
	s := c.sessions[i]
	c.sessions, s.closing = slices.Delete(c.sessions, i, i+1), true
	n.egress.close(s)
	if h, ok := n.svc.(SessionHandler); ok {
		return h.OnSessionClose(c, s, CloseReason(m.Code))
	}
	return nil
}

func (n *node) onNewTerm(m *codec.ServiceMessage) (err error) {
	c := &n.cluster
	if err := n.cfg.checkVersion("the leader's consensus module", m.AppVersion); err != nil {
		return err
	}
	if c.unit, err = parseTimeUnit(m.TimeUnit); err != nil {
		return err
	}
	c.term = m.TermID
	if h, ok := n.svc.(TermHandler); ok {
		return h.OnNewTerm(c, m.MemberID)
	}
	return nil
}

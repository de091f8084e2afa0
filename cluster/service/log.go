package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/internal/park"
)

const (
	// pollLimit is how many fragments of the log are applied between two looks at everything else.
	pollLimit = 256
	// No client waits for a follower, so it takes the log in batches, with this pause at least.
	followerPause = 500 * time.Microsecond
	// stillAfter is how long the log must have been still for the service to stop polling, and sleep.
	stillAfter = 10 * time.Millisecond
)

// joinedLog is one stretch of the cluster's log: a replay, or the live stream of one election.
type joinedLog struct {
	sub       *aeron.Subscription
	image     *aeron.Image
	end       int64
	isStandby bool
	// readableAt is the last position at which the image was found to have a frame.
	// If the service is still there, it is waiting for that frame to be committed.
	readableAt int64
}

// serve is the duty cycle.
func (n *node) serve() error {
	var pause park.Pacer
	onFragment, onCommand := n.onFragment, aeron.NewFragmentAssembler(n.onCommand).OnFragment
	for n.ctx.Err() == nil {
		commands, err := n.cluster.consensus.commands.Poll(onCommand, pollLimit)
		if err := cmp.Or(n.failure, err); err != nil {
			return err
		}
		events, err := n.applyLog(onFragment)
		if err != nil {
			return err
		}
		work := commands + events + n.egress.flush()
		if n.log == nil && len(n.joins) > 0 {
			work, err = 1, n.join()
		}
		if err := cmp.Or(n.cluster.err, err); err != nil {
			return err
		}
		if done, err := n.obey(); done || err != nil {
			return err
		}
		n.idle(&pause, work)
	}
	return context.Cause(n.ctx)
}

// idle pauses if there was no work. Once the log has been still for a while, it sleeps until that has a frame.
func (n *node) idle(pause *park.Pacer, work int) {
	if pause.Least = followerPause; n.role == Leader {
		pause.Least = 0
	}
	if l := n.log; work == 0 && l != nil && len(n.egress.behind) == 0 && l.readableAt != l.image.Position() && pause.Waited() > stillAfter {
		n.sleep(l)
		work = 1 // a new wait starts, for the frame's commit
	}
	pause.Idle(work)
}

// sleep waits until the log has a frame or has ended, or a command has come. The next poll meets any error again.
func (n *node) sleep(l *joinedLog) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	n.background.Go(func() {
		_ = n.cluster.consensus.commands.WaitReadable(ctx)
		cancel()
	})
	if l.image.Wait(ctx) == nil {
		l.readableAt = l.image.Position()
	}
}

func (n *node) onCommand(data []byte, _ *aeron.Header) {
	m := &n.event
	if err := m.Decode(data); errors.Is(err, codec.ErrUnknown) {
		return
	} else if err != nil {
		n.failure = fmt.Errorf("a command of the consensus module: %w", err)
		return
	}
	switch m.Template {
	case codec.JoinLog:
		if n.joins = append(n.joins, *m); n.log != nil {
			n.log.end = min(n.log.end, m.Position) // what lies beyond was never committed
		}
	case codec.RequestServiceAck:
		n.ackAt = m.Position
	case codec.ServiceTerminationPosition:
		n.terminateAt, n.isShutdown = m.Position, m.AckRequired && m.Position > 0
	}
}

// applyLog applies a batch of committed events, and leaves a log that has ended. It returns the amount of work.
func (n *node) applyLog(onFragment aeron.ControlledFragmentHandler) (int, error) {
	l := n.log
	if l == nil {
		return 0, nil
	}
	committed, err := n.committed()
	if err != nil {
		return 0, err
	}
	before, fragments := l.image.Position(), 0
	if limit := min(committed, l.end); before < limit {
		start := n.monitor.beginCycle()
		fragments, err = l.image.BoundedControlledPoll(onFragment, limit, pollLimit)
		n.monitor.endCycle(start)
	}
	switch {
	case n.failure != nil:
		return 0, fmt.Errorf("at position %d of the log: %w", n.cluster.position, n.failure)
	case err != nil && (err != aeron.ErrClosed || n.client.Err() != nil):
		return 0, fmt.Errorf("reading the log after position %d: %w", n.cluster.position, err)
	case n.snapshotDue:
		n.snapshotDue = false
		return 1, n.takeSnapshot()
	case fragments > 0 || l.image.Position() != before: // padding is not counted
		return max(fragments, 1), nil
	case before >= l.end || l.image.IsEndOfStream() || l.image.IsClosed():
		return 1, n.leave()
	}
	return 0, nil
}

// reached returns how far the log has been read, which may include padding after the last event.
func (n *node) reached() int64 {
	if n.log == nil {
		return n.cluster.position
	}
	return n.log.image.Position()
}

// obey sends the acks that the consensus module has asked for, once they are due. It reports whether the cluster has shut down.
func (n *node) obey() (done bool, err error) {
	c := &n.cluster
	if n.ackAt != codec.None && n.reached() >= n.ackAt {
		position := max(n.ackAt, c.position)
		n.ackAt = codec.None
		if err := c.consensus.ack(position, c.time, codec.None); err != nil {
			return false, err
		}
	}
	switch {
	case n.terminateAt == codec.None:
		return false, nil
	case !n.isShutdown || c.position > n.terminateAt:
		return false, fmt.Errorf("%w: it told the service to stop; its own error log says why", ErrConsensusLost)
	case n.reached() >= n.terminateAt:
		n.drainReplies()
		return true, c.consensus.ack(n.terminateAt, c.time, codec.None)
	case n.log == nil:
		return false, fmt.Errorf("the cluster shut down at position %d, but this node's log ended at %d", n.terminateAt, c.position)
	}
	return false, nil
}

// drainReplies gives slow clients a moment to take their last replies.
func (n *node) drainReplies() {
	ctx, cancel := context.WithTimeout(n.ctx, min(n.cfg.ReplyTimeout, time.Second))
	defer cancel()
	_ = poll(ctx, func() (bool, error) { // the end of their sessions tells the others
		n.egress.flush()
		return len(n.egress.behind) == 0, nil
	})
}

// join subscribes to the next log.
func (n *node) join() error {
	c, m := &n.cluster, n.joins[0]
	n.joins = n.joins[1:]
	if m.Position != c.position {
		return fmt.Errorf("the next log starts at position %d, but the service has reached %d; restart the node to recover", m.Position, c.position)
	}
	l, err := n.subscribe(&m)
	if err != nil {
		return fmt.Errorf("joining the log on %s: %w", m.Channel, err)
	}
	n.log = l
	if err := c.consensus.ack(c.position, c.time, codec.None); err != nil {
		return err
	}
	n.monitor.setMemberID(m.MemberID)
	if Role(m.Code) != Leader {
		return nil
	}
	for _, s := range c.sessions {
		if s.closing { // the last leader may not have heard of it
			s.requestClose()
		}
		if !m.IsStartup { // a leader that has just started closes every session
			n.egress.open(s)
		}
	}
	return n.become(Leader)
}

func (n *node) subscribe(m *codec.ServiceMessage) (*joinedLog, error) {
	channel, err := aeron.ParseChannelURI(m.Channel)
	if err != nil {
		return nil, err
	}
	l := &joinedLog{end: m.MaxPosition, isStandby: m.IsStandby, readableAt: codec.None}
	l.sub, err = n.client.AddSubscription(n.ctx, channel.WithAlias(fmt.Sprintf("log-sc-%d", n.cfg.ServiceID)).String(), m.StreamID)
	if err != nil {
		return nil, err
	}
	err = n.await(fmt.Sprintf("session %d of the log", m.LogSessionID), func() bool {
		l.image = l.sub.ImageBySessionID(m.LogSessionID)
		return l.image != nil
	})
	if err == nil && l.image.JoinPosition() != m.Position {
		err = fmt.Errorf("it starts at position %d, but the service has reached %d; restart the node to recover", l.image.JoinPosition(), m.Position)
	}
	return l, err
}

// leave closes a log that has ended. The service is a follower until it joins the next.
func (n *node) leave() error {
	n.cluster.position = n.reached()
	n.log.sub.Close()
	n.log = nil
	n.egress.flush()
	for _, s := range n.cluster.sessions {
		n.egress.close(s)
	}
	return n.become(Follower)
}

func (n *node) become(role Role) error {
	if role == n.role {
		return nil
	}
	n.role = role
	if h, ok := n.svc.(RoleHandler); ok {
		if err := h.OnRoleChange(role); err != nil {
			return fmt.Errorf("becoming %v: %w", role, err)
		}
	}
	return n.cluster.err
}

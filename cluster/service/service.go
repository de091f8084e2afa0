// Package service runs a replicated Go service on a node of an Aeron Cluster.
//
// A node is a driver, an archive, upstream's consensus module and one or more services.
// The consensus modules agree on one log of events. [Run] applies that log to a [Service],
// so that the service holds the same state on every node. Package cluster is the client.
// docs/cluster.md describes how to run a node.
package service

import (
	"errors"
	"fmt"
	"io"
)

// Service is a state machine that every node runs. It may also be a [SessionHandler],
// [TimerHandler], [ServiceMessageHandler], [TermHandler] or [RoleHandler].
//
// It must be deterministic: its state, and its calls to [Cluster], must follow from the events
// alone. They must not depend on the wall clock, random numbers, the order of a map, or the node's role.
// Its methods run one at a time, on the goroutine that called [Run].
//
// An error or a panic in an event's handler stops the node, since its state could differ from the
// others'. The event stays in the log and is applied again after a restart. So answer a
// bad request with a reply, and not with an error.
type Service interface {
	// OnMessage applies a client's message. msg is borrowed until it returns; do not write to it.
	OnMessage(c *Cluster, s *Session, msg []byte) error

	// WriteSnapshot writes the whole state, and does not change it. Sessions and timers are saved
	// for it. If it returns an error, the node discards this snapshot and carries on.
	//
	// w is buffered. For a Java service that expects one record in each Aeron message,
	// write the record in one call and then call w's method Flush() error.
	WriteSnapshot(w io.Writer) error

	// ReadSnapshot restores what WriteSnapshot wrote. It is called once, before any event, if the node
	// has a snapshot. One Read never returns bytes of two Aeron messages.
	ReadSnapshot(r io.Reader) error
}

// SessionHandler is a [Service] that is told when clients come and go.
// Sessions that are restored from a snapshot are not opened again.
type SessionHandler interface {
	OnSessionOpen(c *Cluster, s *Session) error
	OnSessionClose(c *Cluster, s *Session, reason CloseReason) error
}

// TimerHandler is a [Service] that uses [Cluster.ScheduleTimer]. It is also told of the timers of the node's other services.
type TimerHandler interface {
	OnTimer(c *Cluster, id int64) error
}

// ServiceMessageHandler is a [Service] that takes what it, or another service, gave to [Cluster.Send].
type ServiceMessageHandler interface {
	// OnServiceMessage borrows msg until it returns.
	OnServiceMessage(c *Cluster, fromServiceID int32, msg []byte) error
}

// TermHandler is a [Service] that is told of the event that starts each leadership term.
// That is the first event of a new cluster, and so the place to schedule a first timer.
type TermHandler interface {
	OnNewTerm(c *Cluster, leaderID int32) error
}

// RoleHandler is a [Service] that is told when its node becomes leader, or ceases to be. A node starts
// as a follower. This is not an event of the log, so it must not change the replicated state.
type RoleHandler interface {
	OnRoleChange(role Role) error
}

// Role is a node's part in the cluster.
type Role int32

// The roles. A service is a follower during an election.
const (
	Follower Role = 0
	Leader   Role = 2
)

func (r Role) String() string {
	if r == Leader {
		return "leader"
	}
	return "follower"
}

// CloseReason says why a session has ended.
type CloseReason int32

// The reasons.
const (
	ClosedByClient CloseReason = iota
	ClosedByService
	TimedOut
)

func (r CloseReason) String() string {
	switch r {
	case ClosedByClient:
		return "closed by the client"
	case ClosedByService:
		return "closed by a service"
	case TimedOut:
		return "timed out"
	}
	return fmt.Sprintf("reason %d", int32(r))
}

// Test for these with errors.Is: [Run] returns them wrapped, with the details.
var (
	// ErrConsensusLost means that the node's consensus module has died, failed or been stopped. Restart both it and the service.
	ErrConsensusLost = errors.New("service: the consensus module has gone")
	// ErrDamagedSnapshot means that the node's latest snapshot is not as it was written.
	ErrDamagedSnapshot = errors.New("service: damaged snapshot")
)

// PanicError is a panic in a method of the [Service].
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n%s", e.Value, e.Stack) }

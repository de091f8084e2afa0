package service

import (
	"context"
	"errors"
	"iter"
	"time"
)

// Run applies the cluster's log to svc until the cluster is shut down (nil), ctx ends (its error), or something fails.
func Run(ctx context.Context, svc Service, cfg Config) error { return errors.ErrUnsupported }

// Cluster is the service's view of the cluster. Use it only from the service's methods.
type Cluster struct{}

// Time returns the leader's clock at the current event. It is the same on every node.
func (c *Cluster) Time() time.Time { return time.Time{} }

// Position returns the position in the log just after the current event.
func (c *Cluster) Position() int64 { return 0 }

// Term returns the id of the leadership term.
func (c *Cluster) Term() int64 { return 0 }

// Session returns an open session, or nil.
func (c *Cluster) Session(id int64) *Session { return nil }

// Sessions yields the open sessions in order of id.
func (c *Cluster) Sessions() iter.Seq[*Session] { return func(func(*Session) bool) {} }

// ScheduleTimer asks for a call of OnTimer.
func (c *Cluster) ScheduleTimer(id int64, deadline time.Time) {}

// CancelTimer cancels a timer.
func (c *Cluster) CancelTimer(id int64) {}

// Send appends a message to the log, for every service.
func (c *Cluster) Send(msg []byte) error { return errors.ErrUnsupported }

// Session is a client's session.
type Session struct{}

// ID returns the session's id.
func (s *Session) ID() int64 { return 0 }

// Principal returns who the authenticator found the client to be.
func (s *Session) Principal() []byte { return nil }

// Reply sends a copy of msg to the client, if this node is the leader.
func (s *Session) Reply(msg []byte) {}

// Close asks the cluster to end the session.
func (s *Session) Close() {}

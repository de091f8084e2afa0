package service

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/aeron/aeron/cluster/internal/codec"
)

var errNotInEvent = errors.New("only the handler of an event may send, close a session or change a timer")

// Cluster is the service's view of the cluster. Use it only from the service's methods.
type Cluster struct {
	consensus *consensus

	position, term, time int64
	unit                 timeUnit
	sessions             []*Session // in order of id

	inEvent bool
	err     error // why a request was not sent; it stops the node when the handler returns
}

// Time returns the leader's clock at the current event, in UTC. It is the same on every node.
func (c *Cluster) Time() time.Time { return c.unit.toTime(c.time) }

// Position returns the position in the log just after the current event.
func (c *Cluster) Position() int64 { return c.position }

// Term returns the id of the leadership term.
func (c *Cluster) Term() int64 { return c.term }

// Session returns an open session, or nil.
func (c *Cluster) Session(id int64) *Session {
	if i, found := c.search(id); found {
		return c.sessions[i]
	}
	return nil
}

func (c *Cluster) search(id int64) (int, bool) {
	return slices.BinarySearchFunc(c.sessions, id, func(s *Session, id int64) int { return cmp.Compare(s.id, id) })
}

// Sessions yields the open sessions in order of id.
func (c *Cluster) Sessions() iter.Seq[*Session] { return slices.Values(c.sessions) }

// ScheduleTimer asks for a call of OnTimer once the cluster's time has reached deadline. It replaces any timer with
// that id, which the node's services share. Timers outlast snapshots, restarts and changes of leader.
func (c *Cluster) ScheduleTimer(id int64, deadline time.Time) {
	c.request(&codec.ServiceMessage{Template: codec.ScheduleTimer, ID: id, Time: c.unit.fromTime(deadline)})
}

// CancelTimer cancels a timer. If the leader has already fired it, OnTimer is still called.
func (c *Cluster) CancelTimer(id int64) {
	c.request(&codec.ServiceMessage{Template: codec.CancelTimer, ID: id})
}

// Send appends a message to the log, for the OnServiceMessage of every service. Each node makes the same call,
// and the log gets one copy. It waits for room.
//
// It refuses a message that is too long for Config.ControlChannel, over 16,352 bytes by default,
// with [aeron.ErrMessageTooLong]. After any other error the node stops, whatever the handler returns.
func (c *Cluster) Send(msg []byte) error {
	if err := c.consensus.checkLength(msg); err != nil {
		return err
	}
	if c.mayRequest() {
		c.err = c.consensus.sendMessage(c.term, c.time, msg)
	}
	return c.err
}

func (c *Cluster) request(m *codec.ServiceMessage) {
	if c.mayRequest() {
		c.err = c.consensus.send(m)
	}
}

// mayRequest refuses what other nodes would not request at the same point of the log.
func (c *Cluster) mayRequest() bool {
	if !c.inEvent && c.err == nil {
		c.err = errNotInEvent
	}
	return c.err == nil
}

// timeUnit is the unit of the cluster's clock, as the log encodes it.
type timeUnit int32

const (
	milliseconds timeUnit = iota
	microseconds
	nanoseconds
)

func parseTimeUnit(code int32) (timeUnit, error) {
	if unit := timeUnit(code); unit >= milliseconds && unit <= nanoseconds {
		return unit, nil
	}
	return 0, fmt.Errorf("unknown time unit %d", code)
}

func (u timeUnit) perSecond() int64 { return [...]int64{1e3, 1e6, 1e9}[u] }

func (u timeUnit) toTime(ticks int64) time.Time {
	n := u.perSecond()
	return time.Unix(ticks/n, ticks%n*(1e9/n)).UTC()
}

// fromTime rounds up, so that no timer fires early. It clamps a time that the clock cannot show.
func (u timeUnit) fromTime(t time.Time) int64 {
	n := u.perSecond()
	tick, lastSecond := 1e9/n, math.MaxInt64/n-2 // upstream's timers take the highest value for "none"
	if t.Unix() < 0 {
		return 0
	}
	return min(t.Unix(), lastSecond)*n + (int64(t.Nanosecond())+tick-1)/tick
}

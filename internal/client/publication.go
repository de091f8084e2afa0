package client

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
)

// NoStatus is the status counter id of a channel that has no socket.
const NoStatus = -1

var errAbandoned = fmt.Errorf("%w: the driver ended the stream while this process was stopped, and the message may not arrive", ErrClientTimeout)

// Publication is the conductor's record of a publication. Its fields are set
// when the add succeeds.
type Publication struct {
	Writer   *logbuf.Writer
	ID       int64
	LimitID  int32
	StatusID int32

	c         *Conductor
	logID     int64
	shared    bool // other clients may write the log, and the driver waits for this one
	sleeper   Sleeper
	sender    *upstreamSender // set only for UDP on upstream's driver
	final     atomic.Int64    // the position when it stopped
	complaint atomic.Pointer[string]

	// KnownMissed is how many of the Missed bytes Flush has reported, or were missed before the add.
	KnownMissed atomic.Int64
}

// AddPublication asks for a publication, to be recorded in p. sleeper is
// notified when its consumers move, its connection changes, or it stops.
func (c *Conductor) AddPublication(p *Publication, exclusive bool, channel string, streamID int32, sleeper Sleeper) *Request {
	cmd := command.Command{Type: command.AddPublication, Channel: channel, StreamID: streamID}
	if exclusive {
		cmd.Type = command.AddExclusivePublication
	}
	return c.request(cmd, func(e *command.Event, _ clock.Now) error {
		if _, err := c.counter(e.CounterID); err != nil {
			return err
		}
		l, err := c.logs.acquire(e.RegistrationID, e.LogPath, sleeper, c.cfg.PreTouch)
		if err != nil {
			return fmt.Errorf("cannot map the log: %w", err)
		}
		cfg := logbuf.WriterConfig{
			Log: l, Exclusive: exclusive, Counters: c.counterValues(), LimitID: e.CounterID,
			RunsFlow: c.slot != bell.None, Ringer: c.ringer, Abandoned: errAbandoned,
		}
		if c.link != nil && l.Extended() {
			cfg.Tag = logbuf.TagOf(c.id)
			p.shared = !exclusive
			c.logs.open[e.RegistrationID].written = true
		}
		p.Writer, p.ID, p.LimitID, p.StatusID = logbuf.NewWriter(cfg), e.CorrelationID, e.CounterID, e.StatusCounterID
		p.c, p.logID, p.sleeper = c, e.RegistrationID, sleeper
		p.KnownMissed.Store(l.Missed())
		p.watchSender()
		c.publications[p.ID] = p
		return nil
	})
}

// Close removes the publication. What it has accepted is still delivered,
// unless revoke is set.
func (p *Publication) Close(revoke bool) {
	c := p.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.publications[p.ID] == p {
		p.stop(ErrClosed, c.cfg.Clock.Now())
		c.remove(command.RemovePublication, p.ID, revoke)
		c.nudge()
	}
}

// Abort marks the stream as failed, ahead of Close. It reports false if the log is
// upstream's, which has no such mark.
func (p *Publication) Abort() bool {
	l := p.Writer.Log()
	if l.Extended() {
		l.SetAborted()
	}
	return l.Extended()
}

func (p *Publication) stop(err error, stopped clock.Now) {
	c, w := p.c, p.Writer
	delete(c.publications, p.ID)
	p.final.Store(w.Position())
	w.Stop(err)
	p.final.Store(w.Position())
	p.sleeper.Notify()
	end := int64(-1)
	c.later(stopped, func(now clock.Now) bool {
		// An exclusive writer stores the tail without a fence. After busyPeriod that store is visible.
		age := now.Mono.Sub(stopped.Mono)
		if age < busyPeriod {
			return false
		}
		if end < 0 {
			end = w.Log().ProducerPosition()
		}
		if position, unfinished := p.unfinished(end); unfinished {
			if age < offerLinger || !p.mayCutOff() {
				return false
			}
			c.logs.cutOff(p.logID, position)
		}
		c.report(c.logs.release(p.logID, p.sleeper))
		return true
	})
}

// unfinished reports whether a stopped publication may still be writing below end, and from where.
func (p *Publication) unfinished(end int64) (position int64, unfinished bool) {
	w := p.Writer
	if !w.Log().Extended() {
		return 0, true // upstream's log does not show where its readers are
	}
	hole, found := p.consumers().FindHole(0, end)
	return hole.Position, found || w.Claiming() || w.Holds()
}

// mayCutOff reports whether the log may be taken from under a write that has not finished.
// The driver repairs a shared log only when the link closes, so the client must be on its way out.
// A claim keeps its bytes unless the client is holding other publishers up, on this log or another.
func (p *Publication) mayCutOff() bool {
	c, l := p.c, p.Writer.Log()
	if c.cuttingOff {
		return true
	}
	if !p.shared || l.EndOfStream() != logbuf.NoEndOfStream || errors.Is(c.Err(), ErrDriverLost) {
		return !p.Writer.Claiming()
	}
	c.cuttingOff = shm.CanRetire && c.Err() != nil && (!p.Writer.Claiming() || l.Blocker().ClientID == c.id)
	return c.cuttingOff
}

func (p *Publication) consumers() logbuf.Consumers {
	return p.Writer.Log().Consumers(p.c.file.Counters.Values())
}

// Position returns the end of all that has been published.
func (p *Publication) Position() int64 {
	if position := p.Writer.Position(); p.Writer.Err() == nil {
		return position
	}
	return p.final.Load()
}

// Complaint returns the last error that a receiver sent, or "".
func (p *Publication) Complaint() string {
	if text := p.complaint.Load(); text != nil {
		return *text
	}
	return ""
}

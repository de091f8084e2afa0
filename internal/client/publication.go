package client

import (
	"fmt"
	"sync/atomic"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
)

// NoStatus is the status counter id of a channel that has no socket.
const NoStatus = -1

// Publication is the conductor's record of a publication. Its fields are set
// when the add succeeds.
type Publication struct {
	Writer   *logbuf.Writer
	ID       int64
	LimitID  int32
	StatusID int32

	c         *Conductor
	logID     int64
	sleeper   Sleeper
	sender    *upstreamSender // nil but for UDP on upstream's driver
	final     atomic.Int64    // the position when it stopped
	complaint atomic.Pointer[string]

	// KnownMissed is how much of the log's Missed is no news to the program.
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
		cfg := logbuf.WriterConfig{Log: l, Exclusive: exclusive, Counters: c.counterValues(), LimitID: e.CounterID, Ringer: c.ringer}
		if c.slot != bell.None {
			cfg.ClientID = c.id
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
		// By busyPeriod, even a tail stored without a fence can be seen.
		age := now.Mono.Sub(stopped.Mono)
		if age < busyPeriod || w.Claiming() {
			return false
		}
		if end < 0 {
			end = w.Log().ProducerPosition()
		}
		if age < offerLinger && !p.consumers().Committed(end) {
			return false
		}
		c.report(c.logs.release(p.logID, p.sleeper))
		return true
	})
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

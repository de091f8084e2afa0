package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/version"
)

const keepalivePeriod = 500 * time.Millisecond

// liveness is the two heartbeats: the client's own, and the driver's.
type liveness struct {
	period time.Duration
	next   clock.Mono

	heartbeat counters.Counter // made by the driver at the client's first add

	driverBeat  int64
	driverHeard clock.Mono // when driverBeat last changed
}

func newLiveness(a *attachment, cfg *Config) liveness {
	period := max(min(keepalivePeriod, a.file.ClientLiveness/4, cfg.DriverTimeout/4), busyPeriod)
	now := cfg.Clock.Now().Mono
	return liveness{period: period, next: now.Add(period), driverBeat: a.file.Heartbeat(), driverHeard: now}
}

func (c *Conductor) adoptHeartbeat(id int32) {
	if !c.file.Counters.Is(id, counters.TypeClientHeartbeat, c.id) {
		return
	}
	c.life.heartbeat, _ = c.counter(id) // Is has checked the id
	info := counters.ClientInfo{Name: c.cfg.Name, Version: version.Release(), Commit: version.Commit(), PID: os.Getpid()}
	c.file.Counters.AppendLabel(id, info.LabelSuffix())
}

func (c *Conductor) checkLiveness(now clock.Now) {
	l := &c.life
	if c.unlinked.Load() && len(c.inbox) == 0 {
		c.stop(c.driverLost("it has died"), now)
	}
	if now.Mono < l.next {
		return
	}
	l.next = now.Mono.Add(l.period)
	if c.left {
		return
	}
	c.expireRequests(now)
	c.observeSenders()

	// Only a change of the heartbeat counts, so a step of the wall clock has no effect. A silent
	// driver with an open link is only suspended, and is waited for: its death would close the link.
	if beat := c.file.Heartbeat(); beat != l.driverBeat {
		l.driverBeat, l.driverHeard = beat, now.Mono
	}
	silence := now.Mono.Sub(l.driverHeard)
	switch {
	case l.driverBeat == cnc.Stopped, c.link == nil && silence > c.cfg.DriverTimeout:
		c.stop(c.driverLost(fmt.Sprintf("its heartbeat has stood still for %v", silence.Round(time.Millisecond))), now)
	case !l.heartbeat.Valid():
	case c.file.Counters.Is(l.heartbeat.ID(), counters.TypeClientHeartbeat, c.id):
		l.heartbeat.Set(now.WallMs)
	default:
		c.stop(c.evicted(), now)
	}
}

// explainMissingLog takes the outcome of an add. A log that has gone before it could be opened usually means
// that the client was stopped for too long, or its driver was replaced. Then it stops, and returns that cause.
func (c *Conductor) explainMissingLog(err error, now clock.Now) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	beat := c.life.heartbeat
	timedOut := func(e command.Event) bool { return e.Type == command.OnClientTimeout && e.ClientID == c.id }
	switch {
	case c.unlinked.Load(), c.file.Heartbeat() == cnc.Stopped, c.file.Mapping.Replaced():
		c.stop(c.driverLost("it has died"), now)
	case beat.Valid() && !c.file.Counters.Is(beat.ID(), counters.TypeClientHeartbeat, c.id), slices.ContainsFunc(c.inbox, timedOut):
		c.stop(c.evicted(), now)
	}
	return cmp.Or(c.Err(), err)
}

func (c *Conductor) driverLost(how string) error {
	if c.file.Heartbeat() == cnc.Stopped {
		how = "it has shut down"
	}
	return fmt.Errorf("%w from %s: %s", ErrDriverLost, c.cfg.Dir, how)
}

func (c *Conductor) evicted() error {
	if c.logs.any(func(l *sharedLog) bool { return l.Blocker().ClientID == c.id }) {
		return fmt.Errorf("%w: it held up a shared log, with a claim that it did not finish or by being stopped in a write", ErrClientTimeout)
	}
	hint := "the process was stopped or starved"
	if c.cfg.UseInvoker {
		hint += ", or did not call DoWork"
	}
	return fmt.Errorf("%w: it heard no heartbeat for %v; %s", ErrClientTimeout, c.file.ClientLiveness, hint)
}

package client

import (
	"sync/atomic"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

// Counter is the conductor's record of a counter. Its fields are set when the
// add succeeds.
type Counter struct {
	Value          counters.Counter
	RegistrationID int64

	c       *Conductor
	key     int64 // the correlation id of the add, and the key in c.counters
	static  bool
	stopped atomic.Bool
	final   atomic.Int64
}

// AddCounter sends an AddCounter or AddStaticCounter command, whose result is
// recorded in counter.
func (c *Conductor) AddCounter(counter *Counter, cmd command.Command) *Request {
	return c.request(cmd, func(e *command.Event, _ clock.Now) (err error) {
		if counter.Value, err = c.counter(e.CounterID); err != nil {
			return err
		}
		counter.c, counter.key, counter.RegistrationID = c, e.CorrelationID, e.CorrelationID
		if counter.static = cmd.Type == command.AddStaticCounter; counter.static {
			counter.RegistrationID = cmd.RegistrationID
		}
		c.counters[counter.key] = counter
		return nil
	})
}

// Live reports whether the counter may be used. It checks the registration id, because
// the driver may reuse an evicted client's counter before that client learns of its eviction.
func (n *Counter) Live() bool {
	return !n.stopped.Load() && n.Value.RegistrationID() == n.RegistrationID
}

// Final returns the value that the counter had when it was closed.
func (n *Counter) Final() int64 { return n.final.Load() }

// Close removes the counter. A static one stays in the driver.
func (n *Counter) Close() {
	c := n.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counters[n.key] == n {
		n.stop()
		if !n.static {
			c.remove(command.RemoveCounter, n.key, false)
		}
	}
}

func (n *Counter) stop() {
	delete(n.c.counters, n.key)
	if n.Live() {
		n.final.Store(n.Value.Get())
	}
	n.stopped.Store(true)
}

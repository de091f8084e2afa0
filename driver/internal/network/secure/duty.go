package secure

import (
	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/clock"
)

const maxAlarmsPerCycle = 64

// Duty runs the timers of the secure sockets that one poller watches, and holds the space that
// they share. It is an [agent.Duty].
type Duty struct {
	now     clock.Now
	alarms  agent.Schedule[*socket]
	results *agent.Queue[func()] // from the worker

	batch, shared sealedBatch // for one peer, and for a fanout
}

// Duty returns the duty that p's runner must run, ahead of the duties that use the sockets.
func (n *Network) Duty(p *agent.Poller) *Duty {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.duties[p] == nil {
		n.duties[p] = &Duty{now: n.config.Clock.Now(), results: agent.NewQueue[func()](p)}
	}
	return n.duties[p]
}

// DoWork implements [agent.Duty].
func (d *Duty) DoWork(now clock.Now) int {
	d.now = now
	work := d.results.Drain(func(apply func()) { apply() })
	for range maxAlarmsPerCycle {
		s, ok := d.alarms.Pop(now.Mono)
		if !ok {
			break
		}
		s.maintain()
	}
	return work
}

// Rest implements [agent.Duty].
func (d *Duty) Rest(clock.Now) clock.Mono { return d.alarms.Next() }

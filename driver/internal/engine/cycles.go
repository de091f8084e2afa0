package engine

import (
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/units"
)

// newCycleTimer returns the timer of the agent with this bell slot, and
// completes the labels of its counters.
func (e *Engine) newCycleTimer(slot bell.Slot) *cycleTimer {
	s, mode := e.settings, string(e.settings.ThreadingMode)
	longest := counters.ConductorMaxCycleTime + 2*counters.SystemID(slot)
	c := &cycleTimer{
		clock: e.world.Clock, longest: e.cnc.System[longest], exceeded: e.cnc.System[longest+1],
		threshold: [...]time.Duration{s.ConductorCycleThreshold, s.SenderCycleThreshold, s.ReceiverCycleThreshold}[slot],
	}
	e.cnc.Counters.AppendLabel(c.longest.ID(), ": "+mode)
	e.cnc.Counters.AppendLabel(c.exceeded.ID(), ": threshold="+units.FormatDuration(c.threshold)+" "+mode)
	return c
}

// cycleTimer is an agent.Duty that measures an agent's cycles. A cycle lasts until
// the next one starts, or until the agent sleeps.
type cycleTimer struct {
	clock             clock.Clock
	longest, exceeded counters.Counter
	threshold         time.Duration
	startedAt         clock.Mono // 0 after a sleep
}

func (c *cycleTimer) DoWork(now clock.Now) int {
	c.end(now.Mono)
	c.startedAt = now.Mono
	return 0
}

func (c *cycleTimer) Rest(clock.Now) clock.Mono {
	c.end(c.clock.Now().Mono)
	c.startedAt = 0
	return clock.Never
}

func (c *cycleTimer) end(now clock.Mono) {
	if c.startedAt == 0 {
		return
	}
	took := now.Sub(c.startedAt)
	c.longest.ProposeMax(int64(took))
	if took > c.threshold {
		c.exceeded.AddOwned(1)
	}
}

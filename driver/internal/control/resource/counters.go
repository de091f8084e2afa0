package resource

import (
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/shm"
)

// Counters allocates and frees the counters in cnc.dat.
type Counters struct {
	cnc   *cnc.Owned
	clock clock.Clock
}

// NewCounters returns the allocator of file's counters. A freed counter is reused
// only after a delay, which c measures.
func NewCounters(file *cnc.Owned, c clock.Clock) *Counters { return &Counters{file, c} }

// Increment adds one to a system counter.
func (c *Counters) Increment(id counters.SystemID) { c.cnc.System[id].Add(1) }

// Allocate makes a counter.
func (c *Counters) Allocate(spec counters.Spec) (counters.Counter, error) {
	return c.cnc.Allocator.Allocate(c.clock.Now(), spec)
}

// Free frees a counter.
func (c *Counters) Free(counter counters.Counter) { c.cnc.Allocator.Free(c.clock.Now(), counter) }

// Available returns how many counters could be allocated now, and the most that there can be.
func (c *Counters) Available() (free, capacity int) {
	return c.cnc.Allocator.Available(c.clock.Now().Mono), int(c.cnc.Counters.Capacity())
}

// SetLabel replaces a counter's label.
func (c *Counters) SetLabel(counter counters.Counter, label string) {
	c.cnc.Counters.SetLabel(counter.ID(), label)
}

// Values returns the buffer that holds the values of all counters.
func (c *Counters) Values() shm.Buffer { return c.cnc.Counters.Values() }

// CounterGroup is counters that are freed together.
type CounterGroup struct {
	from *Counters
	held []counters.Counter
	err  error
}

// NewGroup returns an empty group.
func (c *Counters) NewGroup() *CounterGroup { return &CounterGroup{from: c} }

// Add makes a counter. After a failure it returns the zero Counter: see Check.
func (g *CounterGroup) Add(spec counters.Spec) (c counters.Counter) {
	if g.err == nil {
		if c, g.err = g.from.Allocate(spec); g.err == nil {
			g.held = append(g.held, c)
		}
	}
	return c
}

// AddAt is Add for a counter that starts at value.
func (g *CounterGroup) AddAt(spec counters.Spec, value int64) counters.Counter {
	spec.Value = value
	return g.Add(spec)
}

// Check returns the error of the first Add that failed. If there is one, it frees the group.
func (g *CounterGroup) Check() error {
	if g.err != nil {
		g.Free()
	}
	return g.err
}

// Free frees all the counters.
func (g *CounterGroup) Free() {
	for _, c := range g.held {
		g.from.Free(c)
	}
	g.held = nil
}

// Package core is what all parts of the driver's control plane share: the
// time, the settings, counters, the error log and the workers.
package core

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/driver/internal/control/resource"
	"github.com/aeron/aeron/driver/internal/control/task"
	"github.com/aeron/aeron/driver/internal/control/watch"
	"github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
)

// Env belongs to the conductor's goroutine, except where a method says otherwise.
type Env struct {
	// Now is the time of the conductor's current cycle.
	Now      clock.Now
	Settings *settings.Resolved
	CnC      *cnc.Owned
	Errors   *Errors
	Ringer   bell.Ringer
	Rand     *rand.Rand
	Workers  *resource.Workers
	Logs     *resource.Logs
	Tasks    task.Scheduler
	Watch    watch.List
}

// Count adds one to a system counter.
func (e *Env) Count(id counters.SystemID) { e.CnC.System[id].Add(1) }

// Allocate makes a counter.
func (e *Env) Allocate(spec counters.Spec) (counters.Counter, error) {
	return e.CnC.Allocator.Allocate(e.Now, spec)
}

// Free takes a counter back.
func (e *Env) Free(c counters.Counter) { e.CnC.Allocator.Free(e.Now, c) }

// Counters are counters that are freed together. The zero value is empty.
type Counters struct {
	held []counters.Counter
	err  error
}

// Add makes a counter. After a failure it returns the zero Counter: see Check.
func (g *Counters) Add(e *Env, spec counters.Spec) (c counters.Counter) {
	if g.err == nil {
		if c, g.err = e.Allocate(spec); g.err == nil {
			g.held = append(g.held, c)
		}
	}
	return c
}

// AddAt is Add for a counter that starts at value.
func (g *Counters) AddAt(e *Env, spec counters.Spec, value int64) counters.Counter {
	spec.Value = value
	return g.Add(e, spec)
}

// Check returns the error of the first Add that failed, having freed the rest.
func (g *Counters) Check(e *Env) error {
	if g.err != nil {
		g.Free(e)
	}
	return g.err
}

// Free takes all the counters back.
func (g *Counters) Free(e *Env) {
	for _, c := range g.held {
		e.Free(c)
	}
	g.held = nil
}

// overflowInterval is the least time between two lines about errors that the log has no room for.
const overflowInterval = 10 * time.Second

// Errors is the way to the driver's error log, for any goroutine.
type Errors struct {
	Clock    clock.Clock
	CnC      *cnc.Owned
	Settings *settings.Resolved

	seen       sync.Map     // the texts in the log, which bounds them
	quietUntil atomic.Int64 // a clock.Mono, for the errors that are not
}

// Report counts and records err, and passes its first occurrence to the logger.
// Once the log is full, repeats cannot be told apart, and the logger gets a sample.
func (e *Errors) Report(err error) {
	// Programs written for upstream's C driver know an entry by this beginning.
	code := command.CodeOf(err)
	text := fmt.Sprintf("(-%d) %s, see message: %v", code, code, err)
	now := e.Clock.Now()
	if e.CnC.RecordError(now.WallMs, text) {
		if _, again := e.seen.LoadOrStore(text, nil); !again {
			e.Settings.Logger.Error(err.Error(), "code", code.String())
		}
	} else if until := e.quietUntil.Load(); int64(now.Mono) >= until && e.quietUntil.CompareAndSwap(until, int64(now.Mono.Add(overflowInterval))) {
		e.Settings.Logger.Error(err.Error(), "code", code.String(), "note", "the error log is full, so other new errors are only counted for "+overflowInterval.String())
	}
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/settings"
)

// ErrStopped is returned by DoWork once the driver has stopped.
var ErrStopped = errors.New("the driver has stopped")

// thread is one goroutine's share of the agents.
type thread struct {
	poller *agent.Poller
	idle   settings.Idle
	cpu    *int
	duties []agent.Duty
	runner *agent.Runner
}

// makeThreads returns the thread of each agent, by its bell slot.
func (e *Engine) makeThreads() (seats [bell.FirstClient]*thread, err error) {
	s := e.settings
	switch s.ThreadingMode {
	case settings.Dedicated:
		e.threads = []*thread{{idle: s.ConductorIdle, cpu: s.ConductorCPU}, {idle: s.SenderIdle, cpu: s.SenderCPU}, {idle: s.ReceiverIdle, cpu: s.ReceiverCPU}}
	case settings.SharedNetwork:
		e.threads = []*thread{{idle: s.ConductorIdle, cpu: s.ConductorCPU}, {idle: s.SharedNetworkIdle, cpu: s.SenderCPU}}
	case settings.Shared, settings.Invoker:
		e.threads = []*thread{{idle: s.SharedIdle, cpu: s.ConductorCPU}}
	}
	for _, t := range e.threads {
		if t.poller, err = agent.NewPoller(); err != nil {
			return seats, err
		}
		e.onStop(t.poller.Close)
	}
	for slot := range seats {
		seats[slot] = e.threads[min(slot, len(e.threads)-1)]
		seats[slot].duties = append(seats[slot].duties, e.newCycleTimer(bell.Slot(slot)))
	}
	return seats, nil
}

// run starts the goroutines, unless the program is to drive the agents itself.
func (e *Engine) run() error {
	for _, t := range e.threads {
		t.runner = agent.NewRunner(e.world.Clock, t.poller, t.duties...)
		if e.settings.ThreadingMode == settings.Invoker {
			continue
		}
		strategy, err := t.idle.Strategy()
		if err != nil {
			return err
		}
		started := make(chan error)
		e.running.Go(func() {
			err := t.pin()
			if started <- err; err == nil {
				t.runner.Run(strategy)
			}
		})
		if err := <-started; err != nil {
			return err
		}
	}
	return nil
}

// pin ties the calling goroutine to the thread's processor, if it has one. The
// system's thread then ends with the goroutine.
func (t *thread) pin() error {
	if t.cpu == nil {
		return nil
	}
	runtime.LockOSThread()
	if err := setAffinity(*t.cpu); err != nil {
		return fmt.Errorf("pinning a thread to processor %d: %w", *t.cpu, err)
	}
	return nil
}

// halt returns once no agent runs, or will again.
func (e *Engine) halt() {
	for _, t := range e.threads {
		if t.runner != nil {
			t.runner.Stop()
		}
	}
	e.running.Wait()
	e.stepping.Lock()
	defer e.stepping.Unlock()
	e.halted = true
}

// DoWork runs one cycle of every agent, in invoker mode.
func (e *Engine) DoWork() (int, error) {
	if e.settings.ThreadingMode != settings.Invoker {
		return 0, fmt.Errorf("DoWork needs the threading mode %s, not %s", settings.Invoker, e.settings.ThreadingMode)
	}
	e.stepping.Lock()
	defer e.stepping.Unlock()
	if e.halted {
		return 0, ErrStopped
	}
	return e.threads[0].runner.Step(), nil
}

// await waits for drained or the end of ctx, and in invoker mode works meanwhile.
// The conductor gets to see the shutdown even if ctx has ended already.
func (e *Engine) await(ctx context.Context, begun, drained <-chan struct{}) {
	var step <-chan time.Time
	if e.settings.ThreadingMode == settings.Invoker {
		ticker := time.NewTicker(200 * time.Microsecond)
		defer ticker.Stop()
		step = ticker.C
	}
	var expired <-chan struct{}
	for {
		select {
		case <-begun:
			begun, expired = nil, ctx.Done()
		case <-drained:
			return
		case <-expired:
			return
		case <-step:
			_, _ = e.DoWork() // it fails only after the halt
		}
	}
}

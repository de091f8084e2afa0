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

// thread is a goroutine and the agents that it runs.
type thread struct {
	settings settings.Thread
	poller   *agent.Poller
	duties   []agent.Duty
	runner   *agent.Runner
}

// makeThreads returns the thread of each agent, indexed by the agent's bell slot.
func (e *Engine) makeThreads() (threadOf [bell.FirstClient]*thread, err error) {
	for _, s := range e.settings.Threads() {
		e.threads = append(e.threads, &thread{settings: s})
	}
	for _, t := range e.threads {
		if t.poller, err = agent.NewPoller(); err != nil {
			return threadOf, err
		}
		e.onStop(t.poller.Close)
	}
	for slot := range threadOf {
		threadOf[slot] = e.threads[min(slot, len(e.threads)-1)]
		threadOf[slot].duties = append(threadOf[slot].duties, e.newCycleTimer(bell.Slot(slot)))
	}
	return threadOf, nil
}

// run starts the goroutines, unless the program is to drive the agents itself.
func (e *Engine) run() error {
	for _, t := range e.threads {
		t.runner = agent.NewRunner(e.world.Clock, t.poller, t.duties...)
		if e.settings.ThreadingMode == settings.Invoker {
			continue
		}
		strategy, err := t.settings.Idle.New()
		if err != nil {
			return err
		}
		started := make(chan error)
		e.running.Go(func() {
			err := e.pin(t)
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

// pin ties the calling goroutine to t's processor, if it has one. The goroutine
// stays locked to its OS thread, so that the pinned thread ends with it.
func (e *Engine) pin(t *thread) error {
	cpu, err := e.settings.Processor(t.settings)
	if err != nil || cpu == settings.NotPinned {
		return err
	}
	runtime.LockOSThread()
	if err := setAffinity(cpu); err != nil {
		return fmt.Errorf("pinning a thread to processor %d: %w", cpu, err)
	}
	return nil
}

// halt stops every agent for good, and waits until none is running.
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

// drain starts the conductor's shutdown, even if ctx has already ended, and waits
// until that has finished or ctx ends. In invoker mode it runs the agents meanwhile.
func (e *Engine) drain(ctx context.Context, onProgress func()) {
	begun, drained, progress := e.conductor.Shutdown()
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
		case <-progress:
			onProgress()
		case <-drained:
			return
		case <-expired:
			return
		case <-step:
			_, _ = e.DoWork() // it fails only after the halt
		}
	}
}

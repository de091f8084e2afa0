package service

import (
	"context"
	"fmt"
	"time"

	"github.com/aeron/aeron/idle"
)

const (
	yieldFor = 20 * time.Microsecond
	minPause = 10 * time.Microsecond
	// The longest pause is a millisecond, like the consensus module's own, until the wait has lasted for longPauseAfter.
	maxPause, longPause, longPauseAfter = time.Millisecond, 4 * time.Millisecond, time.Second
)

// pacer paces the polls for a change that wakes nobody, as none by the consensus module does.
// Each pause is an eighth of the wait so far, which bounds both the added delay and the processor time.
type pacer struct {
	least time.Duration // the shortest pause; with 0, a wait starts by yielding
	since time.Time
}

// waited returns how long there has been no work.
func (p *pacer) waited() time.Duration {
	if p.since.IsZero() {
		return 0
	}
	return time.Since(p.since)
}

// idle pauses if there was no work.
func (p *pacer) idle(work int) {
	switch waited := p.waited(); {
	case work > 0:
		p.since = time.Time{}
	case p.since.IsZero():
		p.since = time.Now()
	case waited < yieldFor && p.least == 0:
		idle.Yield{}.Idle(0)
	case waited < longPauseAfter:
		idle.Sleep(min(max(waited/8, minPause, p.least), maxPause)).Idle(0)
	default:
		time.Sleep(longPause)
	}
}

// poll calls try until that is done or fails. If ctx ends first, it returns the cause.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := (pacer{}); ; pause.idle(0) {
		if done, err := try(); done || err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// await is poll for something that the consensus module must bring about within Config.StartTimeout.
func (n *node) await(what string, done func() bool) error {
	defer n.monitor.waitFor(what)()
	ctx, cancel := context.WithTimeoutCause(n.ctx, n.cfg.StartTimeout, fmt.Errorf("waited %v for %s", n.cfg.StartTimeout, what))
	defer cancel()
	return poll(ctx, func() (bool, error) { return done(), nil })
}

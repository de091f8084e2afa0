package service

import (
	"context"
	"fmt"

	"github.com/aeron/aeron/internal/park"
)

// poll calls try until that is done or fails. If ctx ends first, it returns the cause.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := (park.Pacer{}); ; pause.Idle(0) {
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

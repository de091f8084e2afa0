package aeronnet

import (
	"context"
	"sync"
	"time"
)

// A deadline is the time limit of one direction of a connection. It can be moved while a call is blocked.
type deadline struct {
	parent context.Context

	mu     sync.Mutex
	ctx    context.Context // is replaced only after it has ended, so blocked calls always hold the current one
	cancel context.CancelFunc
	at     time.Time
	timer  *time.Timer
}

func (d *deadline) init(parent context.Context) {
	d.parent = parent
	d.ctx, d.cancel = context.WithCancel(parent)
}

// context returns a context that ends at the deadline, or with the connection.
func (d *deadline) context() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ctx
}

func (d *deadline) set(at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.at = at; d.timer != nil {
		d.timer.Stop()
	}
	if d.ctx.Err() != nil && (at.IsZero() || time.Until(at) > 0) {
		d.ctx, d.cancel = context.WithCancel(d.parent)
	}
	d.schedule()
}

// schedule ends the context if the deadline has passed, and otherwise sets the timer.
func (d *deadline) schedule() {
	if d.at.IsZero() {
		return
	}
	switch wait := time.Until(d.at); {
	case wait <= 0:
		d.cancel()
	case d.timer != nil:
		d.timer.Reset(wait)
	default:
		d.timer = time.AfterFunc(wait, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.schedule() // the deadline may have moved since the timer fired
		})
	}
}

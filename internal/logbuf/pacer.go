package logbuf

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const (
	// distance is the least time between catching up with a flood and reading on.
	distance = 4 * time.Microsecond
	// A flood is a writer that is seen to add floodBytes within probe, which is
	// about ten million small messages a second.
	probe      = 400 * time.Nanosecond
	floodBytes = 256
	// A probe takes a cache line from the writer, so its finding stands for a while:
	// a flood for this many pauses, anything else for up to this many chances.
	floodTrust = 8
	maxSkips   = 1024
)

// pacer keeps a reader from running right behind a flood, where it would fight
// the writer for every cache line. A lone message is never held up, nor is a
// stream whose writer is not busy at this very moment.
type pacer struct {
	until          clock.Mono // or 0
	trust          int
	skips, penalty int
}

// caughtUp notes that the reader has found the end after n fragments.
func (p *pacer) caughtUp(n int) {
	if n > 1 {
		p.plan()
	}
}

func (p *pacer) plan() {
	if p.skips > 0 {
		p.skips--
	} else {
		p.until = clock.Tick().Add(distance)
	}
}

// before precedes each read.
func (p *pacer) before(l *Log) {
	if p.until != 0 {
		p.pause(l)
	}
}

func (p *pacer) pause(l *Log) {
	until, now := p.until, clock.Tick()
	if p.until = 0; now >= until {
		return
	}
	if p.trust == 0 {
		from := l.ProducerPosition()
		if clock.SpinUntil(now.Add(probe)); l.ProducerPosition()-from < floodBytes {
			p.penalty = min(2*p.penalty+1, maxSkips)
			p.skips = p.penalty
			return
		}
		p.trust, p.penalty = floodTrust, 0
	}
	p.trust--
	clock.SpinUntil(until)
}

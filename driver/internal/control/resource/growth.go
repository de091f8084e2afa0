package resource

import (
	"fmt"
	"math"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
)

const (
	leastLead   = 1 << 20
	growthRetry = 250 * time.Millisecond
)

// growth reserves the storage of a sparse log ahead of its writers, whom the
// log's ceiling keeps off the rest: on a full file system, touching a hole is a
// memory fault. The more a log has carried, the further ahead it is reserved.
type growth struct {
	start, reserved int64 // the positions that have storage
	margin          int64 // what may be touched beyond the ceiling

	written func() int64
	raised  func()
	busy    bool
	retryAt clock.Mono
}

// startGrowing runs on the worker that makes the log.
func (l *Log) startGrowing(p logbuf.Params) error {
	g := &growth{start: p.Position, reserved: p.Position, margin: logbuf.MinPageSize}
	// A message that starts just below the limit may be of the greatest length,
	// and a second publisher may have passed the same check.
	longest := int64(l.MaxMessage()/(p.MTU-logbuf.HeaderLength)+1) * int64(p.MTU)
	switch p.Kind {
	case logbuf.KindExclusive:
		g.margin += longest
	case logbuf.KindConcurrent:
		g.margin += 2 * longest
	case logbuf.KindImage:
	}
	l.growth = g
	if target := l.target(g.start); l.reserve(g.start, target) == nil {
		l.reach(target)
		return nil
	}
	// Nothing can be written yet, but subscribers will look for a first frame.
	return l.reserve(g.start, g.start+logbuf.HeaderLength)
}

// GrowAhead keeps a sparse log growing ahead of the position that written returns,
// and calls raised whenever its ceiling has gone up.
func (l *Log) GrowAhead(written func() int64, raised func()) {
	if g := l.growth; g != nil {
		g.written, g.raised = written, raised
		l.logs.Polled.Add(l)
	}
}

// Poll implements [Pollable].
func (l *Log) Poll(now clock.Now) bool {
	g := l.growth
	if g.busy || now.Mono < g.retryAt {
		return false
	}
	written := min(max(g.written(), g.start), g.reserved)
	if g.reserved-g.margin-written >= l.lead(written)/2 {
		return false
	}
	from, to := g.reserved, l.target(written)
	var err error
	g.busy = true
	l.logs.Workers.growth.Go(func() { err = l.reserve(from, to) }, func() {
		g.busy = false
		switch {
		case l.deleted:
		case err != nil:
			g.retryAt = now.Mono.Add(growthRetry)
			l.SetReason(logbuf.ReasonNoSpace)
			l.logs.Report(command.Errorf(command.CodeStorageSpace,
				"stream %d is held back, because its sparse log cannot grow: %w", l.StreamID(), err))
		default:
			if l.Reason() == logbuf.ReasonNoSpace {
				l.SetReason(logbuf.ReasonNone)
			}
			if l.reach(to); l.growth == nil {
				l.logs.Polled.Remove(l)
			}
			g.raised()
		}
	})
	return true
}

func (l *Log) lead(written int64) int64 {
	return max(leastLead, min(4*(written-l.growth.start), 2*int64(l.TermLength())))
}

func (l *Log) target(written int64) int64 {
	return min(written+l.lead(written)+l.growth.margin, l.lapEnd())
}

// lapEnd is the position at which the log's storage comes round again.
func (l *Log) lapEnd() int64 { return l.growth.start + logbuf.Partitions*int64(l.TermLength()) }

// reach records that there is storage up to position.
func (l *Log) reach(position int64) {
	if position == l.lapEnd() {
		l.SetCeiling(math.MaxInt64)
		l.growth = nil
		return
	}
	l.growth.reserved = position
	l.SetCeiling((position - l.growth.margin) &^ (logbuf.FrameAlignment - 1))
}

// reserve runs on a worker, and does not touch the log's memory.
func (l *Log) reserve(from, to int64) error {
	// An attempt that must fail would take the last bytes from everybody else.
	if free, total, err := shm.FreeSpace(l.logs.Dir.Path()); err == nil && total > 0 && free < to-from {
		return fmt.Errorf("%w in %s", shm.ErrNoSpace, l.logs.Dir.Path())
	}
	for from < to {
		n := min(to, l.TermEnd(from)) - from
		if err := l.Mapping().Reserve(l.Index(from), int(n)); err != nil {
			return err
		}
		from += n
	}
	return nil
}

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
	// minLead is the least storage that is reserved ahead of the writers.
	minLead     = 1 << 20
	growthRetry = 250 * time.Millisecond
)

// growth reserves the storage of a sparse log ahead of its writers. On a full file
// system, touching a page that has no storage is a memory fault, so the log's ceiling
// keeps the writers away from those. The more a log has carried, the further ahead it
// is reserved.
type growth struct {
	start, reserved int64 // the range of positions that have storage
	margin          int64 // how far past the ceiling the log may be touched

	// wholeTerms is set for a log that publishers share. Any number of them can pass
	// the limit check together, and then only the end of the term stops them. So the
	// ceiling is always at the end of a term.
	wholeTerms bool

	written func() int64
	raised  func()
	busy    bool // a worker is reserving
	retryAt clock.Mono
}

// startGrowing reserves the first storage. It runs on the worker that makes the log.
func (l *Log) startGrowing(p logbuf.Params) error {
	// Subscribers look for a frame just past the last one, so the margin is at least a page.
	g := &growth{start: p.Position, margin: logbuf.MinPageSize}
	switch p.Kind {
	case logbuf.KindExclusive:
		// A message that starts just below the limit may be of the greatest length.
		g.margin += int64(l.MaxMessage()/(p.MTU-logbuf.HeaderLength)+1) * int64(p.MTU)
	case logbuf.KindConcurrent:
		g.wholeTerms, g.start = true, p.Position-int64(l.TermOffset(p.Position))
	case logbuf.KindImage:
	}
	l.growth, g.reserved = g, g.start
	if target := l.target(g.start); l.reserve(g.start, target) == nil {
		l.setReserved(target)
		return nil
	}
	// Nothing can be written yet, but subscribers will look for a first frame.
	return l.reserve(p.Position, p.Position+logbuf.HeaderLength)
}

// GrowAhead keeps a sparse log growing ahead of the position that written returns,
// and calls raised whenever its ceiling has gone up.
func (l *Log) GrowAhead(written func() int64, raised func()) {
	if g := l.growth; g != nil {
		g.written, g.raised = written, raised
		l.logs.Polled.Add(l)
	}
}

// Poll implements [Pollable]. It has more reserved once half of the lead is used up.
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
			if l.setReserved(to); l.growth == nil {
				l.logs.Polled.Remove(l)
			}
			g.raised()
		}
	})
	return true
}

// lead returns how far the ceiling should be ahead of the writers.
func (l *Log) lead(written int64) int64 {
	return max(minLead, min(4*(written-l.growth.start), 2*int64(l.TermLength())))
}

// target returns the position up to which storage is reserved next.
func (l *Log) target(written int64) int64 {
	g := l.growth
	ceiling := written + l.lead(written)
	if g.wholeTerms {
		// Large terms are reserved one at a time, since there may be room for only one.
		ceiling = l.TermEnd(min(ceiling, g.reserved+minLead) - 1)
	}
	return min(ceiling+g.margin, l.lapEnd())
}

// lapEnd is the position at which the log starts to reuse its storage.
func (l *Log) lapEnd() int64 { return l.growth.start + logbuf.Partitions*int64(l.TermLength()) }

// setReserved records that there is storage up to position, and raises the ceiling.
func (l *Log) setReserved(position int64) {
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
	// An attempt that is bound to fail would briefly take all the remaining space.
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

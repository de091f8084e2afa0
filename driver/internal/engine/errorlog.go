package engine

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/settings"
)

// overflowInterval is the least time between two logger lines once the error log is full.
const overflowInterval = 10 * time.Second

// errorLog records errors in cnc.dat and passes them to the logger. It is safe for any goroutine.
type errorLog struct {
	clock    clock.Clock
	cnc      *cnc.Owned
	settings *settings.Resolved

	seen       sync.Map     // the texts in the error log, whose size bounds this map
	quietUntil atomic.Int64 // the clock.Mono before which errors that do not fit are only counted
}

// report counts and records err, and passes its first occurrence to the logger.
// Once the log is full, repeats cannot be told apart, and the logger gets a sample.
func (e *errorLog) report(err error) {
	// Programs written for upstream's C driver recognise an entry by this prefix.
	code := command.CodeOf(err)
	text := fmt.Sprintf("(-%d) %s, see message: %v", code, code, err)
	now := e.clock.Now()
	if e.cnc.RecordError(now.WallMs, text) {
		if _, again := e.seen.LoadOrStore(text, nil); !again {
			e.settings.Logger.Error(err.Error(), "code", code.String())
		}
	} else if until := e.quietUntil.Load(); int64(now.Mono) >= until && e.quietUntil.CompareAndSwap(until, int64(now.Mono.Add(overflowInterval))) {
		e.settings.Logger.Error(err.Error(), "code", code.String(), "note", "the error log is full, so other new errors are only counted for "+overflowInterval.String())
	}
}

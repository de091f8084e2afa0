package archive

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/aeron/aeron/archive/internal/codec"
)

// watermark is how far a stream is known to be recorded. One goroutine asks the archive on behalf
// of all the others, and only when one of them demands it, so an idle stream costs nothing.
type watermark struct {
	position atomic.Int64
	demanded chan struct{}

	mu    sync.Mutex
	moved chan struct{} // closed when position is set; nil while nobody waits
}

func newWatermark(position int64) *watermark {
	w := &watermark{demanded: make(chan struct{}, 1)}
	w.position.Store(position)
	return w
}

func (w *watermark) get() int64 { return w.position.Load() }

func (w *watermark) set(position int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.position.Store(position)
	if w.moved != nil {
		close(w.moved)
		w.moved = nil
	}
}

// demand asks for the position to be brought up to date. It does not wait.
func (w *watermark) demand() {
	select {
	case w.demanded <- struct{}{}:
	default:
	}
}

func (w *watermark) awaitDemand(ctx context.Context) error {
	select {
	case <-w.demanded:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// await waits until the watermark has reached a position. It returns the error of ctx, or the cause of life's end.
func (w *watermark) await(ctx, life context.Context, position int64) error {
	for w.get() < position {
		if ctx.Err() != nil {
			return ctx.Err()
		} else if life.Err() != nil {
			return context.Cause(life)
		}
		w.mu.Lock()
		if w.moved == nil {
			w.moved = make(chan struct{})
		}
		moved := w.moved
		w.mu.Unlock()
		if w.get() < position {
			w.demand()
			select {
			case <-moved:
			case <-ctx.Done():
			case <-life.Done():
			}
		}
	}
	return nil
}

// errStopped means that the archive no longer records a session.
var errStopped = errors.New("has stopped")

// awaitRecorded waits until the archive has recorded a session beyond a position, and returns how far.
// Our archive holds its answer until then. Upstream's must be asked again and again.
func (c *Client) awaitRecorded(ctx context.Context, recordingID int64, sessionID int32, beyond int64) (recorded int64, err error) {
	for pause := (backoff{}); ; {
		if c.awaits {
			recorded, err = c.ask(ctx, codec.Request{Template: codec.AwaitPosition, RecordingID: recordingID, SessionID: sessionID,
				Position: beyond + 1, Length: (c.cfg.Timeout / 4).Milliseconds()})
		} else if recorded, err = c.ActivePosition(ctx, recordingID); err == nil && recorded > beyond {
			// Another session may have extended the recording since the last answer, with other messages.
			var r Recording
			if r, err = c.Recording(ctx, recordingID); r.SessionID != sessionID {
				recorded = codec.None
			}
		}
		switch {
		case err != nil || recorded > beyond:
			return recorded, err
		case recorded == codec.None:
			return 0, fmt.Errorf("archive: recording %d %w", recordingID, errStopped)
		case !c.awaits:
			_ = pause.sleep(ctx) // the next query returns the context's error
		}
	}
}

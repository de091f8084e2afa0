package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// watermark is how far a stream is known to be recorded. It comes from the archive's counter, if that is in this driver.
// Otherwise, and in order to sleep, one goroutine asks the archive on behalf of the others, when one of them demands it.
type watermark struct {
	position atomic.Int64
	counter  atomic.Pointer[aeron.CounterView]
	demanded chan struct{}

	mu    sync.Mutex
	moved chan struct{} // closed when position rises; nil while nobody waits
}

func newWatermark() *watermark { return &watermark{demanded: make(chan struct{}, 1)} }

func (w *watermark) get() int64 { return w.position.Load() }

func (w *watermark) raise(position int64) {
	if position <= w.get() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.position.Store(max(position, w.get()))
	if w.moved != nil {
		close(w.moved)
		w.moved = nil
	}
}

// refresh brings the position up to date, at once if it can and otherwise soon, and returns it.
func (w *watermark) refresh() int64 {
	if !w.readCounter() {
		w.demand()
	}
	return w.get()
}

func (w *watermark) readCounter() bool {
	counter := w.counter.Load()
	if counter == nil {
		return false
	}
	position, err := counter.Get()
	if err == nil {
		w.raise(position)
	}
	return err == nil
}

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
	for w.readCounter(); w.get() < position; {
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

// positionCounter returns the counter of how far a session has been recorded, or nil if it is not in this driver.
func (c *Client) positionCounter(recordingID int64, sessionID int32) *aeron.CounterView {
	const typeID, identityAt = 100, 16 // the key holds the two ids, the source identity and the archive's id
	if c.requestChannel.Media() != "ipc" {
		return nil // a replica in this driver could have the same ids
	}
	order := binary.LittleEndian
	for view := range c.aeron.Counters(typeID) {
		key, err := view.Key()
		if err != nil || int64(order.Uint64(key[:])) != recordingID || int32(order.Uint32(key[8:])) != sessionID {
			continue
		}
		if at := identityAt + uint64(order.Uint32(key[12:])); at+8 <= uint64(len(key)) && int64(order.Uint64(key[at:])) == c.archiveID {
			return &view
		}
	}
	return nil
}

// errStopped means that the archive no longer records a session.
var errStopped = errors.New("has stopped")

// awaitRecorded waits until the archive has recorded a session beyond a position, and returns how far. Our archive holds its answer
// until then. Upstream's must be asked again and again: quiet, if not nil, waits a while for data, and reports whether it had to.
func (c *Client) awaitRecorded(ctx context.Context, recordingID int64, sessionID int32, beyond int64, quiet func() bool) (recorded int64, err error) {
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
		case c.awaits:
		case quiet != nil && quiet():
			pause = backoff{}
		default:
			_ = pause.sleep(ctx) // the next query returns the context's error
		}
	}
}

package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// noLimit is the limit of a recorder that has not been asked to stop.
const noLimit = math.MaxInt64

// recorder copies one image into the store.
type recorder struct {
	server *Server
	sub    *subscription
	image  *aeron.Image

	// These are set by open.
	id      int64
	writer  *store.Writer
	counter *aeron.Counter

	reading context.Context // ends when the recorder must not wait for more data
	cancel  context.CancelFunc
	limit   atomic.Int64 // where it has been asked to stop

	position     atomic.Int64  // how far the stream is stored, and so reported as recorded
	done         chan struct{} // closed once the position is final and the stop is signalled
	eventPending atomic.Bool   // the events channel has yet to take up the latest progress

	mu       sync.Mutex
	watchers map[chan struct{}]struct{}
}

func newRecorder(s *Server, sub *subscription, img *aeron.Image) *recorder {
	r := &recorder{server: s, sub: sub, image: img, done: make(chan struct{}), watchers: map[chan struct{}]struct{}{}}
	r.reading, r.cancel = context.WithCancel(context.Background())
	r.limit.Store(noLimit)
	r.position.Store(img.JoinPosition())
	return r
}

// stopAt has the recorder stop once it has stored the stream up to a position.
func (r *recorder) stopAt(position int64) {
	r.limit.CompareAndSwap(noLimit, position)
	r.cancel()
}

// open makes the recording active, and announces it.
func (r *recorder) open() error {
	if err := r.openWriter(); err != nil {
		return err
	}
	counter, err := r.server.addPositionCounter(r)
	if err != nil {
		return err
	}
	r.counter = counter
	counter.Set(r.image.JoinPosition())
	signal := archive.SignalStart
	if r.sub.extends != codec.None {
		signal = archive.SignalExtend
	}
	r.sub.request.Signal(signal, r.id, r.sub.id(), r.image.JoinPosition())
	r.server.events.add(codec.RecordingStarted, r)
	return nil
}

func (r *recorder) openWriter() (err error) {
	s, sub, img := r.server, r.sub, r.image
	s.opening.RLock()
	defer s.opening.RUnlock()
	if err := r.admit(); err != nil {
		return err
	}
	d := store.Descriptor{
		StartPosition: img.JoinPosition(), InitialTermID: img.InitialTermID(), TermLength: int32(img.TermLength()), MTU: int32(img.MTU()),
		SessionID: img.SessionID(), StreamID: sub.request.StreamID,
		StrippedChannel: sub.stripped, Channel: sub.request.Channel, SourceIdentity: img.SourceIdentity(),
	}
	if sub.extends == codec.None {
		r.writer, err = s.store.Create(d, r.advance)
	} else {
		r.writer, err = s.store.Extend(sub.extends, d, r.advance)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.id = r.writer.ID()
	s.recorders[r.id] = r
	s.counters.recordings.Add(1)
	return nil
}

func (r *recorder) admit() error {
	s := r.server
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r.sub.stream == nil: // the request has failed
		return errStopping
	case s.recorders[r.sub.extends] != nil:
		return errExtendActive(r.sub.extends)
	case len(s.recorders) >= s.cfg.MaxRecordings:
		return s.errMaxRecordings()
	}
	return nil
}

// run records until the stream ends, fails or is stopped. err is the result of open.
func (r *recorder) run(err error) {
	if err == nil {
		err = r.copy()
	}
	if r.writer != nil {
		stop, closeErr := r.writer.Close()
		r.advance(stop, nil)
		if err = cmp.Or(err, closeErr); err != nil {
			err = fmt.Errorf("recording %d stopped at position %d: %w", r.id, stop, err)
			r.server.report(err)
		}
	} else if err != errStopping {
		r.server.report(fmt.Errorf("cannot record session %d of %s: %w", r.image.SessionID(), r.sub.channel, err))
	}
	if r.sub.request.AutoStop && r.sub.stream != nil {
		r.server.stopSubscription(r.sub, nil)
	}
	r.finish(err)
}

// copy passes the image's frames to the writer, until the stream ends or the limit is reached.
func (r *recorder) copy() (failure error) {
	img, blockLength := r.image, int64(r.server.cfg.FileIOMaxLength)
	write := func(block []byte, _, _ int32) { failure = r.writer.Append(block) }
	for failure == nil {
		// These come before the poll, so that it sees all that had arrived when the stop was asked for.
		limit := r.limit.Load()
		left := limit - img.Position()
		if left <= 0 {
			break
		}
		n, err := img.BlockPoll(write, int(min(left, blockLength)))
		if n == 0 && err == nil {
			if limit != noLimit {
				break
			}
			err = img.Wait(r.reading)
		}
		if err == io.EOF || errors.Is(err, aeron.ErrClosed) || err != nil && errors.Is(err, r.server.client.Err()) {
			break
		} else if err != context.Canceled {
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

// advance is told by the store how far the stream is stored, or why no more can be.
func (r *recorder) advance(position int64, failure error) {
	if failure != nil {
		r.stopAt(0) // closing the writer returns the failure
	}
	if position <= r.position.Load() {
		return
	}
	r.position.Store(position) // first, so that no answer is behind the counter
	if r.counter != nil {
		r.counter.Set(position)
	}
	r.mu.Lock()
	for wake := range r.watchers {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	r.mu.Unlock()
	r.server.events.add(codec.RecordingProgress, r)
}

// finish tells of the end. It does so in one step, so that a client that sees any part of it can rely on the rest.
func (r *recorder) finish(failure error) {
	s, sub := r.server, r.sub
	s.mu.Lock()
	defer s.mu.Unlock()
	r.cancel()
	delete(sub.recorders, r.image)
	s.closeIfUnused(sub)
	if failure != nil && sub.stream != nil {
		sub.request.Fail(withCode(failure))
	}
	if r.writer != nil {
		delete(s.recorders, r.id)
		s.counters.recordings.Add(-1)
		sub.request.Signal(archive.SignalStop, r.id, sub.id(), r.position.Load())
	}
	if r.counter != nil {
		s.events.add(codec.RecordingStopped, r)
		r.counter.Close()
	}
	close(r.done)
	if failure == nil && len(sub.recorders) > 0 && !r.image.IsClosed() && !s.stopping {
		s.running.Go(func() { discard(s.life, r.image) })
	}
}

// discard reads an image that is no longer recorded, which would otherwise hold its publisher up until the subscription closes.
func discard(ctx context.Context, img *aeron.Image) {
	for ctx.Err() == nil && img.Wait(ctx) == nil {
		if _, err := img.BlockPoll(func([]byte, int32, int32) {}, math.MaxInt32); err != nil {
			return
		}
	}
}

// watch returns a channel that is signalled whenever the position moves, and the function that ends that.
func (r *recorder) watch() (moved <-chan struct{}, unwatch func()) {
	wake := make(chan struct{}, 1)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers[wake] = struct{}{}
	return wake, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.watchers, wake)
	}
}

// progress returns the position, and whether it is final.
func (r *recorder) progress() (position int64, ended bool) {
	select {
	case <-r.done:
		ended = true
	default:
	}
	return r.position.Load(), ended
}

// await is progress, once the position has reached target, the recording has stopped, or ctx has ended.
func (r *recorder) await(ctx context.Context, target int64) (position int64, ended bool) {
	moved, unwatch := r.watch()
	defer unwatch()
	for {
		if position, ended = r.progress(); position >= target || ended || ctx.Err() != nil {
			return position, ended
		}
		select {
		case <-moved:
		case <-r.done:
		case <-ctx.Done():
		}
	}
}

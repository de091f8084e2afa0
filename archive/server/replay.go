package server

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/server/internal/channels"
	"github.com/aeron/aeron/archive/server/internal/control"
	"github.com/aeron/aeron/archive/server/internal/store"
)

// maxBlockLength keeps a block in the processor's cache between its read, its check and its copy into the log.
const maxBlockLength = 256 << 10

// blocks holds the buffers of the replays. One that waits has none.
var blocks = sync.Pool{New: func() any { return new([maxBlockLength]byte) }}

// A counter has no wake-up, so a replay that waits for one looks at it. The pause doubles after every few looks, up to 32 ms.
const firstPause, looksPerPause, maxDoublings = 125 * time.Microsecond, 4, 8

// replay publishes a range of one recording.
type replay struct {
	server    *Server
	request   control.Request
	life      context.Context
	abort     context.CancelCauseFunc
	done      chan struct{}
	connected atomic.Bool // it has had a subscriber

	// These are set once, under Server.mu.
	id     int64
	stream *aeron.ExclusivePublication

	reader      *store.Reader
	blockLength int
	end         int64 // a frame that starts below this is sent
	bound       *bound

	// The recording ends where its recorder does or, if it has none, at stop.
	recorder *recorder
	moved    <-chan struct{}
	unwatch  func()
	stop     int64
}

// bound is the counter that limits a bounded replay.
type bound struct {
	counter aeron.CounterView
	value   int64 // the last that was seen
	timer   *time.Timer
}

func (p *replay) follow(r *recorder, stop int64) {
	if p.recorder != nil {
		p.unwatch()
	}
	if p.recorder, p.stop, p.moved = r, stop, nil; r != nil {
		p.moved, p.unwatch = r.watch()
	}
}

// limit returns how far the replay may go now, and whether that will never rise.
func (p *replay) limit() (limit int64, final bool) {
	if limit, final = p.stop, true; p.recorder != nil {
		limit, final = p.recorder.progress()
	}
	if p.bound == nil {
		return limit, final
	}
	value, err := p.bound.counter.Get()
	if err == nil {
		p.bound.value = value
	}
	if final && p.bound.value > limit { // unlike other replays, a bounded one carries on into an extension
		if d, active, err := p.server.describe(p.request.RecordingID); err == nil && (active != nil || d.StopPosition > limit) {
			p.follow(active, d.StopPosition)
			return p.limit()
		}
	}
	if p.bound.value <= limit {
		return p.bound.value, err != nil
	}
	return limit, final
}

// run answers the request and sends the replay. A failure is told only once the replay is released, so that the client can start another.
func (p *replay) run(channel channels.Channel) {
	s, r := p.server, &p.request
	if err := p.open(channel); err != nil {
		p.release(false)
		r.Fail(err)
		return
	}
	r.OK(p.id)
	err := p.send()
	expected := err == nil || err == errReplayStopped || p.life.Err() != nil || s.client.Err() != nil
	if p.release(err == nil); expected {
		return
	}
	// The log merges equal texts, so without the replay's id a client that tries again and again does not fill it.
	err = fmt.Errorf("%w, recordingId=%d", err, r.RecordingID)
	if p.connected.Load() {
		s.report(err)
	} else {
		s.warn(err)
	}
	r.Fail(withCode(fmt.Errorf("%w, replaySessionId=%d", err, p.id)))
}

func (p *replay) send() error {
	patience, cancel := context.WithTimeout(p.life, p.server.cfg.ConnectTimeout)
	defer cancel()
	if err := p.stream.WaitConnected(patience); err != nil {
		return fmt.Errorf("no connection established for replayChannel=%s, replayStreamId=%d: %w", p.stream.Channel(), p.stream.StreamID(), err)
	}
	p.connected.Store(true)
	for p.reader.Position() < p.end {
		switch err := p.sendBlock(); {
		case err == io.EOF:
			return nil
		case errors.Is(err, aeron.ErrNotConnected), errors.Is(err, store.ErrTruncated):
			return errReplayStopped
		case err != nil:
			return err
		}
	}
	return nil
}

func (p *replay) open(channel channels.Channel) error {
	s := p.server
	ctx, cancel := context.WithTimeout(s.life, s.cfg.ConnectTimeout)
	defer cancel()
	stream, err := channel.Publish(ctx, s.client, p.request.StreamID)
	if err != nil {
		return fmt.Errorf("cannot publish the replay: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastReplay = s.lastReplay&(1<<30-1) + 1
	p.stream, p.id = stream, int64(s.lastReplay)<<32|int64(uint32(stream.SessionID()))
	s.counters.replays.Add(1)
	return nil
}

// awaitLimit returns the limit once that has reached a position, or io.EOF if it never will.
func (p *replay) awaitLimit(position int64) (int64, error) {
	for looks := 0; p.life.Err() == nil; looks++ {
		limit, final := p.limit()
		if limit >= position {
			return limit, nil
		} else if final {
			return 0, io.EOF
		}
		var stopped <-chan struct{}
		var look <-chan time.Time
		if p.bound != nil && p.bound.value <= limit {
			look = p.bound.after(firstPause << min(looks/looksPerPause, maxDoublings))
		} else {
			stopped = p.recorder.done
		}
		select {
		case <-p.moved:
			looks = 0 // a counter tends to follow the recording
		case <-stopped:
		case <-look:
		case <-p.life.Done():
		}
	}
	return 0, p.life.Err()
}

// after fires at the next multiple of pause on the clock, so that one wake-up of the process serves all idle replays.
func (b *bound) after(pause time.Duration) <-chan time.Time {
	pause -= time.Duration(time.Now().UnixNano()) % pause
	if b.timer == nil {
		b.timer = time.NewTimer(pause)
	} else {
		b.timer.Reset(pause)
	}
	return b.timer.C
}

// sendBlock waits for data and for room, and publishes the next frames. At the end of the data it returns io.EOF.
func (p *replay) sendBlock() error {
	position := p.reader.Position()
	limit, err := p.awaitLimit(position + aeron.HeaderLength)
	if err == nil {
		err = p.stream.WaitWritable(p.life, 1)
	}
	if err != nil {
		return err
	}
	buffer := blocks.Get().(*[maxBlockLength]byte)
	defer blocks.Put(buffer)
	began := time.Now()
	block, err := p.reader.Read(buffer[:p.blockLength], min(limit, p.end), p.stream.SessionID(), p.stream.StreamID())
	if err != nil {
		return err
	}
	end := p.reader.Position()
	if end == position { // the recording has been cut short
		return errReplayStopped
	}
	p.server.counters.reads.add(int(end-position), time.Since(began))
	if end > limit { // a counter points inside the last frame, which must wait
		last := lastFrame(block.Frames)
		if err := p.sendFrames(block.Frames[:last]); err != nil {
			return err
		}
		if _, err := p.awaitLimit(end); err != nil {
			return err
		}
		block.Frames = block.Frames[last:]
	}
	if block.Padding > 0 {
		return p.sendPadding(block.Padding)
	}
	return p.sendFrames(block.Frames)
}

// lastFrame returns the offset of the last of some frames.
func lastFrame(frames []byte) (offset int) {
	for next := 0; next < len(frames); {
		offset = next
		next += (int(binary.LittleEndian.Uint32(frames[next:])) + aeron.HeaderLength - 1) &^ (aeron.HeaderLength - 1)
	}
	return offset
}

func (p *replay) sendFrames(frames []byte) error {
	if len(frames) == 0 {
		return nil
	}
	return p.offer(func() (int64, error) { return p.stream.OfferBlock(frames) })
}

// sendPadding sends a padding frame, in pieces if it is longer than a publisher may write: a driver pads over lost data too.
func (p *replay) sendPadding(frameLength int) error {
	for frameLength > 0 {
		piece := min(frameLength, p.stream.MaxMessageLength()+aeron.HeaderLength)
		if err := p.offer(func() (int64, error) { return p.stream.AppendPadding(max(piece-aeron.HeaderLength, 0)) }); err != nil {
			return err
		}
		frameLength -= piece
	}
	return nil
}

func (p *replay) offer(try func() (int64, error)) error {
	for {
		if _, err := try(); !aeron.Retryable(err) {
			return err
		}
		if err := p.stream.WaitWritable(p.life, 1); err != nil {
			return err
		}
	}
}

// release ends the replay. Unless it is complete its stream is revoked, so that no subscriber takes it for the whole.
func (p *replay) release(complete bool) {
	s := p.server
	p.abort(nil)
	p.follow(nil, 0)
	if p.reader != nil {
		p.reader.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.replays, p)
	close(p.done)
	if p.stream == nil {
		return
	}
	s.counters.replays.Add(-1)
	if complete {
		p.stream.Close()
	} else {
		channels.Revoke(p.stream)
	}
}

package store

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

const (
	// maxBatches is how many batches of one recording may wait for the disk before Append does.
	maxBatches = 4
	// minDirectWrite is how much must gather during one write for a stream to count as fast.
	minDirectWrite = 64 << 10
	// maxUnsyncedDirect is how many recordings write directly at once when nothing is synced. That many keep the disk busy,
	// and the page cache takes the others meanwhile.
	maxUnsyncedDirect = 2
	// checkpointInterval bounds what recovery reads of a recording after a power cut.
	checkpointInterval = 32 << 20
)

// Progress is told each position up to which a recording has become durable. After a failure it is called once more,
// with the last such position and the error. It runs on the writer's goroutine, and must not call the writer.
type Progress func(recorded int64, err error)

// Writer appends to a recording. Its own goroutine writes and syncs all that has gathered since the last sync,
// so the syncs of different recordings overlap. One goroutine at a time may call it.
type Writer struct {
	store    *Store
	entry    *entry
	d        Descriptor // as it was at the start
	checksum Checksum
	progress Progress
	done     chan struct{}

	mu       sync.Mutex
	changed  sync.Cond
	queue    []batch // the last may still grow
	position int64   // after the last frame appended
	tail     [vfs.BlockSize]byte
	fast     bool // the last write was long
	closing  bool
	err      error

	// These belong to the writer's goroutine.
	writing      []batch
	file         vfs.File // the segment that holds recorded
	hasSlot      bool     // it holds one of the store's directSlots
	followed     bool     // the recording has a reader, which wants its frames in the page cache
	recorded     int64
	checkpointed int64
	word         [8]byte
}

// ID returns the recording's id.
func (w *Writer) ID() int64 { return w.d.ID }

// Append copies the stream's next frames, which lie in one term. Padding needs only its header, if it comes last.
// It waits while the disk is behind. Once it has failed, the recording takes no more.
func (w *Writer) Append(frames []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing {
		return cmp.Or(w.err, ErrClosed)
	}
	for fresh := false; len(frames) > 0 && w.err == nil; {
		b := w.openBatch(fresh, len(frames) >= minDirectWrite)
		if b == nil {
			continue
		}
		p := w.d.place(w.position)
		n, ok := b.add(frames, p, w.checksum)
		if w.position, frames, fresh = b.end, frames[n:], n == 0; n > 0 {
			w.changed.Broadcast()
		}
		if !ok {
			return fmt.Errorf("cannot record position %d of recording %d: the stream has no valid frame there", w.position, w.d.ID)
		}
	}
	return w.err
}

// openBatch returns the batch to add to, which is a new one if fresh is set. If it had to wait, it returns nil.
func (w *Writer) openBatch(fresh, long bool) *batch {
	if n := len(w.queue); n > 0 {
		b := &w.queue[n-1]
		if !fresh && b.base+int64(b.used) == b.end && b.end < w.d.segmentEnd(b.base) {
			return b
		}
		if n == maxBatches {
			w.awaitRoom()
			return nil
		}
		b.tail(&w.tail)
	}
	inBlock := w.position % vfs.BlockSize
	b := batch{buf: w.store.arena.take(long || w.fast || fresh), base: w.position - inBlock, end: w.position}
	b.used = copy(b.buf, w.tail[:inBlock])
	w.queue = append(w.queue, b)
	return &w.queue[len(w.queue)-1]
}

func (w *Writer) awaitRoom() {
	if w.store.opts.stepped {
		w.step()
	} else {
		w.changed.Wait()
	}
}

func (w *Writer) run() {
	defer close(w.done)
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.err == nil && (len(w.queue) > 0 || !w.closing) {
		if len(w.queue) == 0 {
			w.changed.Wait()
		} else {
			w.step()
		}
	}
}

// step writes the queue, which is not empty. The caller holds mu, which step releases meanwhile.
func (w *Writer) step() {
	w.queue[len(w.queue)-1].tail(&w.tail)
	w.queue, w.writing = w.writing[:0], w.queue
	w.changed.Broadcast()
	w.mu.Unlock()
	began, from := time.Now(), w.recorded
	err := w.write(w.writing)
	w.store.opts.OnWrite(int(w.recorded-from), time.Since(began))
	w.release(w.writing)
	if err != nil {
		err = failed(err, "cannot write recording %d at position %d", w.d.ID, w.recorded)
		w.progress(w.recorded, err)
	}
	w.mu.Lock()
	if w.fast = w.recorded-from >= minDirectWrite; err != nil {
		w.err = err
		w.changed.Broadcast()
	}
	if w.hasSlot && (len(w.queue) == 0 || w.followed || err != nil) {
		<-w.store.directSlots
		w.hasSlot = false
	}
}

// mayWriteDirectly takes a slot if it needs one. The writer keeps that until it has caught up, because a direct write
// that follows a buffered one must first write that out.
func (w *Writer) mayWriteDirectly() bool {
	if w.followed || w.hasSlot || w.store.level != SyncNone {
		return !w.followed
	}
	select {
	case w.store.directSlots <- struct{}{}:
		w.hasSlot = true
	default:
	}
	return w.hasSlot
}

func (w *Writer) release(batches []batch) {
	for _, b := range batches {
		w.store.arena.giveBack(b.buf)
	}
	clear(batches)
}

func (w *Writer) write(batches []batch) error {
	for i := range batches {
		b := &batches[i]
		blocks, offset := b.blocks(), b.base-w.d.segmentBase(b.base)
		var err error
		if len(b.buf) == largeLength && len(blocks) >= minDirectWrite && w.mayWriteDirectly() {
			_, err = w.file.WriteDirect(blocks, offset)
		} else {
			_, err = w.file.WriteAt(blocks, offset)
		}
		if full := b.end == w.d.segmentEnd(b.base); err == nil && (full || i == len(batches)-1) {
			err = w.commit(b.end, full)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// commit makes what was written durable, and reports it.
func (w *Writer) commit(position int64, segmentFull bool) error {
	s := w.store
	if err := s.syncFile(w.file); err != nil {
		return err
	}
	if segmentFull { // upstream expects the segment at the stop position to exist
		next, err := s.openSegment(&w.d, position)
		if err != nil {
			return err
		}
		w.file.Close()
		w.file = next
	}
	w.followed = s.checkpoint(w.entry, position, &w.word)
	// Without a checksum recovery cannot tell a whole frame from a torn one, so it believes only the checkpoint.
	if position-w.checkpointed >= checkpointInterval || w.checksum == NoChecksum {
		if err := s.syncCatalog(); err != nil {
			s.checkpoint(w.entry, w.recorded, &w.word)
			return err
		}
		w.checkpointed = position
	}
	w.recorded = position
	w.progress(position, nil)
	return nil
}

// Close stores what was appended, and stops the recording. It returns the stop position even with an error,
// which is the one that Progress was told, if any.
func (w *Writer) Close() (stop int64, err error) {
	w.mu.Lock()
	again := w.closing
	w.closing = true
	w.changed.Broadcast()
	if w.store.opts.stepped && len(w.queue) > 0 && w.err == nil {
		w.step()
	}
	w.mu.Unlock()
	if !w.store.opts.stepped {
		<-w.done
	}
	if again {
		return w.recorded, w.err
	}
	w.file.Close()
	w.release(w.queue)
	w.entry.operation.Lock()
	defer w.entry.operation.Unlock()
	err = w.store.stopRecording(w.entry, w.recorded)
	if err == nil && w.err != nil {
		// Upstream's tools take whatever follows the stop position for part of the recording.
		_ = w.store.eraseAfter(&w.d, w.recorded)
	}
	w.err = cmp.Or(w.err, err)
	return w.recorded, w.err
}

// stopRecording sets the stop position of a recording that was active.
func (s *Store) stopRecording(e *entry, position int64) error {
	return s.update(e, func(r *record) {
		r.StopPosition, r.StopTime = position, s.opts.now().UnixMilli()
		if r.owned {
			r.flags, r.last.To = flagTracked, position
		}
		e.writer, e.spans = nil, clip(e.spans, 0, position)
	})
}

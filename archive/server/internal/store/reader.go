package store

import (
	"sync/atomic"
)

// Reader reads one recording from a position on. While it is open, nothing that it has yet to read is deleted,
// except by a truncation, which ends it. One goroutine at a time may use it.
type Reader struct {
	store  *Store
	entry  *entry
	cursor cursor

	needs     atomic.Int64 // the cursor's position, for other goroutines
	truncated atomic.Bool
}

// OpenReader returns a reader at a position: that of a frame, the end of what is recorded, or [None] for the start.
func (s *Store) OpenReader(id, position int64) (*Reader, error) {
	e, err := s.acquire(id)
	if err != nil {
		return nil, err
	}
	defer e.operation.Unlock()
	rec, end := s.snapshot(e)
	if position == None {
		position = rec.StartPosition
	}
	if position < rec.StartPosition || position > end || position%frameAlignment != 0 {
		return nil, errorf(ErrPosition, "invalid position %d: recording %d holds positions %d to %d, in steps of %d",
			position, id, rec.StartPosition, end, frameAlignment)
	}
	r := &Reader{store: s, entry: e}
	r.cursor = cursor{disk: s.disk, Descriptor: rec.Descriptor, foreign: s.opts.ForeignChecksum, position: position}
	if position < end {
		ok, err := r.cursor.atFrame()
		if err == nil && !ok && position > rec.StartPosition {
			err = errorf(ErrPosition, "position %d of recording %d does not point to a valid frame", position, id)
		}
		if err != nil {
			r.cursor.close()
			return nil, err
		}
	}
	r.needs.Store(position)
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.readers == nil {
		e.readers = map[*Reader]struct{}{}
	}
	e.readers[r] = struct{}{}
	return r, nil
}

// Position returns the position of the next frame.
func (r *Reader) Position() int64 { return r.cursor.position }

// Read reads into buf the next frames of data, or one frame of padding. They have been checked, begin below limit,
// and carry the given ids. buf must be as long as the recording's MTU. The block is empty if nothing is recorded there yet.
// Damage gives a [DamageError], after all the frames before it.
func (r *Reader) Read(buf []byte, limit int64, sessionID, streamID int32) (Block, error) {
	r.store.mu.RLock()
	end := r.entry.end()
	r.cursor.spans = r.entry.spans
	r.store.mu.RUnlock()
	block, err := r.cursor.read(buf, limit, end, uint64(uint32(sessionID))|uint64(streamID)<<32)
	if r.truncated.Load() { // set before any file changes, so what was read without it is right
		return Block{}, errorf(ErrTruncated, "recording %d was truncated during the replay", r.cursor.ID)
	}
	r.needs.Store(r.cursor.position)
	return block, err
}

// Close releases the reader. It may be called again.
func (r *Reader) Close() {
	r.cursor.close()
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	delete(r.entry.readers, r)
}

// firstNeeded returns the lowest position that a reader has yet to read, or maxPosition. The caller holds mu.
func (e *entry) firstNeeded() int64 {
	first := int64(maxPosition)
	for r := range e.readers {
		first = min(first, r.needs.Load())
	}
	return first
}

package store

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// Accepted is called by an operation once it is durable and can no longer be refused, with the count of files that it
// moved or will delete. The operation returns when they are gone.
type Accepted func(files int)

// AddEmpty adds a copy of another archive's descriptor, stopped at its start position, and returns its id.
func (s *Store) AddEmpty(d Descriptor) (int64, error) {
	d.StopPosition, d.StopTime = d.StartPosition, d.StartTime
	e := &entry{record: record{Descriptor: d, flags: flagTracked, owned: true, last: span{From: d.StartPosition, To: d.StartPosition}}}
	if err := s.addEntry(e); err != nil {
		return 0, err
	}
	return e.ID, nil
}

// ReplaceEmpty is [Store.AddEmpty] in place of a recording that holds nothing.
func (s *Store) ReplaceEmpty(id int64, d Descriptor) error {
	d.ID, d.StopPosition, d.StopTime = id, d.StartPosition, d.StartTime
	if err := d.check(); err != nil {
		return fmt.Errorf("cannot replace recording %d: %w", id, err)
	}
	return s.with(id, func(e *entry, old *record) error {
		if old.StopPosition != old.StartPosition {
			return errorf(ErrActive, "cannot replace recording %d, which is active or not empty", id)
		}
		if err := s.removeSegments(id, min(old.segmentBase(old.StartPosition), d.segmentBase(d.StartPosition)), maxPosition); err != nil {
			return failed(err, "cannot replace recording %d", id)
		}
		return s.replace(e, func(r *record) {
			r.Descriptor, r.flags, r.owned, r.last = d, flagTracked, true, span{}
			e.spans, e.touched = nil, s.opts.now()
			e.endReaders()
		})
	})
}

// with runs an operation on a recording, which it is also shown a copy of.
func (s *Store) with(id int64, operation func(*entry, *record) error) error {
	e, err := s.acquire(id)
	if err != nil {
		return err
	}
	defer e.operation.Unlock()
	r, _ := s.snapshot(e)
	return operation(e, &r)
}

// endReaders makes every reader fail. The caller holds mu.
func (e *entry) endReaders() {
	for r := range e.readers {
		r.truncated.Store(true)
	}
	clear(e.readers)
}

// UpdateChannel replaces a recording's channels.
func (s *Store) UpdateChannel(id int64, stripped, original string) error {
	return s.with(id, func(e *entry, _ *record) error {
		return s.replace(e, func(r *record) { r.StrippedChannel, r.Channel = stripped, original })
	})
}

// counted returns a function that tells accepted how many of a recording's files begin between two positions.
func (s *Store) counted(id, from, to int64, accepted Accepted) (func(), error) {
	files, err := s.listSegments(id)
	count := 0
	for _, f := range files {
		if f.base >= from && f.base < to {
			count++
		}
	}
	return func() { accepted(count) }, failed(err, "cannot list the segments of recording %d", id)
}

// Truncate cuts a stopped recording short at a frame, and ends its readers. At its start position, all its files go.
func (s *Store) Truncate(id, position int64, accepted Accepted) error {
	return s.with(id, func(e *entry, r *record) error {
		if err := s.checkTruncation(r, position); err != nil {
			return err
		}
		from := position
		if position == r.StartPosition {
			from = 0
		}
		accept, err := s.counted(id, from, maxPosition, accepted)
		if err != nil {
			return err
		}
		return s.perform(intent{ID: id, From: position, To: maxPosition, Erase: true}, func() error {
			// The span stays longer than the recording, which tells Extend to look for files that a crash left.
			return s.update(e, func(r *record) {
				r.StopPosition, e.spans = position, clip(e.spans, 0, position)
				e.endReaders()
			})
		}, accept)
	})
}

func (s *Store) checkTruncation(r *record, position int64) error {
	switch {
	case r.StopPosition == None:
		return errorf(ErrActive, "cannot truncate active recording %d", r.ID)
	case position < r.StartPosition || position > r.StopPosition || position%frameAlignment != 0:
		return errorf(ErrPosition, "invalid position %d: start=%d stop=%d alignment=%d", position, r.StartPosition, r.StopPosition, frameAlignment)
	case position == r.StartPosition || position == r.StopPosition || position == r.termBase(position):
		return nil
	}
	c := cursor{disk: s.disk, Descriptor: r.Descriptor, position: position}
	defer c.close()
	if ok, err := c.atFrame(); ok || err != nil {
		return err
	}
	// The header may be damaged, and to cut damage off is what a user does about it. The frames before it then tell.
	spans, err := s.findSpans(r)
	if err != nil {
		return err
	}
	c.spans, c.foreign, c.position = spans, s.opts.ForeignChecksum, max(r.StartPosition, r.termBase(position))
	if err := c.skipTo(position); !errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("%d position not aligned to a data header", position)
}

// Purge deletes a stopped recording that has no reader, even if its entry is damaged.
func (s *Store) Purge(id int64, accepted Accepted) error {
	s.mu.RLock()
	e, err := s.find(id)
	s.mu.RUnlock()
	if err != nil {
		return err
	}
	e.operation.Lock()
	defer e.operation.Unlock()
	if err := s.prepare(e); err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	accept, err := s.counted(id, 0, maxPosition, accepted)
	if err != nil {
		return err
	}
	return s.purge(e, intent{ID: id, To: maxPosition}, accept)
}

func (s *Store) purge(e *entry, in intent, accept func()) error {
	s.mu.RLock()
	id, replayed, active := e.ID, len(e.readers) > 0, e.writer != nil
	s.mu.RUnlock()
	switch {
	case replayed:
		return errorf(ErrActive, "cannot purge recording with active replay %d", id)
	case active:
		return errorf(ErrActive, "cannot purge active recording %d", id)
	}
	return s.perform(in, func() error {
		return s.update(e, func(r *record) { r.state = stateDeleted })
	}, accept)
}

// Detach moves a recording's start to the beginning of a later segment, and leaves the files.
func (s *Store) Detach(id, position int64) error {
	return s.with(id, func(e *entry, _ *record) error {
		if err := s.checkDetach(e, position); err != nil {
			return err
		}
		return s.setStart(e, position)
	})
}

func (s *Store) setStart(e *entry, position int64) error {
	return s.update(e, func(r *record) { r.StartPosition = position })
}

// checkDetach stays true while the caller holds e.operation, because readers and the end only move on.
func (s *Store) checkDetach(e *entry, position int64) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch {
	case position != e.segmentBase(position):
		return fmt.Errorf("invalid segment start: newStartPosition=%d", position)
	case position < e.segmentEnd(e.StartPosition):
		return fmt.Errorf("invalid detach: newStartPosition=%d lowerBound=%d", position, e.segmentEnd(e.StartPosition))
	case position > e.end():
		return fmt.Errorf("invalid detach: in use, newStartPosition=%d upperBound=%d", position, e.segmentBase(e.end()))
	case position > e.firstNeeded():
		return fmt.Errorf("invalid detach: replay in progress - newStartPosition=%d upperBound=%d", position, e.segmentBase(e.firstNeeded()))
	}
	return nil
}

// PurgeSegments is [Store.Detach], and deletes the files that it detaches.
func (s *Store) PurgeSegments(id, position int64, accepted Accepted) error {
	return s.with(id, func(e *entry, r *record) error {
		if err := s.checkDetach(e, position); err != nil {
			return err
		}
		accept, err := s.counted(id, r.segmentBase(r.StartPosition), position, accepted)
		if err != nil {
			return err
		}
		return s.trim(e, r, position, accept)
	})
}

func (s *Store) trim(e *entry, r *record, position int64, accept func()) error {
	in := intent{ID: r.ID, From: r.segmentBase(r.StartPosition), To: position, Step: int64(r.SegmentLength)}
	return s.perform(in, func() error { return s.setStart(e, position) }, accept)
}

// DeleteDetached deletes the files before a recording's start.
func (s *Store) DeleteDetached(id int64, accepted Accepted) error {
	return s.with(id, func(_ *entry, r *record) error {
		first := r.segmentBase(r.StartPosition)
		accept, err := s.counted(id, 0, first, accepted)
		if err != nil {
			return err
		}
		return s.perform(intent{ID: id, To: first}, func() error { return nil }, accept)
	})
}

// Attach moves a recording's start back over the files that lie just before it, and returns their count.
func (s *Store) Attach(id int64) (count int, err error) {
	err = s.with(id, func(e *entry, r *record) error {
		start := r.StartPosition
		for start == r.segmentBase(start) && start >= int64(r.SegmentLength) {
			first, err := s.firstFrame(&r.Descriptor, start-int64(r.SegmentLength))
			if errors.Is(err, fs.ErrNotExist) {
				break
			} else if err != nil {
				return err
			}
			start = first
			count++
		}
		// Files that were copied in may not be durable yet.
		if err := s.syncDir(); err != nil {
			return err
		}
		return s.setStart(e, start)
	})
	return count, err
}

// firstFrame returns the position of the first frame of a detached segment, and syncs the file.
func (s *Store) firstFrame(d *Descriptor, base int64) (int64, error) {
	name := segmentName(d.ID, base)
	size, _, err := s.Stat(name)
	if err != nil {
		return 0, err
	}
	if size != int64(d.SegmentLength) {
		return 0, fmt.Errorf("cannot attach %s: fileLength=%d not equal to segmentLength=%d", s.Path(name), size, d.SegmentLength)
	}
	f, err := s.Open(name, vfs.Read)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	buf := make([]byte, MaxFrameLength)
	for offset := 0; offset < int(d.TermLength); offset += frameAlignment {
		if offset%len(buf) == 0 {
			if err := readAt(f, buf, int64(offset)); err != nil {
				return 0, err
			}
		}
		if header := buf[offset%len(buf):]; le.Uint32(header) != 0 {
			if p := d.place(base + int64(offset)); !p.holds(header) {
				return 0, fmt.Errorf("cannot attach %s: %s", s.Path(name), p.mismatch(header))
			}
			return base + int64(offset), s.syncSegment(name)
		}
	}
	return 0, fmt.Errorf("cannot attach %s: its first term has no frame", s.Path(name))
}

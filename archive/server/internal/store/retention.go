package store

import (
	"container/heap"
	"errors"
	"time"
)

const retentionInterval = time.Second

// segmentAge remembers when a full segment was last written.
type segmentAge struct {
	base    int64
	written time.Time
}

func (s *Store) runRetention() {
	ticker := time.NewTicker(retentionInterval)
	defer ticker.Stop()
	for {
		if err := s.retain(); err != nil && !errors.Is(err, ErrClosed) {
			s.opts.OnError(err)
		}
		select {
		case <-ticker.C:
		case <-s.stop:
			return
		}
	}
}

// A candidate is the oldest part of a recording: its first segment, or all of it if it has no other.
type candidate struct {
	entry   *entry
	written time.Time
	from    int64 // the recording's start
	to      int64 // its start once the part has gone
	whole   bool
}

// candidates is a heap, with the oldest on top.
type candidates []candidate

func (c candidates) Len() int           { return len(c) }
func (c candidates) Less(i, j int) bool { return c[i].written.Before(c[j].written) }
func (c candidates) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(x any)        { *c = append(*c, x.(candidate)) }
func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}

// retain deletes the oldest history, while it is older than MaxAge or the recordings hold more than MaxBytes.
// It spares the segment that is being written, and those that a reader has yet to read.
func (s *Store) retain() (err error) {
	var cutoff time.Time
	if s.opts.MaxAge > 0 {
		cutoff = s.opts.now().Add(-s.opts.MaxAge)
	}
	excess, entries := s.survey(cutoff)
	var oldest candidates
	consider := func(e *entry) {
		if c, ok := s.oldestPart(e); ok {
			heap.Push(&oldest, c)
		}
	}
	for _, e := range entries {
		consider(e)
	}
	for len(oldest) > 0 && (excess > 0 || oldest[0].written.Before(cutoff)) && !s.closed.Load() {
		c := heap.Pop(&oldest).(candidate)
		if c.from == c.to && !c.written.Before(cutoff) {
			continue // to delete an empty recording frees nothing
		}
		deleted, failure := s.deletePart(c)
		if err = errors.Join(err, failure); deleted {
			excess -= c.to - c.from
			consider(c.entry)
		}
	}
	return err
}

// survey returns by how much the recordings exceed MaxBytes, and those of which something may have to go.
func (s *Store) survey(cutoff time.Time) (excess int64, entries []*entry) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.opts.MaxBytes > 0 {
		excess = -s.opts.MaxBytes
		for _, e := range s.entries {
			if e.state == stateValid && e.check() == nil {
				excess += e.end() - e.StartPosition
			}
		}
	}
	for _, e := range s.entries {
		if excess > 0 || s.opts.MaxAge > 0 && e.StartTime < cutoff.UnixMilli() {
			entries = append(entries, e)
		}
	}
	return excess, entries
}

// oldestPart returns what retention may delete of a recording next.
func (s *Store) oldestPart(e *entry) (candidate, bool) {
	s.mu.RLock()
	r, end, needed, touched := e.record, e.end(), e.firstNeeded(), e.touched
	s.mu.RUnlock()
	if r.state != stateValid || r.check() != nil {
		return candidate{}, false
	}
	c := candidate{entry: e, from: r.StartPosition, to: r.segmentEnd(r.StartPosition)}
	if r.StopPosition != None && end <= c.to {
		c.to, c.whole, c.written = end, true, time.UnixMilli(r.StopTime)
		if touched.After(c.written) { // a replica has the times of its source
			c.written = touched
		}
		return c, needed == maxPosition
	}
	if c.to > min(end, needed) {
		return c, false
	}
	if base := r.segmentBase(c.from); e.oldest.written.IsZero() || e.oldest.base != base {
		_, written, err := s.Stat(segmentName(r.ID, base))
		if ignoreMissing(err) != nil {
			return c, false
		}
		e.oldest = segmentAge{base, written} // a missing segment counts as the oldest of all
	}
	c.written = e.oldest.written
	return c, true
}

// deletePart deletes a candidate, unless it has stopped being one.
func (s *Store) deletePart(c candidate) (deleted bool, err error) {
	r, _ := s.snapshot(c.entry)
	err = s.with(r.ID, func(e *entry, r *record) error {
		if now, ok := s.oldestPart(e); !ok || now != c {
			return nil
		}
		if c.whole {
			return s.purge(e, func() { deleted = true })
		}
		return s.trim(e, r, c.to, func() { deleted = true })
	})
	if errors.Is(err, ErrUnknown) {
		return false, nil
	}
	return deleted, err
}

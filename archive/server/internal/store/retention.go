package store

import (
	"cmp"
	"container/heap"
	"errors"
	"io/fs"
	"strings"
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

// A candidate is the oldest part of a recording from some position on: a segment, or all the rest if it has no other.
type candidate struct {
	entry    *entry
	written  time.Time
	from, to int64
	whole    bool // nothing is left after it
	held     bool // a reader needs it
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
	for _, c := range s.expired() {
		if s.closed.Load() {
			break
		}
		if failure := s.deleteUpTo(c); !errors.Is(failure, ErrUnknown) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// expired returns the last part that must go of each recording, so that one operation can delete all up to it.
func (s *Store) expired() (parts []candidate) {
	var cutoff time.Time
	if s.opts.MaxAge > 0 {
		cutoff = s.opts.now().Add(-s.opts.MaxAge)
	}
	excess, entries := s.survey(cutoff)
	var oldest candidates
	consider := func(e *entry, from int64) {
		if c, ok := s.partFrom(e, from); ok {
			heap.Push(&oldest, c)
		}
	}
	for _, e := range entries {
		if r, end := s.snapshot(e); s.endIsMissing(&r, end) {
			excess -= end - r.StartPosition
		} else {
			consider(e, 0)
		}
	}
	index := map[*entry]int{}
	for len(oldest) > 0 && (excess > 0 || oldest[0].written.Before(cutoff)) {
		c := heap.Pop(&oldest).(candidate)
		if c.from == c.to && !c.written.Before(cutoff) {
			continue // to delete an empty recording frees nothing
		}
		// What a reader holds goes later, and counts as gone. Or else one stalled replay would cost all the others their history.
		if i, ok := index[c.entry]; ok && !c.held {
			parts[i] = c
		} else if !c.held {
			index[c.entry], parts = len(parts), append(parts, c)
		}
		if excess -= c.to - c.from; !c.whole {
			consider(c.entry, c.to)
		}
	}
	return parts
}

// endIsMissing reports whether a recording claims to go on past its files. Its stop position may then be damaged,
// and nothing must be deleted to make room for it.
func (s *Store) endIsMissing(r *record, end int64) bool {
	if r.state != stateValid || !r.usable() || end <= r.segmentEnd(r.StartPosition) {
		return false
	}
	exists, _ := s.exists(segmentName(r.ID, r.segmentBase(end-1)))
	return !exists
}

// survey returns by how much the recordings exceed MaxBytes, and those of which something may have to go.
func (s *Store) survey(cutoff time.Time) (excess int64, entries []*entry) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.opts.MaxBytes > 0 {
		excess = -s.opts.MaxBytes
		for _, e := range s.entries {
			if e.state == stateValid && e.usable() {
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

// partFrom returns what retention would delete next of a recording once all before a position has gone.
func (s *Store) partFrom(e *entry, from int64) (candidate, bool) {
	s.mu.RLock()
	r, end, needed, touched := e.record, e.end(), e.firstNeeded(), e.touched
	s.mu.RUnlock()
	if r.state != stateValid || !r.usable() || r.named() && r.StartPosition == end {
		return candidate{}, false
	}
	from = max(from, r.StartPosition)
	c := candidate{entry: e, from: from, to: r.segmentEnd(from)}
	if r.StopPosition != None && end <= c.to {
		c.to, c.whole, c.written = end, true, time.UnixMilli(r.StopTime)
		if touched.After(c.written) { // a replica has the times of its source
			c.written = touched
		}
		c.held = needed != maxPosition
		return c, true
	}
	if c.held = c.to > needed; c.to > end {
		return c, false
	}
	if base := r.segmentBase(c.from); e.oldest.written.IsZero() || e.oldest.base != base {
		_, written, err := s.Stat(segmentName(r.ID, base))
		if errors.Is(err, fs.ErrNotExist) { // a run of missing segments is one part, and the oldest of all
			c.to, err = s.nextSegment(&r.Descriptor, c.to, r.segmentBase(min(end, max(needed, c.to))))
		}
		if err != nil {
			return c, false
		}
		e.oldest = segmentAge{base, written}
	}
	c.written = e.oldest.written
	return c, true
}

// nextSegment returns where the first segment that exists begins, from one position on and up to another.
func (s *Store) nextSegment(d *Descriptor, from, to int64) (int64, error) {
	files, err := s.listSegments(d.ID)
	for _, f := range files {
		if f.base >= from {
			to = min(to, d.segmentBase(f.base))
		}
	}
	return to, err
}

// deleteUpTo deletes a candidate and all before it, unless it has stopped being one.
func (s *Store) deleteUpTo(c candidate) error {
	r, _ := s.snapshot(c.entry)
	return s.with(r.ID, func(e *entry, r *record) error {
		if now, ok := s.partFrom(e, c.from); !ok || now != c {
			return nil
		}
		if !c.whole {
			return s.trim(e, r, c.to, func() {})
		}
		if r.named() {
			return s.perform(intent{ID: r.ID, From: c.to, To: maxPosition, Erase: true}, func() error { return s.setStart(e, c.to) }, func() {})
		}
		in := intent{ID: r.ID, From: r.segmentBase(r.StartPosition), To: r.segmentEnd(r.StopPosition), Step: int64(r.SegmentLength)}
		return s.purge(e, in, func() {})
	})
}

// named reports whether the channel has an alias, by which a publisher may come back to the recording. Retention leaves such
// a recording empty at its stop position. A new one would use the same positions again, and those that consumers stored would skip messages.
func (d *Descriptor) named() bool {
	return strings.Contains(d.Channel, "?alias=") || strings.Contains(d.Channel, "|alias=")
}

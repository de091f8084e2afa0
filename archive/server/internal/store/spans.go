package store

import (
	"errors"
	"slices"
)

// clip returns the parts of spans that lie between two positions.
func clip(spans []span, from, to int64) (parts []span) {
	for _, s := range spans {
		if s.From, s.To = max(s.From, from), min(s.To, to); s.From < s.To {
			parts = append(parts, s)
		}
	}
	return parts
}

// join appends a span, or lengthens the last one by it.
func join(spans []span, s span) []span {
	if n := len(spans) - 1; n >= 0 && spans[n].To == s.From && spans[n].Checksum == s.Checksum {
		return append(spans[:n:n], span{spans[n].From, s.To, s.Checksum})
	}
	return append(slices.Clip(spans), s)
}

// checksumAt returns the checksum of the frame at position, and the position up to which that holds.
func checksumAt(spans []span, position int64, foreign Checksum) (Checksum, int64) {
	for _, s := range spans {
		if position < s.From {
			return foreign, s.From
		} else if position < s.To {
			return s.Checksum, s.To
		}
	}
	return foreign, maxPosition
}

// storedSpans returns the spans of a recording as this implementation left them.
func (s *Store) storedSpans(r *record) []span {
	if r.flags&flagTracked == 0 {
		return nil
	}
	last := r.last
	if r.owned && r.flags&flagOpen != 0 {
		last.To = maxPosition
	}
	spans := append(clip(s.notes.spansOf(r.ID), 0, last.From), last)
	if r.StopPosition == None {
		return spans
	}
	return clip(spans, 0, r.StopPosition)
}

// findSpans returns the spans of a recording as it is now. If upstream has extended it, it may have truncated it first,
// and so replaced any tail of them. They then end with the last frame that has its checksum.
func (s *Store) findSpans(r *record) ([]span, error) {
	spans := s.storedSpans(r)
	if r.owned || len(spans) == 0 {
		return spans, nil
	}
	files, err := s.listSegments(r.ID)
	if err != nil {
		return nil, err
	}
	// stored lowers a position to where the files below it end, so that the work is bounded by them.
	stored := func(position int64) (end int64) {
		for _, f := range files {
			if f.base < position {
				end = max(end, min(position, r.segmentEnd(f.base)))
			}
		}
		return end
	}
	for i, sp := range slices.Backward(spans) {
		from := max(sp.From, r.StartPosition)
		for to := stored(sp.To); to > from && sp.Checksum != NoChecksum; {
			first := max(from, r.termBase(to-1))
			c := cursor{disk: s.disk, Descriptor: r.Descriptor, spans: []span{{0, maxPosition, sp.Checksum}}, position: first}
			err := c.skipTo(to)
			c.close()
			if err != nil && !errors.Is(err, ErrDamaged) {
				return nil, err
			}
			if c.dataEnd > first {
				return clip(spans[:i+1], 0, c.dataEnd), nil
			}
			to = stored(first)
		}
	}
	return nil, nil
}

// learnSpans sets e.spans. The caller holds e.operation.
func (s *Store) learnSpans(e *entry) error {
	if e.known {
		return nil
	}
	r, _ := s.snapshot(e)
	spans, err := s.findSpans(&r)
	if err == nil {
		s.mu.Lock()
		e.spans, e.known = spans, true
		s.mu.Unlock()
	}
	return err
}

// storeSpans makes spans the durable truth about a recording that is stopped, or whose last span stays as it is.
// The last goes in its entry, and may be empty.
func (s *Store) storeSpans(e *entry, spans []span) error {
	r, _ := s.snapshot(e)
	var last span
	if len(spans) > 0 {
		last = spans[len(spans)-1]
	}
	if len(spans) > 1 || len(s.notes.spansOf(r.ID)) > 0 {
		// With the last span too, the notes are right whether or not the entry changes.
		if err := s.notes.change(func(n *notesContent) { n.Spans[r.ID] = spans }); err != nil {
			return err
		}
	}
	return s.update(e, func(r *record) {
		if e.spans = spans; e.writer != nil {
			r.last.From = last.From
		} else {
			r.flags, r.last = flagTracked, last
		}
	})
}

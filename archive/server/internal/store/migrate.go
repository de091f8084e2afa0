package store

import (
	"fmt"
)

// Migrate moves the segments of a stopped recording to one that they precede or follow, and leaves the source empty.
// It ends the source's readers.
func (s *Store) Migrate(sourceID, destinationID int64, accepted Accepted) error {
	if sourceID == destinationID {
		return fmt.Errorf("invalid migrate: recording %d is both src and dst", sourceID)
	}
	// Taking the lower id first keeps two migrations from waiting for each other.
	return s.with(min(sourceID, destinationID), func(src *entry, _ *record) error {
		return s.with(max(sourceID, destinationID), func(dst *entry, _ *record) error {
			if sourceID > destinationID {
				src, dst = dst, src
			}
			return s.migrate(src, dst, accepted)
		})
	})
}

func (s *Store) migrate(source, destination *entry, accepted Accepted) error {
	src, _ := s.snapshot(source)
	dst, _ := s.snapshot(destination)
	if err := checkMigration(&src.Descriptor, &dst.Descriptor); err != nil {
		return err
	}
	in := intent{ID: src.ID, From: src.StartPosition, To: src.StopPosition, Move: true, Destination: dst.ID}
	if in.From == in.To {
		accepted(0)
		return nil
	}
	count := 0
	for base := src.segmentBase(in.From); base < in.To; base += int64(src.SegmentLength) {
		count++
		if err := s.checkMove(segmentName(src.ID, base), segmentName(dst.ID, base)); err != nil {
			return err
		}
	}
	if dst.StopPosition == in.From { // as in Extend
		if err := s.removeSegments(dst.ID, in.To, maxPosition); err != nil {
			return err
		}
	}
	// What the destination knew of the source's positions is stale, and the source's spans replace it.
	spans := clip(destination.spans, 0, in.From)
	for _, sp := range append(clip(source.spans, in.From, in.To), clip(destination.spans, in.To, maxPosition)...) {
		spans = join(spans, sp)
	}
	if err := s.storeSpans(destination, spans); err != nil {
		return err
	}
	return s.perform(in, func() error {
		s.mu.Lock()
		source.endReaders()
		s.mu.Unlock()
		if err := s.moveSegments(src.ID, dst.ID, src.segmentBase(in.From), in.To); err != nil {
			return err
		}
		return s.update(destination, func(r *record) {
			if r.StartPosition == in.To {
				r.StartPosition = in.From
			} else {
				r.StopPosition = in.To
			}
		})
	}, func() {
		// A client that is told of the move must find the source empty. If this fails, so does the finish that follows.
		_ = s.emptySource(source)
		accepted(count)
	})
}

func checkMigration(src, dst *Descriptor) error {
	if src.StopPosition == None {
		return errorf(ErrActive, "recording %d is still active", src.ID)
	}
	for _, f := range []struct {
		name     string
		src, dst int32
	}{
		{"SegmentFileLength", src.SegmentLength, dst.SegmentLength},
		{"TermBufferLength", src.TermLength, dst.TermLength},
		{"InitialTermId", src.InitialTermID, dst.InitialTermID},
		{"StreamId", src.StreamID, dst.StreamID},
		{"MtuLength", src.MTU, dst.MTU},
	} {
		if f.src != f.dst {
			return fmt.Errorf("invalid migrate: src%s=%d dst%[1]s=%[3]d", f.name, f.src, f.dst)
		}
	}
	seam := src.StopPosition
	if seam != dst.StartPosition {
		if seam = src.StartPosition; seam != dst.StopPosition {
			return fmt.Errorf("invalid migrate: src and dst are not contiguous srcStartPosition=%d srcStopPosition=%d dstStartPosition=%d dstStopPosition=%d",
				src.StartPosition, src.StopPosition, dst.StartPosition, dst.StopPosition)
		}
	}
	for i, d := range []*Descriptor{src, dst} {
		if seam != d.segmentBase(seam) {
			return fmt.Errorf("invalid migrate: join position is not on segment boundary of %s recording seamPosition=%d "+
				"startPosition=%d stopPosition=%d termBufferLength=%d segmentFileLength=%d",
				[]string{"src", "dst"}[i], seam, d.StartPosition, d.StopPosition, d.TermLength, d.SegmentLength)
		}
	}
	return nil
}

func (s *Store) checkMove(from, to string) error {
	if exists, err := s.exists(from); err != nil {
		return err
	} else if !exists {
		return fmt.Errorf("missing src segment file %s", s.Path(from))
	}
	if exists, err := s.exists(to); err != nil || !exists {
		return err
	}
	return fmt.Errorf("preexisting dst segment file %s", s.Path(to))
}

// moveSegments renames those of the segments that begin between two positions and have not been renamed yet.
func (s *Store) moveSegments(fromID, toID, from, to int64) error {
	files, err := s.listSegments(fromID)
	for _, f := range files {
		if err == nil && f.base >= from && f.base < to && f.name == segmentName(fromID, f.base) {
			err = s.Rename(f.name, segmentName(toID, f.base))
		}
	}
	if err != nil {
		return failed(err, "cannot move a segment of recording %d", fromID)
	}
	return s.syncDir()
}

func (s *Store) emptySource(e *entry) error {
	return s.update(e, func(r *record) {
		r.StopPosition, e.spans = r.StartPosition, nil
	})
}

// finishMove empties the source if the destination has taken its positions, and otherwise gives it its segments back.
func (s *Store) finishMove(in intent) error {
	source, ok1 := s.lookUp(in.ID)
	destination, ok2 := s.lookUp(in.Destination)
	if !ok1 || !ok2 {
		return nil
	}
	src, _ := s.snapshot(source)
	dst, _ := s.snapshot(destination)
	switch {
	case !src.usable() || src.StartPosition != in.From || src.StopPosition != in.To && src.StopPosition != in.From:
		return nil // upstream has changed it since
	case dst.StartPosition == in.To || dst.StopPosition == in.From:
		return s.moveSegments(dst.ID, src.ID, src.segmentBase(in.From), in.To)
	}
	if err := s.emptySource(source); err != nil {
		return err
	}
	return s.removeSegments(src.ID, in.To, maxPosition) // the empty one that follows a full one
}

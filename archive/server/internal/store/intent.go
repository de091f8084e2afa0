package store

import (
	"errors"
	"slices"
)

// An intent notes an operation that changes both the catalog and files, before it changes either. The catalog's change
// is what commits it: finish makes the files agree with the catalog, whichever way that went, and can be repeated.
type intent struct {
	ID int64
	// The operation deletes, or moves, the segments that begin from From and below To.
	From, To int64
	// Step, if it is set, is the length of the segments, whose names then need not be looked for in the directory.
	Step int64 `json:",omitempty"`
	// Erase is set if the recording is cut short at From, so that the rest of that segment goes too.
	Erase bool `json:",omitempty"`
	// Move is set if the segments go to the recording Destination.
	Move        bool  `json:",omitempty"`
	Destination int64 `json:",omitempty"`
}

func (in intent) valid() bool { return in.From >= 0 && in.From <= in.To && in.To <= maxPosition }

// perform notes an intent, runs commit, which changes the catalog, and finishes. accepted runs once it is committed.
func (s *Store) perform(in intent, commit func() error, accepted func()) error {
	err := s.notes.change(func(n *notesContent) { n.Pending = append(n.Pending, in) })
	// A full disk must not prevent the deletion that would relieve it. Without its note, a crash leaves at worst some files.
	if err == nil || errors.Is(err, ErrNoSpace) && !in.Move {
		err = commit()
	}
	if err != nil {
		_ = s.finish(in) // it stays pending if this fails too
		return err
	}
	accepted()
	return s.finish(in)
}

// finishPending finishes the operations on a recording that failed to.
func (s *Store) finishPending(id int64) error {
	for _, in := range s.notes.pending() {
		if in.ID == id || in.Move && in.Destination == id {
			if err := s.finish(in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) finish(in intent) error {
	err := s.syncCatalog()
	if err == nil && in.Move {
		err = s.finishMove(in)
	} else if err == nil {
		err = s.finishDelete(in)
	}
	if err == nil {
		err = s.forget(in)
	}
	return failed(err, "cannot finish deleting or moving the segments of recording %d", in.ID)
}

// forget drops an intent. One that may still be on disk stays pending, so that nothing overtakes it.
func (s *Store) forget(in intent) error {
	_, exists := s.lookUp(in.ID)
	err := s.notes.change(func(n *notesContent) {
		n.Pending = slices.DeleteFunc(n.Pending, func(other intent) bool { return other == in })
		if !exists {
			delete(n.Spans, in.ID)
		}
	})
	if err != nil {
		s.notes.mu.Lock()
		defer s.notes.mu.Unlock()
		s.notes.Pending = append(s.notes.Pending, in)
	}
	return err
}

// lookUp returns a recording that has not been deleted, whatever its state.
func (s *Store) lookUp(id int64) (*entry, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if i, ok := s.search(id); ok {
		return s.entries[i], true
	}
	return nil, false
}

// finishDelete deletes those of the intent's segments that the recording no longer holds.
func (s *Store) finishDelete(in intent) error {
	e, exists := s.lookUp(in.ID)
	if !exists {
		return s.removeUpTo(in, in.To)
	}
	r, _ := s.snapshot(e)
	if !r.usable() {
		return nil
	}
	if !in.Erase {
		return s.removeUpTo(in, min(in.To, r.segmentBase(r.StartPosition)))
	}
	stop := r.StopPosition
	switch {
	case stop != in.From:
		return nil // the truncation was not committed, or upstream has since extended the recording
	case stop == r.StartPosition:
		return s.removeSegments(in.ID, 0, in.To)
	case stop > r.segmentBase(stop):
		if err := s.eraseFrom(&r.Descriptor, stop); err != nil {
			return err
		}
	}
	return s.removeSegments(in.ID, stop, in.To)
}

// removeUpTo removes the intent's segments that begin below a position.
func (s *Store) removeUpTo(in intent, to int64) error {
	const mostSteps = 1024 // beyond that, to list the directory costs little more
	if in.Step <= 0 || in.Step > maxSegmentLength || (to-in.From)/in.Step > mostSteps {
		return s.removeSegments(in.ID, in.From, to)
	}
	for base := in.From; base < to; base += in.Step {
		if err := ignoreMissing(s.Remove(segmentName(in.ID, base))); err != nil {
			return err
		}
	}
	return s.syncDir()
}

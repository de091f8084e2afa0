package store

import (
	"context"
	"errors"
	"slices"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// A Snapshot is the catalog of a directory, read once. It takes no lock and changes nothing, so an archive may be running.
type Snapshot struct {
	// Recordings lists the recordings by id.
	Recordings []Descriptor
	// Damage has an error for each part of the catalog that could not be read.
	Damage []error

	store *Store
}

// Inspect reads a directory's catalog. foreign is the checksum of what upstream's Archive recorded there.
func Inspect(dir string, foreign Checksum) (*Snapshot, error) { return inspect(vfs.Dir(dir), foreign) }

func inspect(dir vfs.FS, foreign Checksum) (*Snapshot, error) {
	s := newStore(dir, Options{ForeignChecksum: foreign})
	_, damage, err := s.load()
	if err == nil {
		err = s.notes.load()
	}
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Damage: damage, store: s}
	for _, e := range s.entries {
		if e.state == stateValid {
			snapshot.Recordings = append(snapshot.Recordings, e.Descriptor)
		}
	}
	return snapshot, nil
}

// Verification says what [Snapshot.Verify] found to be sound.
type Verification struct {
	Position    int64 // where it stopped: at the end, or at the damage
	Bytes       int64 // the length of what it read
	Checksummed int64 // how much of that has checksums; of the rest, only the headers were checked
}

// Verify reads a recording as a replay would, up to its first damage, which is a [DamageError]. Of an active recording
// it reads what was recorded when the snapshot was taken.
func (s *Snapshot) Verify(ctx context.Context, id int64) (v Verification, err error) {
	e, err := s.store.find(id)
	if err != nil {
		return v, err
	}
	if err := e.check(); err != nil {
		return v, errorf(ErrDamaged, "the catalog's entry for recording %d is damaged: %v", id, err)
	}
	v, err = s.store.verify(ctx, &e.record, e.end())
	if err == nil {
		err = s.store.checkStop(&e.record)
	}
	if !errors.Is(err, ErrDamaged) {
		return v, err
	}
	// A running archive may have deleted or moved that part meanwhile.
	if now, failure := inspect(s.store.FS, s.store.opts.ForeignChecksum); failure == nil {
		later, failure := now.store.find(id)
		if failure != nil {
			return v, failure
		}
		if v.Position < later.StartPosition || later.StopPosition != e.StopPosition && v.Position >= min(later.end(), e.end()) {
			return now.Verify(ctx, id)
		}
	}
	return v, err
}

// checkStop looks for a stop position that damage has lowered. A truncation would have erased what follows.
func (s *Store) checkStop(r *record) error {
	if !r.owned || r.StopPosition == None || r.StopPosition >= r.last.To ||
		slices.ContainsFunc(s.notes.pending(), func(in intent) bool { return in.ID == r.ID }) {
		return nil
	}
	c := cursor{disk: s.disk, Descriptor: r.Descriptor, position: r.StopPosition}
	defer c.close()
	if goesOn, err := c.atFrame(); !goesOn {
		return ignoreDamage(err)
	}
	return c.damaged("the catalog stops it here, but it was recorded up to position %d and its frames go on", r.last.To)
}

func (s *Store) verify(ctx context.Context, r *record, end int64) (v Verification, err error) {
	c := cursor{disk: s.disk, Descriptor: r.Descriptor, foreign: s.opts.ForeignChecksum, position: r.StartPosition}
	defer c.close()
	if c.spans, err = s.findSpans(r); err != nil {
		return v, err
	}
	open := r.StopPosition == None && !r.owned // upstream is writing it, and does not say how far
	if open {
		end = maxPosition
	}
	buf := getBuffer()
	defer putBuffer(buf)
	for err == nil && c.position < end {
		from := c.position
		if err = ctx.Err(); err == nil {
			_, err = c.read(buf[:], end, end, 0)
		}
		if sum, _ := checksumAt(c.spans, from, c.foreign); sum != NoChecksum {
			v.Checksummed += c.position - from
		}
	}
	v.Position, v.Bytes = c.position, c.position-r.StartPosition
	if open && errors.Is(err, ErrDamaged) {
		if more, failure := s.exists(segmentName(r.ID, r.segmentEnd(c.position))); !more {
			err = failure
		}
	}
	return v, err
}

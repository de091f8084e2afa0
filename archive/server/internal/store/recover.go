package store

import (
	"errors"
	"fmt"
	"sync"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// recoverers is how many recordings are recovered at once, so that their syncs overlap.
const recoverers = 16

// recover finishes the operations that a crash cut short, and stops the recordings that were active.
// What fails here is tried again when the recording is next used, and keeps no other from use.
func (s *Store) recover() {
	for _, in := range s.notes.pending() {
		if err := s.finish(in); err != nil {
			s.opts.OnError(err)
		}
	}
	var (
		group sync.WaitGroup
		slots = make(chan struct{}, recoverers)
		errs  = make([]error, len(s.entries))
	)
	for i, e := range s.entries {
		if e.state != stateValid || e.StopPosition != None || !e.usable() {
			continue
		}
		slots <- struct{}{}
		group.Go(func() {
			errs[i] = s.recoverRecording(e)
			<-slots
		})
		if s.opts.stepped {
			group.Wait()
		}
	}
	group.Wait()
	for _, err := range errs {
		if err != nil {
			s.opts.OnError(err)
		}
	}
}

// recoverRecording stops a recording after the last of the sound frames that follow what is known to be whole.
func (s *Store) recoverRecording(e *entry) error {
	r, _ := s.snapshot(e)
	var stop int64
	var err error
	if r.owned {
		stop, err = s.findStop(&r)
	} else {
		stop, err = s.findForeignStop(&r)
	}
	if err == nil {
		// This also syncs the last frames, which a process that was killed may have left only in the page cache.
		err = s.eraseAfter(&r.Descriptor, stop)
	}
	if err == nil {
		err = s.stopRecording(e, stop)
	}
	return failed(err, "cannot recover recording %d", r.ID)
}

// findStop reads on from the checkpoint. A segment is synced before the next is made, so only the last can be torn.
func (s *Store) findStop(r *record) (int64, error) {
	c := cursor{disk: s.disk, Descriptor: r.Descriptor, spans: []span{{0, maxPosition, r.last.Checksum}}}
	defer c.close()
	c.position = max(r.StartPosition, r.last.To)
	for r.last.Checksum != NoChecksum {
		if err := c.skipTo(r.segmentEnd(c.position)); errors.Is(err, ErrDamaged) {
			// Frames in the next segment show that this one was whole, so this is damage, for replays to report.
			next := cursor{disk: s.disk, Descriptor: r.Descriptor, position: r.segmentEnd(c.position)}
			goesOn, err := next.atFrame()
			if next.close(); !goesOn || s.level == SyncNone {
				return c.position, ignoreDamage(err)
			}
			c.position = next.position
		} else if err != nil {
			return 0, err
		} else if err := s.syncSegment(segmentName(r.ID, c.base)); err != nil {
			return 0, err
		}
	}
	return c.position, nil
}

func ignoreDamage(err error) error {
	if errors.Is(err, ErrDamaged) {
		return nil
	}
	return err
}

// findForeignStop reads the last segment of a recording that upstream was writing.
func (s *Store) findForeignStop(r *record) (int64, error) {
	spans, err := s.findSpans(r)
	if err != nil {
		return 0, err
	}
	files, err := s.listSegments(r.ID)
	if err != nil {
		return 0, err
	}
	c := cursor{disk: s.disk, Descriptor: r.Descriptor, spans: spans, foreign: s.opts.ForeignChecksum, position: r.StartPosition}
	defer c.close()
	for _, f := range files {
		if f.name == segmentName(r.ID, r.segmentBase(f.base)) {
			c.position = max(c.position, f.base)
		}
	}
	// Upstream may use no checksum. A frame that was torn then shows only by a block that was never written.
	buf := getBuffer()
	defer putBuffer(buf)
	var last int64 // where the last frame begins, if it is data
	for end := r.segmentEnd(c.position); c.position < end; {
		block, err := c.read(buf[:], end, end, 0)
		if err != nil {
			if err = ignoreDamage(err); err != nil {
				return 0, err
			}
			break
		}
		last = c.position
		for frames := block.Frames; len(frames) > 0; frames = frames[frameSpace(frames):] {
			last = c.position - int64(len(frames))
		}
	}
	for block := last&^(vfs.BlockSize-1) + vfs.BlockSize; last > 0 && block < c.position; block += vfs.BlockSize {
		if c.file.IsHole(block - c.base) {
			s.opts.OnError(fmt.Errorf("recording %d ended in a torn frame at position %d, which was dropped", r.ID, last))
			return last, nil
		}
	}
	return c.position, nil
}

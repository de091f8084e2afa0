package store

import (
	"errors"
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
	c := cursor{disk: s.disk, Descriptor: r.Descriptor}
	defer c.close()
	findStop := s.findStop
	if !r.owned {
		findStop = s.findForeignStop
	}
	dropped, err := findStop(&r, &c)
	if err == nil && dropped != nil {
		s.opts.OnError(errorf(errDropped, "recording %d was cut at position %d, where a crash tore a write or data is damaged: %s", r.ID, c.position, dropped.Reason))
	}
	if err == nil {
		// This also syncs the last frames, which a process that was killed may have left only in the page cache.
		err = s.eraseAfter(&r.Descriptor, c.position)
	}
	if err == nil {
		err = s.stopRecording(e, c.position)
	}
	return failed(err, "cannot recover recording %d", r.ID)
}

// findStop moves c from the checkpoint to the stop position. dropped is as for [cursor.skipWritten].
func (s *Store) findStop(r *record, c *cursor) (dropped *DamageError, err error) {
	c.spans, c.position = []span{{0, maxPosition, r.last.Checksum}}, max(r.StartPosition, r.last.To)
	for r.last.Checksum != NoChecksum {
		end := r.segmentEnd(c.position)
		if dropped, err = c.skipWritten(end); err != nil {
			return nil, err
		}
		if c.position < end {
			// A segment is synced before the next is made. So frames in the next show that this is damage, for replays to report.
			next := cursor{disk: s.disk, Descriptor: r.Descriptor, position: end}
			goesOn, err := next.atFrame()
			if next.close(); !goesOn || s.level == SyncNone {
				return dropped, ignoreDamage(err)
			}
			c.position = end
		} else if err := s.syncSegment(segmentName(r.ID, c.base)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func ignoreDamage(err error) error {
	if errors.Is(err, ErrDamaged) {
		return nil
	}
	return err
}

// skipWritten moves on until end, or until what may be a torn write. It passes damage that no tear explains, if a frame follows.
// dropped is nil if all that it stops at is the end of the data, or a last frame that was not finished.
func (c *cursor) skipWritten(end int64) (dropped *DamageError, err error) {
	buf := getBuffer()
	defer putBuffer(buf)
	for {
		err := c.skipTo(end)
		damage, ok := errors.AsType[*DamageError](err)
		if !ok {
			return nil, err
		}
		rest := buf[:min(int64(len(buf)), end-c.position)]
		if err := c.fill(rest); err != nil {
			return nil, ignoreDamage(err)
		}
		length := headerLength
		if p := c.place(c.position); p.holds(rest) {
			length = min(frameSpace(rest), len(rest))
		}
		next := c.nextHeader(rest, length)
		switch {
		case next < 0 && hasBlankSector(rest[:length], c.position):
			return nil, nil
		case next < 0 || hasBlankSector(rest[:next], c.position):
			return damage, nil
		}
		c.position += int64(next)
	}
}

// nextHeader returns the offset of the first header, from an offset on, in the bytes at the cursor's position, or -1.
func (c *cursor) nextHeader(rest []byte, offset int) int {
	for ; offset < len(rest); offset += frameAlignment {
		if p := c.place(c.position + int64(offset)); p.holds(rest[offset:]) {
			return offset
		}
	}
	return -1
}

// hasBlankSector reports whether the bytes at a position are all zeros in one of their sectors. Frames are written whole
// and over zeros, so a torn one has such a sector.
func hasBlankSector(b []byte, position int64) bool {
	for n := int(vfs.SectorSize - position%vfs.SectorSize); len(b) > 0; b, n = b[n:], vfs.SectorSize {
		if n = min(n, len(b)); isZero(b[:n]) {
			return true
		}
	}
	return false
}

// findForeignStop is findStop for a recording that upstream was writing. It has no checkpoint, and may have reported any frame
// of its last segment. So only the headers are followed, and only the last frame may be dropped for its content.
func (s *Store) findForeignStop(r *record, c *cursor) (dropped *DamageError, err error) {
	files, err := s.listSegments(r.ID)
	if err != nil {
		return nil, err
	}
	c.position = r.StartPosition
	for _, f := range files {
		if f.name == segmentName(r.ID, r.segmentBase(f.base)) {
			c.position = max(c.position, f.base)
		}
	}
	if dropped, err = c.skipWritten(r.segmentEnd(c.position)); err != nil || c.dataEnd == 0 || c.dataEnd != c.position {
		return dropped, err
	}
	torn, err := s.isTorn(r, c)
	if torn {
		c.position = c.dataStart
		dropped = &DamageError{r.ID, c.position, "its last frame is incomplete"}
	}
	return dropped, err
}

// isTorn reports whether part of the last frame that c has read was never written.
func (s *Store) isTorn(r *record, c *cursor) (bool, error) {
	for block := c.dataStart&^(vfs.BlockSize-1) + vfs.BlockSize; block < c.dataEnd; block += vfs.BlockSize {
		if c.file.IsHole(block - c.base) {
			return true, nil
		}
	}
	spans, err := s.findSpans(r)
	if err != nil {
		return false, err
	}
	frame := make([]byte, c.dataEnd-c.dataStart)
	if err := readAt(c.file, frame, c.dataStart-c.base); err != nil {
		return false, err
	}
	sum, _ := checksumAt(spans, c.dataStart, s.opts.ForeignChecksum)
	return hasBlankSector(frame, c.dataStart) && !sum.matches(frame), nil
}

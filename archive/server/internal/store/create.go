package store

import (
	"fmt"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// Create starts a recording of a stream at d.StartPosition. It sets the id, the times and the segment length.
func (s *Store) Create(d Descriptor, progress Progress) (*Writer, error) {
	d.SegmentLength, d.StartTime = max(int32(s.opts.SegmentLength), d.TermLength), s.opts.now().UnixMilli()
	d.StopTime, d.StopPosition = None, None
	last := span{d.StartPosition, d.StartPosition, s.opts.Checksum}
	e := &entry{record: record{Descriptor: d, flags: flagTracked | flagOpen, owned: true, last: last}}
	e.operation.Lock()
	defer e.operation.Unlock()
	if err := s.addEntry(e); err != nil {
		return nil, err
	}
	w, err := s.newWriter(e, d.StartPosition, progress)
	if err != nil {
		// At worst an empty recording stays.
		_ = s.Remove(segmentName(e.ID, d.segmentBase(d.StartPosition)))
		_ = s.update(e, func(r *record) { r.state = stateDeleted })
		return nil, err
	}
	w.start(nil)
	return w, nil
}

func (s *Store) addEntry(e *entry) error {
	if s.closed.Load() {
		return ErrClosed
	}
	if err := e.check(); err != nil {
		return fmt.Errorf("cannot record the stream: %w", err)
	}
	e.state, e.known, e.touched = stateValid, true, s.opts.now()
	return s.add(e)
}

// Extend continues a stopped recording with a stream. Of image it uses the start position, which is where the stream
// was joined, the initial term id, the term length, the MTU, the stream id and the session id.
func (s *Store) Extend(id int64, image Descriptor, progress Progress) (*Writer, error) {
	e, err := s.acquire(id)
	if err != nil {
		return nil, err
	}
	defer e.operation.Unlock()
	old, stop := s.snapshot(e)
	if err := old.checkExtension(&image); err != nil {
		return nil, err
	}
	// After a failure the file may have a checkpoint beyond the stop, in what is about to be erased.
	if err := s.repairCatalog(); err != nil {
		return nil, err
	}
	if !old.owned || old.last.To != stop {
		// Upstream, or a truncation on a full disk, may have left segments of a longer past, which recovery would take for new ones.
		if err := s.removeSegments(id, old.segmentEnd(stop), maxPosition); err != nil {
			return nil, failed(err, "cannot extend recording %d", id)
		}
	}
	w, err := s.newWriter(e, stop, progress)
	if err != nil {
		return nil, err
	}
	spans := join(clip(e.spans, 0, stop), span{stop, stop, s.opts.Checksum})
	if err = s.storeSpans(e, spans); err == nil {
		err = s.update(e, func(r *record) {
			r.StopPosition, r.StopTime, r.SessionID = None, None, image.SessionID
			r.flags, r.owned = flagTracked|flagOpen, true
		})
	}
	if err != nil {
		w.file.Close()
		_ = s.update(e, func(r *record) { r.Descriptor = old.Descriptor }) // memory takes it in any case
		return nil, err
	}
	w.start(spans)
	return w, nil
}

func (d *Descriptor) checkExtension(image *Descriptor) error {
	if d.StopPosition == None {
		return errorf(ErrActive, "cannot extend active recording %d", d.ID)
	}
	for _, f := range []struct {
		image, recording string
		got, want        int64
	}{
		{"joinPosition", "stopPosition", image.StartPosition, d.StopPosition},
		{"initialTermId", "initialTermId", int64(image.InitialTermID), int64(d.InitialTermID)},
		{"termBufferLength", "termBufferLength", int64(image.TermLength), int64(d.TermLength)},
		{"mtuLength", "mtuLength", int64(image.MTU), int64(d.MTU)},
		{"streamId", "streamId", int64(image.StreamID), int64(d.StreamID)},
	} {
		if f.got != f.want {
			return errorf(ErrExtension, "cannot extend recording %d image.%s=%d != rec.%s=%d", d.ID, f.image, f.got, f.recording, f.want)
		}
	}
	return nil
}

func (s *Store) newWriter(e *entry, position int64, progress Progress) (_ *Writer, err error) {
	r, _ := s.snapshot(e)
	w := &Writer{
		store: s, entry: e, d: r.Descriptor, checksum: s.opts.Checksum, progress: progress, done: make(chan struct{}),
		position: position, recorded: position, checkpointed: position,
	}
	w.changed.L = &w.mu
	if w.file, err = s.openSegment(&w.d, position); err == nil {
		inBlock := position % vfs.BlockSize
		if err = readAt(w.file, w.tail[:inBlock], position-inBlock-w.d.segmentBase(position)); err != nil {
			w.file.Close()
		}
	}
	return w, failed(err, "cannot write recording %d at position %d", r.ID, position)
}

// start gives the entry its writer. spans are those of what is recorded already.
func (w *Writer) start(spans []span) {
	w.store.mu.Lock()
	w.entry.writer, w.entry.spans = w, join(spans, span{w.position, maxPosition, w.checksum})
	w.store.mu.Unlock()
	if !w.store.opts.stepped {
		go w.run()
	}
}

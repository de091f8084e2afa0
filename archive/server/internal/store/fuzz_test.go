package store

import (
	"bytes"
	"errors"
	"testing"

	"github.com/aeron/aeron/archive/server/internal/vfs/memfs"
)

// fuzzFile opens a directory in which one file has any content. Whatever opens must be usable, and open again.
// check is shown the result of replaying recording 0.
func fuzzFile(f *testing.F, name string, check func(*testing.T, error)) {
	frames := []frame{newFrame(termLength, 64, 1), newFrame(termLength+64, 100, 2), newFrame(termLength+192, 5000, 3)}
	r := newRig(f)
	r.record(frames[:1])
	r.opts.Checksum = CRC32C
	r.restart()
	r.extend(0, frames[1:])
	r.create(frames)
	must(f, r.notes.change(func(n *notesContent) { n.Pending = []intent{{ID: 1, From: termLength, To: 2 * termLength, Move: true}} }))
	files := map[string][]byte{}
	names, _ := r.fs.List()
	for _, name := range names {
		data, err := r.readFile(name)
		must(f, err)
		files[name] = bytes.TrimRight(data, "\x00")
	}
	f.Add(files[name])
	f.Add(files[name][:len(files[name])/2])
	f.Add([]byte{})

	f.Fuzz(func(t *testing.T, content []byte) {
		d := disk{FS: memfs.New(1)}
		for file, data := range files {
			if file == name {
				data = content
			}
			must(t, d.stage(file, data, map[string]int64{catalogName: 4096}[file]))
			must(t, d.install(file))
		}
		if snapshot, err := inspect(d.FS, CRC32); err == nil {
			for _, recording := range snapshot.Recordings {
				_, _ = snapshot.Verify(t.Context(), recording.ID)
			}
		}
		opts := Options{Checksum: FrameCRC32C, SegmentLength: termLength, MaxBytes: 1, stepped: true, catalogLength: 4096}
		s, err := open(d.FS, opts)
		if err != nil {
			return
		}
		check(t, replay(s, 0, frames))
		for d, ok := s.Next(0, nil); ok; d, ok = s.Next(d.ID+1, nil) {
			image := d
			image.StartPosition = d.StopPosition
			if w, err := s.Extend(d.ID, image, ignore); err == nil {
				_, err = w.Close()
				must(t, err)
			}
			_, _ = s.Attach(d.ID)
			_ = s.Migrate(d.ID, d.ID+1, anyCount)
			_ = s.Truncate(d.ID, d.StartPosition+64, anyCount)
		}
		_ = s.retain()
		_, _ = s.AddEmpty(describe(0))
		must(t, s.Close())
		opts.OnError = func(err error) {
			if !errors.Is(err, errNoEntry) { // the segments are still there
				t.Errorf("the second start reported: %v", err)
			}
		}
		_, err = open(d.FS, opts)
		must(t, err)
	})
}

func FuzzCatalog(f *testing.F) { fuzzFile(f, catalogName, func(*testing.T, error) {}) }
func FuzzNotes(f *testing.F)   { fuzzFile(f, notesName, func(*testing.T, error) {}) }

// The segment is that of the active recording, so recovery reads it too.
func FuzzSegment(f *testing.F) {
	fuzzFile(f, segmentName(1, termLength), func(t *testing.T, err error) { must(t, err) })
}

func FuzzFrames(f *testing.F) {
	f.Add(append(newFrame(0, 100, 1).bytes, newFrame(128, termLength, 1).bytes...))
	f.Fuzz(func(t *testing.T, block []byte) {
		r := newRig(t)
		w, err := r.Create(describe(0), ignore)
		must(t, err)
		_ = w.Append(block)
		id := r.stopped(w)
		r.arena.close()
		snapshot, err := inspect(r.fs, NoChecksum)
		must(t, err)
		_, err = snapshot.Verify(t.Context(), id)
		must(t, err)

		r.patch(segmentName(id, 0), 0, len(block), func(b []byte) { copy(b, block) })
		c := cursor{disk: r.disk, Descriptor: r.descriptor(id)}
		if err := c.skipTo(termLength); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}

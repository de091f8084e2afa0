package store

import (
	"archive/zip"
	"errors"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"
)

// Each file in testdata is a directory that some version wrote, and that every later one must open. Never rewrite one.
var writeGolden = flag.String("write-golden", "", "write the directory of TestGolden to this new zip `file`")

// goldenFrames compress well: each has 8 bytes that differ.
func goldenFrames(from, to int64) (frames []frame) {
	for from < to {
		f := newFrame(from, 40+int(from/32%7)*500, uint64(from))
		clear(f.bytes[min(len(f.bytes), 40):])
		frames, from = append(frames, f), f.end()
	}
	return frames
}

// The directory has a recording with three kinds of checksum, one that was purged, one with a truncation that
// is committed and not finished, and one that was active, with a frame past its checkpoint and then a torn one.
func makeGolden(t *testing.T, path string, frames []frame) {
	r := newRig(t, func(o *Options) { o.now = func() time.Time { return time.UnixMilli(1_800_000_000_000) } })
	r.record(frames[:10])
	for i, sum := range []Checksum{CRC32, NoChecksum, FrameCRC32C} {
		r.opts.Checksum = sum
		r.restart()
		r.extend(0, frames[10*(i+1):[]int{20, 30, len(frames)}[i]])
	}
	must(t, r.Purge(r.record(frames), anyCount))
	cut := r.record(frames)
	must(t, r.notes.change(func(n *notesContent) {
		n.Pending = []intent{{ID: cut, From: frames[5].position, To: maxPosition, Erase: true}}
	}))
	r.patchEntry(cut, offStopPosition, frames[5].position)
	active := r.create(frames[:8]).ID()
	r.patchEntry(active, offSynced, frames[6].position)
	r.flip(active, frames[7].end()-1)

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	defer file.Close()
	out := zip.NewWriter(file)
	names, _ := r.fs.List()
	for _, name := range names {
		data, err := r.readFile(name)
		must(t, err)
		w, err := out.Create(name)
		must(t, err)
		_, err = w.Write(data)
		must(t, err)
	}
	must(t, out.Close())
}

func TestGolden(t *testing.T) {
	frames := goldenFrames(termLength+4064, 2*termLength+9000)
	if *writeGolden != "" {
		makeGolden(t, *writeGolden, frames)
	}
	files, err := zip.OpenReader("testdata/format-1.zip")
	must(t, err)
	defer files.Close()
	opts := realOptions(t.TempDir())
	var faults []error
	opts.OnError = func(err error) { faults = append(faults, err) }
	must(t, os.CopyFS(opts.Dir, files))
	s, err := Open(opts)
	must(t, err)
	defer s.Close()
	if len(faults) != 1 || !errors.Is(faults[0], errDropped) {
		t.Errorf("the start reported %v, and not just the torn frame", faults)
	}

	for id, want := range map[int64][]frame{0: frames, 2: frames[:5], 3: frames[:7]} {
		must(t, replay(s, id, want))
	}
	_, err = s.Get(1)
	wantKind(t, err, ErrUnknown)
	want := describe(frames[0].position)
	want.StartTime, want.StopTime, want.StopPosition = 1_800_000_000_000, 1_800_000_000_000, endOf(frames)
	if got, _ := s.Get(0); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	at := func(i int) int64 { return frames[i].position }
	wantSpans := []span{{at(0), at(10), FrameCRC32C}, {at(10), at(20), CRC32}, {at(20), at(30), NoChecksum}, {at(30), endOf(frames), FrameCRC32C}}
	if !reflect.DeepEqual(s.entries[0].spans, wantSpans) {
		t.Errorf("got the spans %v, want %v", s.entries[0].spans, wantSpans)
	}
	if names, _ := s.List(); slices.Contains(names, segmentName(2, 2*termLength)) {
		t.Errorf("the truncation was not finished: %v", names)
	}
	if id, err := s.AddEmpty(want); id != 4 || err != nil {
		t.Errorf("the next id is %d: %v", id, err)
	}
}

package store

import (
	"strings"
	"testing"
	"time"
)

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func wantCount(t *testing.T, want int) Accepted {
	accepted := false
	t.Cleanup(func() {
		if !accepted {
			t.Errorf("the operation on %d files was not accepted", want)
		}
	})
	return func(got int) {
		if accepted = true; got != want {
			t.Errorf("%d files, want %d", got, want)
		}
	}
}

func TestReadersHoldTheirSegments(t *testing.T) {
	r := newRig(t)
	frames := framesTo(4064, 3*termLength+100, 1)
	w := r.create(frames)
	id := w.ID()
	wantKind(t, r.Purge(id, anyCount), ErrActive)
	wantKind(t, r.Truncate(id, termLength, anyCount), ErrActive)
	r.stopped(w)

	reader, err := r.OpenReader(id, termLength)
	must(t, err)
	wantText(t, r.Purge(id, anyCount), "active replay")
	wantText(t, r.Detach(id, 2*termLength), "replay in progress")
	wantText(t, r.Detach(id, termLength+32), "invalid segment start")
	wantText(t, r.Detach(id, 4*termLength), "in use")
	must(t, r.Detach(id, termLength))
	if count, err := r.Attach(id); count != 1 || err != nil {
		t.Fatalf("attached %d: %v", count, err)
	}
	must(t, replay(r.Store, id, frames))

	wantText(t, r.Truncate(id, frames[1].position+32, anyCount), "not aligned to a data header")
	must(t, replay(r.Store, id, frames))
	must(t, r.Truncate(id, 2*termLength, wantCount(t, 2)))
	wantKind(t, expectFrames(reader, nil), ErrTruncated)
	reader.Close()

	must(t, r.Detach(id, termLength))
	must(t, r.DeleteDetached(id, wantCount(t, 1)))
	must(t, r.Purge(id, wantCount(t, 1)))
	if names, _ := r.fs.List(); len(names) != 1 {
		t.Fatalf("these are left: %v", names)
	}
}

func TestMigrationKeepsEachPartsChecksum(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Checksum = CRC32 })
	frames := framesTo(64, 3*termLength+100, 1)
	src := r.record(within(frames, 0, 2*termLength))
	r.opts.Checksum = FrameCRC32C
	r.restart()
	dst := r.create(within(frames, 2*termLength, maxPosition)).ID()
	wantText(t, r.Migrate(dst, src, anyCount), "recording 1 is still active")
	must(t, r.Migrate(src, dst, wantCount(t, 2)))
	r.restart()
	must(t, replay(r.Store, src, nil))
	must(t, replay(r.Store, dst, frames))
	r.flip(dst, frames[1].end()-1)
	wantKind(t, replay(r.Store, dst, frames), ErrDamaged)
}

func TestReplicaDescriptors(t *testing.T) {
	r := newRig(t)
	d := describe(termLength)
	id, err := r.AddEmpty(d)
	must(t, err)
	d.StartPosition, d.SegmentLength, d.Channel = 64, 2*termLength, strings.Repeat("x", 500)
	must(t, r.ReplaceEmpty(id, d))
	frames := framesTo(64, 3*termLength, 1)
	r.extend(id, frames)
	wantKind(t, r.ReplaceEmpty(id, d), ErrActive)
	r.restart()
	must(t, replay(r.Store, id, frames))
	if got := r.descriptor(id); got.Channel != d.Channel || got.SegmentLength != d.SegmentLength {
		t.Fatalf("got %+v", got)
	}
	d.TermLength = 12345
	_, err = r.AddEmpty(d)
	wantText(t, err, "term length is 12345")
}

func TestRetention(t *testing.T) {
	now := time.UnixMilli(1e12)
	r := newRig(t, func(o *Options) { o.now = func() time.Time { return now } })
	r.fs.Now = r.opts.now
	expect := func(starts ...int64) {
		t.Helper()
		must(t, r.retain())
		for id, want := range starts {
			if d, err := r.Get(int64(id)); want == None && err == nil || want != None && (err != nil || d.StartPosition != want*termLength) {
				t.Fatalf("recording %d starts at %d, not in segment %d: %v", id, d.StartPosition, want, err)
			}
		}
	}
	frames := framesTo(0, 4*termLength+100, 1)
	old := r.record(within(frames, 0, 2*termLength+100))
	live := r.create(frames[:1])
	for segment := range int64(5) {
		now = now.Add(time.Hour)
		must(t, appendFrames(live, within(frames[1:], segment*termLength, (segment+1)*termLength)))
		flush(live)
	}
	reader, err := r.OpenReader(old, termLength)
	must(t, err)

	r.Store.opts.MaxAge = 6 * time.Hour
	expect(0, 0)
	r.Store.opts.MaxAge = 210 * time.Minute
	expect(1, 1)
	must(t, expectFrames(reader, within(frames, termLength, 2*termLength+100)))
	expect(2, 1)
	reader.Close()
	expect(None, 1)

	r.Store.opts.MaxBytes = 2 * termLength
	expect(None, 3)
	r.Store.opts.MaxBytes = 1
	expect(None, 4)
	must(t, replay(r.Store, live.ID(), within(frames, 4*termLength, maxPosition)))
	if names, _ := r.fs.List(); len(names) != 2 {
		t.Fatalf("these are left: %v", names)
	}
}

func TestStalledReaderCostsNoOtherRecordingItsHistory(t *testing.T) {
	now := time.UnixMilli(1e12)
	r := newRig(t, func(o *Options) { o.MaxBytes, o.now = 4*termLength, func() time.Time { return now } })
	r.fs.Now = r.opts.now
	frames := framesTo(0, 3*termLength+100, 1)
	old := r.record(frames)
	now = now.Add(time.Hour)
	recent := r.record(frames)
	reader, err := r.OpenReader(old, None)
	must(t, err)
	must(t, r.retain())
	must(t, replay(r.Store, recent, frames))
	must(t, expectFrames(reader, frames))
	must(t, r.retain())
	must(t, replay(r.Store, old, within(frames, 3*termLength, maxPosition)))
}

package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// wholeFrames returns ten frames of 1 KiB that have no sector of zeros.
func wholeFrames() (frames []frame) {
	for i := range int64(10) {
		frames = append(frames, newFrame(i*1024, 1024, uint64(i)))
	}
	return frames
}

// afterPowerCut returns a store whose recording 0 was reported up to its end, but whose checkpoint did not reach the disk.
func afterPowerCut(t *testing.T, frames []frame, damage func(*rig)) *rig {
	r := newRig(t)
	r.patchEntry(r.create(frames).ID(), offSynced, 0)
	damage(r)
	r.restart()
	return r
}

func TestRecoveryKeepsDamagePastTheCheckpoint(t *testing.T) {
	frames := wholeFrames()
	for _, offset := range []int64{offTermID, offSession, 700} {
		r := afterPowerCut(t, frames, func(r *rig) { r.flip(0, frames[3].position+offset) })
		if d := r.descriptor(0); d.StopPosition != endOf(frames) {
			t.Fatalf("damage to byte %d of a frame cut the recording at %d", offset, d.StopPosition)
		}
		if damage, ok := errors.AsType[*DamageError](replay(r.Store, 0, frames)); !ok || damage.Position != frames[3].position {
			t.Fatalf("the replay gave %v", damage)
		}
		reader, err := r.OpenReader(0, frames[4].position)
		must(t, err)
		must(t, expectFrames(reader, frames[4:]))
	}
}

func TestRecoverySaysWhatItDrops(t *testing.T) {
	frames := wholeFrames()
	blank := func(position int64) func(*rig) {
		return func(r *rig) { r.patch(segmentName(0, 0), position, vfs.SectorSize, func(b []byte) { clear(b) }) }
	}
	for name, c := range map[string]struct {
		damage   func(*rig)
		kept     int
		reported bool
	}{
		"a missing header":      {blank(3 * 1024), 3, true},
		"a missing payload":     {blank(3*1024 + 512), 3, true},
		"a damaged last frame":  {func(r *rig) { r.flip(0, 9*1024+700) }, 9, true},
		"a write that was cut":  {blank(9*1024 + 512), 9, false},
		"a write that finished": {func(*rig) {}, 10, false},
	} {
		r := afterPowerCut(t, frames, c.damage)
		must(t, replay(r.Store, 0, frames[:c.kept]))
		if errors.Is(errors.Join(r.faults...), errDropped) != c.reported {
			t.Errorf("after %s, recovery reported %v", name, r.faults)
		}
	}
}

func TestWrongSettingDoesNotCostUpstreamsSegment(t *testing.T) {
	frames := wholeFrames()
	r := newRig(t, func(o *Options) { o.ForeignChecksum = CRC32 })
	r.upstreamExtends(r.record(frames[:1]), frames[1:], NoChecksum, None)
	wantKind(t, replay(r.Store, 0, frames), ErrDamaged)
	r.opts.ForeignChecksum = NoChecksum
	r.restart()
	must(t, replay(r.Store, 0, frames))
}

func TestDamagedEntryCostsOnlyItsRecording(t *testing.T) {
	frames := framesTo(0, 3000, 1)
	for name, damage := range map[string]func(entry []byte){
		"a wild length":   func(b []byte) { b[3] = 0x7f },
		"a longer length": func(b []byte) { le.PutUint32(b, le.Uint32(b)+uint32(len(b))) },
		"no length":       func(b []byte) { clear(b[:4]) },
		"a higher id":     func(b []byte) { b[offID+2] = 1 },
		"zeros":           func(b []byte) { clear(b) },
	} {
		for victim := range int64(3) {
			r := newRig(t)
			for range 3 {
				r.record(frames)
			}
			r.patch(catalogName, r.entries[victim].offset, r.entries[victim].size, damage)
			snapshot, err := inspect(r.fs, NoChecksum)
			must(t, err)
			r.restart()
			added := r.record(frames)
			for _, id := range []int64{0, 1, 2, added} {
				err := replay(r.Store, id, frames)
				if err != nil && id == victim {
					_, wrongID := snapshot.Verify(t.Context(), id+1<<16)
					if !errors.Is(wrongID, ErrDamaged) && (len(snapshot.Damage) == 0 || !errors.Is(errors.Join(r.faults...), ErrDamaged)) {
						t.Errorf("%s lost recording %d in silence", name, id)
					}
				} else if err != nil || added < 3 {
					t.Errorf("after %s in entry %d, recording %d of %d gave %v", name, victim, id, added, err)
				}
			}
		}
	}
}

func TestOlderCatalogDoesNotCostTheSegments(t *testing.T) {
	frames := framesTo(0, 3000, 1)
	for _, restore := range []bool{false, true} {
		r := newRig(t)
		r.record(frames)
		backup, err := r.readFile(catalogName)
		must(t, err)
		r.record(frames)
		if must(t, r.fs.Remove(catalogName)); restore {
			must(t, r.replaceFile(catalogName, backup))
		}
		r.restart()
		wantKind(t, errors.Join(r.faults...), errNoEntry)
		if id := r.record(frames); id != 2 {
			t.Fatalf("the next id is %d", id)
		}
		r.opts.DeleteOnStart = true
		r.restart()
		if names, _ := r.fs.List(); !slices.Equal(names, []string{catalogName}) || len(r.entries) != 0 {
			t.Fatalf("deleting on start left %v", names)
		}
	}
}

func TestVerifyFindsALoweredStopPosition(t *testing.T) {
	frames := wholeFrames()
	r := newRig(t)
	damaged, truncated := r.record(frames), r.record(frames)
	r.patchEntry(damaged, offStopPosition, frames[2].position)
	must(t, r.Truncate(truncated, frames[2].position, anyCount))
	snapshot, err := inspect(r.fs, NoChecksum)
	must(t, err)
	_, err = snapshot.Verify(t.Context(), damaged)
	wantKind(t, err, ErrDamaged)
	for range 2 { // also if a running archive has extended it since
		_, err = snapshot.Verify(t.Context(), truncated)
		must(t, err)
		must(t, r.Truncate(truncated, frames[2].position, anyCount))
		r.extend(truncated, frames[2:])
	}
}

// The work must follow the files that exist, and not the positions that the catalog claims.
func TestWildPositionsCostNoTimeAndNoHistory(t *testing.T) {
	const wild = 1 << 60
	frames := wholeFrames()
	r := newRig(t)
	sound, foreign, source := r.record(frames), r.record(frames), r.record(frames)
	destination, err := r.AddEmpty(describe(wild))
	must(t, err)
	r.patchEntry(foreign, offOwner, 12345)
	r.patchEntry(foreign, offSynced, wild)
	r.patchEntry(foreign, offStopPosition, wild)
	r.patchEntry(source, offStopPosition, wild)
	r.restart()
	wantKind(t, replay(r.Store, foreign, frames), ErrDamaged)
	wantText(t, r.Migrate(source, destination, anyCount), "missing src segment")
	r.Store.opts.MaxBytes = termLength
	must(t, r.retain())
	must(t, replay(r.Store, sound, frames))

	later := framesTo(wild, wild+100, 1)
	r.extend(source, later)
	must(t, r.retain())
	must(t, replay(r.Store, source, later))
}

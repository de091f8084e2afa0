package store

import (
	"errors"
	"slices"
	"testing"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// These tests change the files as upstream's Archive does. The interop tests run the real one.

func (r *rig) patchEntry(id int64, offset int, value int64) {
	e, _ := r.lookUp(id)
	r.patch(catalogName, e.offset+int64(offset), 8, func(b []byte) { le.PutUint64(b, uint64(value)) })
}

// upstreamExtends truncates a recording where the frames begin, and writes them.
func (r *rig) upstreamExtends(id int64, frames []frame, sum Checksum, stop int64) {
	d := r.descriptor(id)
	must(r.t, r.removeSegments(id, frames[0].position, maxPosition))
	must(r.t, r.eraseFrom(&d, frames[0].position))
	for _, f := range frames {
		base := d.segmentBase(f.position)
		if base == f.position {
			must(r.t, r.eraseFrom(&d, base))
		}
		r.patch(segmentName(id, base), f.position-base, len(f.bytes), func(b []byte) { sum.seal(b[:copy(b, f.bytes)]) })
	}
	r.patchEntry(id, offOwner, 12345)
	r.patchEntry(id, offStopPosition, stop)
	r.restart()
}

func TestChecksumsAreRememberedAroundUpstream(t *testing.T) {
	ours := framesTo(64, 3*termLength, 1)
	for _, foreign := range []Checksum{NoChecksum, CRC32} {
		for _, kept := range []int{len(ours), len(ours) - 3, len(ours) / 3, 0} {
			r := newRig(t, func(o *Options) { o.ForeignChecksum = foreign })
			id := r.record(ours)
			seam := endOf(ours)
			if kept < len(ours) {
				seam = ours[kept].position
			}
			theirs := framesTo(seam, 3*termLength+9000, 2)
			r.upstreamExtends(id, theirs, foreign, endOf(theirs))
			must(t, replay(r.Store, id, slices.Concat(ours[:kept], theirs)))

			oursAgain := framesTo(endOf(theirs), 5*termLength, 3)
			r.extend(id, oursAgain)
			r.restart()
			all := slices.Concat(ours[:kept], theirs, oursAgain)
			must(t, replay(r.Store, id, all))

			for _, i := range []int{0, max(kept-1, 0), kept, kept + len(theirs) - 1, kept + len(theirs), len(all) - 1} {
				if len(all[i].bytes) == headerLength {
					continue
				}
				checked := foreign != NoChecksum || i < kept || i >= kept+len(theirs)
				r.flip(id, all[i].position+headerLength)
				if err := replay(r.Store, id, all); errors.Is(err, ErrDamaged) != checked {
					t.Errorf("with %d frames kept and checksum %d, damage to frame %d gave %v", kept, foreign, i, err)
				}
				r.flip(id, all[i].position+headerLength)
			}
		}
	}
}

func TestUpstreamTruncatesOrRecovers(t *testing.T) {
	frames := framesTo(0, termLength+9000, 1)
	last := frames[len(frames)-3]
	for _, stopped := range []bool{true, false} {
		r := newRig(t)
		w := r.create(frames)
		if stopped {
			r.stopped(w)
		} else {
			r.patchEntry(w.ID(), offSynced, 0)
		}
		r.patchEntry(w.ID(), offStopPosition, last.end())
		r.restart()
		must(t, replay(r.Store, w.ID(), frames[:len(frames)-2]))
		r.flip(w.ID(), last.end()-1)
		wantKind(t, replay(r.Store, w.ID(), frames), ErrDamaged)
	}
}

func TestRecoveryAfterUpstream(t *testing.T) {
	first := newFrame(termLength, vfs.BlockSize-64, 1)
	straddler := newFrame(first.end(), 200, 2)
	clear(straddler.bytes[64:]) // a sound frame may end in zeros
	for _, torn := range []bool{false, true} {
		r := newRig(t)
		frames := append(framesTo(0, termLength, 1), first, straddler)
		id := r.record(frames[:5])
		written := slices.Clone(frames[5:])
		if torn {
			written[len(written)-1].bytes, frames = straddler.bytes[:64], frames[:len(frames)-1]
		}
		r.upstreamExtends(id, written, NoChecksum, None)
		must(t, replay(r.Store, id, frames))
		if torn != (len(r.faults) == 1) {
			t.Fatalf("recovery reported %v", r.faults)
		}
	}
}

package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/aeron/aeron/archive/server/internal/vfs"
	"github.com/aeron/aeron/archive/server/internal/vfs/memfs"
)

const (
	termLength = 64 << 10
	mtu        = 4096
	sessionID  = 77
	streamID   = -5
)

// describe returns the descriptor of the tests' stream, joined at a position.
func describe(position int64) Descriptor {
	return Descriptor{
		StartPosition: position, InitialTermID: 1<<31 - 2, TermLength: termLength, SegmentLength: termLength, MTU: mtu,
		SessionID: sessionID, StreamID: streamID, StrippedChannel: "aeron:ipc", Channel: "aeron:ipc?term-length=64k", SourceIdentity: "aeron:ipc",
	}
}

// frame is a frame of the tests' stream. Padding is only its header.
type frame struct {
	position int64
	bytes    []byte
}

func (f frame) end() int64 { return f.position + int64(frameSpace(f.bytes)) }

// newFrame returns a frame of data, or of padding if it is to fill the term or does not fit it.
func newFrame(position int64, length int, salt uint64) frame {
	d := describe(0)
	p, kind := d.place(position), uint16(1)
	b := make([]byte, headerLength, headerLength+min(length, mtu))
	if room := p.limit - p.offset; length > min(room, mtu) {
		length, kind = min(length&^(frameAlignment-1), room), 0
	}
	for kind == 1 && (len(b) < length || len(b)%frameAlignment != 0) {
		salt = salt*6364136223846793005 + 1442695040888963407
		b = le.AppendUint64(b, salt)
	}
	le.PutUint32(b, uint32(length))
	b[5] = 0xc0
	le.PutUint16(b[offType:], kind)
	le.PutUint32(b[offTermOffset:], uint32(p.offset))
	le.PutUint32(b[offSession:], sessionID)
	le.PutUint32(b[offStream:], p.streamID)
	le.PutUint32(b[offTermID:], p.termID)
	return frame{position, b}
}

// framesTo returns frames of mixed lengths from one position to at least another.
func framesTo(from, to int64, salt uint64) (frames []frame) {
	random := rand.New(rand.NewPCG(uint64(from), salt))
	for from < to {
		f := newFrame(from, headerLength+random.IntN(1400), random.Uint64())
		frames, from = append(frames, f), f.end()
	}
	return frames
}

func endOf(frames []frame) int64 { return frames[len(frames)-1].end() }

// within returns the frames that begin between two positions.
func within(frames []frame, from, to int64) []frame {
	return slices.DeleteFunc(slices.Clone(frames), func(f frame) bool { return f.position < from || f.position >= to })
}

// appendFrames appends frames in blocks, as an image gives them.
func appendFrames(w *Writer, frames []frame) error {
	var block []byte
	for i, f := range frames {
		block = append(block, f.bytes...)
		if i == len(frames)-1 || isPadding(f.bytes) || isPadding(frames[i+1].bytes) || f.end()%termLength == 0 {
			if err := w.Append(block); err != nil {
				return err
			}
			block = block[:0]
		}
	}
	return nil
}

// expectFrames reads frames, which must be exactly those given, and then no more.
func expectFrames(r *Reader, want []frame) error {
	buf := make([]byte, 3*mtu)
	for {
		position := r.Position()
		block, err := r.Read(buf, maxPosition, sessionID, streamID)
		if err != nil || block.Padding+len(block.Frames) == 0 {
			if err == nil && len(want) > 0 {
				return fmt.Errorf("the replay ends at %d, and not at %d", position, endOf(want))
			}
			return err
		}
		for got := block.Frames; position < r.Position(); position, want = want[0].end(), want[1:] {
			if len(want) == 0 || want[0].position != position {
				return fmt.Errorf("the replay has an unexpected frame at %d", position)
			}
			same := isPadding(want[0].bytes) && block.Padding == frameSpace(want[0].bytes)
			if !same {
				got, same = bytes.CutPrefix(got, want[0].bytes)
			}
			if !same {
				return fmt.Errorf("the replay has wrong bytes at %d", position)
			}
		}
	}
}

func replay(s *Store, id int64, want []frame) error {
	r, err := s.OpenReader(id, None)
	if err != nil {
		return err
	}
	defer r.Close()
	return expectFrames(r, want)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t testing.TB, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func ignore(int64, error) {}
func anyCount(int)        {}

// rig is a store in memory.
type rig struct {
	*Store
	t      testing.TB
	fs     *memfs.FS
	opts   Options
	faults []error
}

func newRig(t testing.TB, edits ...func(*Options)) *rig {
	r := &rig{t: t, fs: memfs.New(1)}
	r.opts = Options{Sync: SyncData, Checksum: FrameCRC32C, SegmentLength: termLength, stepped: true, catalogLength: 4096}
	r.opts.OnError = func(err error) { r.faults = append(r.faults, err) }
	for _, edit := range edits {
		edit(&r.opts)
	}
	r.restart()
	return r
}

// restart kills the store, and opens another.
func (r *rig) restart() {
	r.t.Helper()
	r.fs.Restart(false)
	var err error
	r.Store, err = open(r.fs, r.opts)
	must(r.t, err)
}

func (r *rig) create(frames []frame) *Writer {
	r.t.Helper()
	w, err := r.Create(describe(frames[0].position), ignore)
	must(r.t, err)
	must(r.t, appendFrames(w, frames))
	flush(w)
	return w
}

func (r *rig) stopped(w *Writer) int64 {
	r.t.Helper()
	_, err := w.Close()
	must(r.t, err)
	return w.ID()
}

func (r *rig) record(frames []frame) int64 { return r.stopped(r.create(frames)) }

func (r *rig) extend(id int64, frames []frame) {
	r.t.Helper()
	w, err := r.Extend(id, describe(frames[0].position), ignore)
	must(r.t, err)
	must(r.t, appendFrames(w, frames))
	r.stopped(w)
}

func (r *rig) descriptor(id int64) Descriptor {
	r.t.Helper()
	d, err := r.Get(id)
	must(r.t, err)
	return d
}

// patch changes bytes of a file behind the store's back.
func (r *rig) patch(name string, offset int64, length int, edit func([]byte)) {
	r.t.Helper()
	f, err := r.fs.Open(name, vfs.Update)
	must(r.t, err)
	defer f.Close()
	b := make([]byte, length)
	must(r.t, readAt(f, b, offset))
	edit(b)
	_, err = f.WriteAt(b, offset)
	must(r.t, err)
}

// flip changes one bit of a recording.
func (r *rig) flip(id, position int64) {
	d := r.descriptor(id)
	base := d.segmentBase(position)
	r.patch(segmentName(id, base), position-base, 1, func(b []byte) { b[0] ^= 1 })
}

// flush writes what a stepped writer has queued.
func flush(w *Writer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) > 0 && w.err == nil {
		w.step()
	}
}

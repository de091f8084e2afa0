package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aeron/aeron/archive/server/internal/vfs/memfs"
)

func realOptions(dir string) Options {
	return Options{Dir: dir, Sync: SyncData, Checksum: FrameCRC32C, SegmentLength: 8 * termLength}
}

func TestReadersFollowWritersOnDisk(t *testing.T) {
	s, err := Open(realOptions(t.TempDir()))
	must(t, err)
	defer s.Close()
	var group sync.WaitGroup
	for i := range int64(3) {
		frames := framesTo(i*4064, 20*termLength, uint64(i))
		recorded := make(chan int64, len(frames))
		w, err := s.Create(describe(frames[0].position), func(position int64, _ error) { recorded <- position })
		must(t, err)
		r, err := s.OpenReader(w.ID(), None)
		must(t, err)
		group.Go(func() {
			defer close(recorded)
			err := appendFrames(w, frames)
			if stop, failure := w.Close(); err != nil || failure != nil || stop != endOf(frames) {
				t.Errorf("stopped at %d of %d: %v, %v", stop, endOf(frames), err, failure)
			}
		})
		group.Go(func() {
			defer r.Close()
			buf, want := make([]byte, termLength), frames
			for position := range recorded {
				for r.Position() < position {
					block, err := r.Read(buf, position, sessionID, streamID)
					for got := string(block.Frames); err == nil && len(want) > 0 && want[0].position < r.Position(); want = want[1:] {
						var ok bool
						if got, ok = strings.CutPrefix(got, string(want[0].bytes)); !ok && block.Padding == 0 {
							err = errors.New("wrong bytes")
						}
					}
					if err != nil {
						t.Errorf("at %d: %v", r.Position(), err)
						return
					}
				}
			}
			if len(want) > 0 {
				t.Errorf("%d frames were not read", len(want))
			}
		})
	}
	group.Wait()
}

const victimVar = "STORE_TEST_VICTIM"

// The victim records until it is killed, and prints each position that it is told.
func TestKilledProcessLosesNothing(t *testing.T) {
	frames := framesTo(0, 40*termLength, 1)
	if dir := os.Getenv(victimVar); dir != "" {
		s, err := Open(realOptions(dir))
		must(t, err)
		w, err := s.Create(describe(0), func(position int64, _ error) { fmt.Println(position) })
		must(t, err)
		for ; len(frames) > 0; frames = frames[1:] {
			must(t, w.Append(frames[0].bytes))
		}
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	dir := t.TempDir()
	for id, killAt := range []int64{1, 9 * termLength} {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimVar+"="+dir)
		_, err := victim.StdinPipe()
		must(t, err)
		out, err := victim.StdoutPipe()
		must(t, err)
		must(t, victim.Start())
		var reported int64
		killed := false
		for lines := bufio.NewScanner(out); lines.Scan(); {
			reported, err = strconv.ParseInt(lines.Text(), 10, 64)
			must(t, err)
			if reported >= killAt && !killed {
				if _, err := Open(realOptions(dir)); err == nil || !strings.Contains(err.Error(), "another archive is using") {
					t.Errorf("a second archive got %v", err)
				}
				killed = true
				must(t, victim.Process.Kill())
			}
		}
		_ = victim.Wait()

		s, err := Open(realOptions(dir))
		must(t, err)
		d, err := s.Get(int64(id))
		if err != nil || !killed || d.StopPosition < reported {
			t.Fatalf("%d was reported, and the recording is %+v: %v", reported, d, err)
		}
		must(t, replay(s, d.ID, within(frames, 0, d.StopPosition)))
		must(t, s.Close())
	}
}

func TestEveryDamagedByteIsNamed(t *testing.T) {
	frames := []frame{newFrame(termLength-320, 70, 1), newFrame(termLength-224, 32, 2), newFrame(termLength-192, 200, 3), newFrame(termLength, 64, 4)}
	r := newRig(t)
	id := r.record(frames)
	for _, f := range frames {
		for position := f.position; position < f.position+int64(len(f.bytes)); position++ {
			r.flip(id, position)
			snapshot, err := inspect(r.fs, NoChecksum)
			must(t, err)
			_, err = snapshot.Verify(t.Context(), id)
			for _, err := range []error{err, replay(r.Store, id, frames)} {
				if damage, ok := errors.AsType[*DamageError](err); !ok || damage.RecordingID != id || damage.Position != f.position {
					t.Fatalf("damage to byte %d of the frame at %d gave %v", position-f.position, f.position, err)
				}
			}
			r.flip(id, position)
		}
	}
	must(t, replay(r.Store, id, frames))
}

func TestRecoveryDoesNotHideDamage(t *testing.T) {
	r := newRig(t)
	frames := framesTo(0, 2*termLength+9000, 1)
	id, last := r.create(frames).ID(), frames[len(frames)-1]
	r.flip(id, last.position+5)
	r.restart()
	if d := r.descriptor(id); d.StopPosition != last.end() {
		t.Fatalf("stopped at %d, but %d was recorded", d.StopPosition, last.end())
	}
	wantKind(t, replay(r.Store, id, frames), ErrDamaged)

	r.flip(id, last.position+offTermID)
	must(t, r.Truncate(id, last.position, anyCount))
	must(t, replay(r.Store, id, frames[:len(frames)-1]))

	must(t, r.fs.Remove(segmentName(id, termLength)))
	if err := replay(r.Store, id, frames); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "position 65536") {
		t.Fatalf("a missing segment gave %v", err)
	}
}

func TestRecoveryReadsLittle(t *testing.T) {
	r := newRig(t, func(o *Options) { o.SegmentLength = 64 * termLength })
	r.create(framesTo(0, 40*termLength, 1))
	before, _ := r.fs.Usage()
	r.restart()
	if after, open := r.fs.Usage(); after-before > 4*termLength || open != 1 {
		t.Fatalf("recovery read %d bytes, and left %d files open", after-before, open)
	}
}

func TestFullDiskStopsOneRecordingAndCanBeRelieved(t *testing.T) {
	r := newRig(t)
	frames := framesTo(0, 3*termLength, 1)
	old := r.record(frames)
	var told error
	w, err := r.Create(describe(0), func(_ int64, err error) { told = err })
	must(t, err)
	must(t, appendFrames(w, frames[:10]))
	flush(w)

	r.fs.SetFaults(memfs.Faults{Full: ErrNoSpace})
	must(t, appendFrames(w, frames[10:40]))
	flush(w)
	wantKind(t, told, ErrNoSpace)
	wantKind(t, w.Append(frames[40].bytes), ErrNoSpace)
	stop, err := w.Close()
	wantKind(t, err, ErrNoSpace)
	if stop != frames[10].position {
		t.Fatalf("stopped at %d, not %d", stop, frames[10].position)
	}
	long := describe(0)
	long.Channel = strings.Repeat("x", 5000)
	_, err = r.Create(long, ignore)
	wantKind(t, err, ErrNoSpace)
	wantKind(t, r.UpdateChannel(old, "a", "b"), ErrNoSpace)

	r.restart()
	must(t, replay(r.Store, old, frames))
	must(t, replay(r.Store, w.ID(), frames[:10]))
	must(t, r.Purge(old, anyCount))
	if files, _ := r.listSegments(old); len(files) > 0 || len(r.faults) > 0 {
		t.Fatalf("the purge left %v; recovery reported %v", files, r.faults)
	}
	r.fs.SetFaults(memfs.Faults{})
	r.extend(w.ID(), frames[10:])
	must(t, replay(r.Store, w.ID(), frames))
}

func TestBadFramesAreRefused(t *testing.T) {
	r := newRig(t)
	frames := framesTo(0, 5000, 1)
	w := r.create(frames[:1])
	for name, block := range map[string][]byte{"another position": frames[2].bytes, "cut short": newFrame(frames[1].position, 200, 1).bytes[:64], "no header": {1}} {
		if err := w.Append(block); err == nil || !strings.Contains(err.Error(), "no valid frame") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	must(t, appendFrames(w, frames[1:]))
	must(t, replay(r.Store, r.stopped(w), frames))
	for _, position := range []int64{-32, 7, frames[1].position + 32, endOf(frames) + 32} {
		_, err := r.OpenReader(w.ID(), position)
		wantKind(t, err, ErrPosition)
	}
	_, err := r.Extend(w.ID(), describe(0), ignore)
	wantKind(t, err, ErrExtension)
}

func TestLongPaddingAndFullBuffers(t *testing.T) {
	r := newRig(t)
	d := describe(0)
	d.TermLength = 16 * largeLength
	w, err := r.Create(d, ignore)
	must(t, err)
	var frames []frame
	for position := int64(0); position < 9*largeLength; position = endOf(frames) {
		f := newFrame(0, mtu-int(position%997), uint64(position))
		if len(frames) == 100 {
			f = newFrame(0, 2*mtu, 0)
			le.PutUint32(f.bytes, 2*largeLength+64)
		}
		f.position = position
		le.PutUint32(f.bytes[offTermOffset:], uint32(position))
		frames = append(frames, f)
	}
	must(t, appendFrames(w, frames))
	must(t, replay(r.Store, r.stopped(w), frames))
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	s, err := Open(Options{Dir: t.TempDir(), Checksum: FrameCRC32C, SegmentLength: termLength, stepped: true})
	must(t, err)
	defer s.Close()
	w, err := s.Create(describe(0), ignore)
	must(t, err)
	defer w.Close()
	r, err := s.OpenReader(w.ID(), None)
	must(t, err)
	defer r.Close()
	frames, buf := framesTo(0, termLength/2, 1), make([]byte, mtu)
	// The race detector makes the pool of buffers drop some, which the rounding down allows for.
	if n := testing.AllocsPerRun(len(frames)-1, func() {
		must(t, w.Append(frames[0].bytes))
		flush(w)
		_, err := r.Read(buf, maxPosition, sessionID, streamID)
		must(t, err)
		frames = frames[1:]
	}); n != 0 {
		t.Fatalf("a write and a read allocate %v times", n)
	}
}

// fill gives a store many recordings at once.
func fill(t testing.TB, s *Store, count int) {
	for id := range int64(count) {
		d := describe(0)
		d.ID, d.SessionID, d.Channel = id, int32(id), fmt.Sprintf("aeron:udp?endpoint=localhost:20121|alias=stream-%d", id)
		s.entries = append(s.entries, &entry{record: record{Descriptor: d, state: stateValid, flags: flagTracked, owned: true}})
	}
	s.nextID = int64(count)
	must(t, s.rewrite())
}

func findFirst(t testing.TB, s *Store) {
	if d, ok := s.FindLast(0, func(d *Descriptor) bool { return strings.HasSuffix(d.Channel, "stream-0") }); !ok || d.ID != 0 {
		t.Fatalf("found %+v", d)
	}
}

func TestCatalogGrowsAndShrinks(t *testing.T) {
	r := newRig(t)
	fill(t, r.Store, minCompaction+10)
	r.restart()
	findFirst(t, r.Store)
	for id := range int64(minCompaction + 5) {
		must(t, r.Purge(id+1, anyCount))
	}
	id := r.record(framesTo(0, 1, 1))
	r.restart()
	next, _ := r.Next(1, nil)
	if size, _, _ := r.fs.Stat(catalogName); id != minCompaction+10 || next.ID != minCompaction+6 || size > 4096 {
		t.Fatalf("the new id is %d, the second %d, and the catalog has %d bytes", id, next.ID, size)
	}
}

func BenchmarkOpenAndFindIn100000(b *testing.B) {
	opts := realOptions(b.TempDir())
	s, err := Open(opts)
	must(b, err)
	fill(b, s, 100_000)
	for _, e := range s.entries { // a start lists the segments
		must(b, os.WriteFile(s.Path(segmentName(e.ID, 0)), nil, 0o644))
	}
	for b.Loop() {
		must(b, s.Close())
		s, err = Open(opts)
		must(b, err)
		findFirst(b, s)
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.HeapAlloc)/1e6, "heap-MB")
	must(b, s.Close())
}

func TestVerifyBesideARunningArchive(t *testing.T) {
	r := newRig(t)
	frames := framesTo(0, 3*termLength, 1)
	id := r.create(frames).ID()
	snapshot, err := inspect(r.fs, NoChecksum)
	must(t, err)
	must(t, r.PurgeSegments(id, termLength, anyCount))
	v, err := snapshot.Verify(t.Context(), id)
	if length := endOf(frames) - termLength; err != nil || v != (Verification{endOf(frames), length, length}) {
		t.Fatalf("got %+v, %v", v, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = snapshot.Verify(ctx, id)
	wantKind(t, err, context.Canceled)
}

package store

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron/archive/server/internal/vfs/memfs"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first seed of the crash test")
	seedCount = flag.Uint64("seeds", 100, "how many seeds the crash test runs")
)

// Each seed runs random operations through several lives of an archive, which end in a kill or a power cut at any call,
// recovery included, while calls fail. After each, all that was reported as recorded must replay, and nothing else
// but what was appended.
func TestCrashSeeds(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		if w := newWorld(seed); w.run() != nil {
			t.Fatalf("seed %d: %v\n%s", seed, w.failure, strings.Join(w.history, "\n"))
		}
	}
}

func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{91, 7895, 20446, 80131} {
		if err := newWorld(seed).run(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestCrashTestNoticesMissingSyncs(t *testing.T) {
	for _, suffix := range []string{".rec", catalogName, stagedSuffix, "."} {
		noticed := false
		for seed := uint64(0); seed < 1000 && !noticed; seed++ {
			w := newWorld(seed)
			w.skipSync = func(name string) bool { return strings.HasSuffix(name, suffix) }
			noticed = w.run() != nil
		}
		if !noticed {
			t.Errorf("no seed fails without the syncs of *%s", suffix)
		}
	}
}

// promise is what the store must hold of a recording, and what it may.
type promise struct {
	id        int64
	frames    []frame // all that it may hold
	from, to  int64   // it must hold these positions
	first     int64   // its start is not below this, nor are its files
	last      int64   // its stop is not above this
	mayVanish bool
	writer    *Writer
}

type world struct {
	random   *rand.Rand
	fs       *memfs.FS
	store    *Store
	skipSync func(string) bool
	promises []*promise
	detached map[int64]bool // these may have files outside their positions
	gone     []int64
	moving   [2]*promise // a migration that failed
	level    SyncLevel   // without syncs, lives end only in kills
	mayLeak  bool        // the disk was full, so an intent may not have been noted
	history  []string
	failure  error
}

// sharedBuffer spares each life a mapping of its own, which a crash would not free.
var sharedBuffer = make([]byte, largeLength)

func newWorld(seed uint64) *world {
	return &world{random: rand.New(rand.NewPCG(seed, 1)), fs: memfs.New(seed), detached: map[int64]bool{}}
}

func (w *world) log(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf(format, args...)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (w *world) run() error {
	segmentLength := pick(w.random, termLength, termLength, 2*termLength)
	w.level = pick(w.random, SyncData, SyncData, SyncData, SyncAll, SyncNone)
	for life := 0; life < 5 && w.failure == nil; life++ {
		opts := Options{
			Sync: w.level, SegmentLength: segmentLength, Checksum: pick(w.random, FrameCRC32C, FrameCRC32C, CRC32, NoChecksum),
			stepped: true, catalogLength: 512, now: func() time.Time { return time.UnixMilli(int64(len(w.history))) },
		}
		w.fs.Now = opts.now
		// A life may die while it recovers from the last.
		if w.random.IntN(3) == 0 {
			w.fs.SetFaults(w.drawFaults(25))
			_, err := open(w.fs, opts)
			w.log("open: %v", err)
			w.restart()
		}
		w.fs.SetFaults(memfs.Faults{SkipSync: w.skipSync})
		opts.OnError = func(err error) {
			// The promises show whether anything was lost.
			if w.log("recovery: %v", err); !errors.Is(err, errDropped) && !errors.Is(err, errNoEntry) {
				w.fail("recovery: %w", err)
			}
		}
		var err error
		if w.store, err = open(w.fs, opts); err != nil {
			w.fail("open: %w", err)
			break
		}
		w.store.arena.idle, w.store.arena.free = [][]byte{sharedBuffer}, func() {}
		if w.check(); life < 4 {
			w.live()
		}
	}
	return w.failure
}

func (w *world) drawFaults(calls int) memfs.Faults {
	f := memfs.Faults{CrashAfter: 1 + w.random.IntN(calls), SkipSync: w.skipSync}
	if w.level != SyncNone && w.random.IntN(3) == 0 {
		f.Rate, f.Err = pick(w.random, 0.01, 0.05, 0.2), pick[error](w.random, syscall.EIO, ErrNoSpace)
		w.mayLeak = w.mayLeak || f.Err == ErrNoSpace
	}
	return f
}

func (w *world) restart() {
	powerCut := w.level != SyncNone && w.random.IntN(4) > 0
	w.log("restart, power cut %v", powerCut)
	w.fs.Restart(powerCut)
}

func (w *world) live() {
	w.fs.SetFaults(w.drawFaults(200))
	for range 40 {
		if w.failure != nil || w.fs.Crashed() || w.moving[0] != nil {
			break
		}
		if len(w.promises) == 0 || len(w.promises) < 4 && w.random.IntN(6) == 0 {
			w.create()
		} else if p := pick(w.random, w.promises...); p.writer != nil {
			pick(w.random, w.append, w.append, w.append, w.append, w.append, w.stop, w.stop, w.manage)(p)
		} else {
			pick(w.random, w.extend, w.extend, w.truncate, w.migrate, w.migrate, w.manage)(p)
		}
	}
	w.restart()
}

// check compares a store that has just been opened with the promises, and then takes what it says as promised.
func (w *world) check() {
	if src, dst := w.moving[0], w.moving[1]; src != nil {
		if d, _ := w.store.Get(dst.id); d.StartPosition <= src.from && d.StopPosition >= src.to {
			src.moveTo(dst)
		}
		w.moving = [2]*promise{}
	}
	for _, id := range w.gone {
		if _, err := w.store.Get(id); err == nil {
			w.fail("recording %d was purged, and is back", id)
		}
	}
	for _, p := range slices.Clone(w.promises) {
		d, err := w.store.Get(p.id)
		switch {
		case err != nil && p.mayVanish:
			w.forget(p)
			continue
		case err != nil:
			w.fail("recording %d is lost: %w", p.id, err)
		case d.StartPosition > p.from || d.StopPosition < p.to || d.StartPosition < p.first || d.StopPosition > p.last:
			w.fail("recording %d holds %d to %d; it must hold %d to %d, within %d to %d", p.id, d.StartPosition, d.StopPosition, p.from, p.to, p.first, p.last)
		default:
			if err := replay(w.store, p.id, within(p.frames, d.StartPosition, d.StopPosition)); err != nil {
				w.fail("recording %d: %w", p.id, err)
			}
		}
		p.from, p.writer, p.mayVanish = d.StartPosition, nil, false
		p.stopAt(d.StopPosition)
	}
	w.checkFiles()
}

// checkFiles looks for segments that nothing would ever delete, and for frames after a stop position.
func (w *world) checkFiles() {
	names, _ := w.fs.List()
	for _, name := range names {
		id, base, ok := parseSegmentName(name)
		i := slices.IndexFunc(w.promises, func(p *promise) bool { return p.id == id })
		if !ok || w.mayLeak || i < 0 && !slices.Contains(w.gone, id) || w.detached[id] {
			continue
		}
		d, err := w.store.Get(id)
		if err != nil || base < d.segmentBase(d.StartPosition) || base > d.segmentEnd(d.StopPosition) {
			w.fail("%s has leaked", name)
		}
	}
}

func (p *promise) stopAt(position int64) {
	p.to, p.last, p.frames = position, position, within(p.frames, 0, position)
}

func (w *world) forget(p *promise) {
	w.promises, w.gone = slices.DeleteFunc(w.promises, func(other *promise) bool { return other == p }), append(w.gone, p.id)
}

func (w *world) progress(p *promise) Progress {
	return func(recorded int64, err error) {
		w.log("recording %d is recorded to %d: %v", p.id, recorded, err)
		p.to = recorded
	}
}

func (w *world) create() {
	start := int64(w.random.IntN(4))*termLength + pick[int64](w.random, 0, 0, 4064, termLength-32)
	if len(w.promises) > 0 && w.random.IntN(3) > 0 {
		start = pick(w.random, w.promises...).to // for a migration
	}
	p := &promise{from: start, to: start, first: start, last: start}
	d := describe(start)
	d.Channel += strings.Repeat("x", w.random.IntN(600))
	if len(d.Channel)%3 == 0 {
		d.Channel = strings.Replace(d.Channel, "term-length", "alias=named", 1) // so that retention empties it
	}
	var err error
	p.writer, err = w.store.Create(d, w.progress(p))
	if w.log("create at %d: %v", start, err); err == nil {
		p.id = p.writer.ID()
		if slices.Contains(w.gone, p.id) || slices.ContainsFunc(w.promises, func(q *promise) bool { return q.id == p.id }) {
			w.fail("the id %d was used twice", p.id)
		}
		w.promises = append(w.promises, p)
	}
}

func (w *world) append(p *promise) {
	var frames []frame
	for range 1 + w.random.IntN(5) {
		length := headerLength + w.random.IntN(pick(w.random, 1, 100, 100, 1400, mtu-headerLength, 4*termLength))
		frames = append(frames, newFrame(p.last, length, w.random.Uint64()))
		p.last = endOf(frames)
	}
	p.frames = append(p.frames, frames...)
	w.log("append to %d up to %d", p.id, p.last)
	if err := appendFrames(p.writer, frames); err != nil {
		w.stop(p)
	} else if w.random.IntN(3) > 0 {
		flush(p.writer)
	}
}

func (w *world) stop(p *promise) {
	stop, err := p.writer.Close()
	w.log("stop %d at %d: %v", p.id, stop, err)
	if p.writer = nil; stop < p.to || err == nil && stop != p.last {
		w.fail("recording %d stopped at %d, with %d recorded and %d appended", p.id, stop, p.to, p.last)
	} else if err == nil {
		p.stopAt(stop)
	}
	p.to = stop
}

func (w *world) extend(p *promise) {
	d, _ := w.store.Get(p.id)
	writer, err := w.store.Extend(p.id, describe(d.StopPosition), w.progress(p))
	if w.log("extend %d at %d: %v", p.id, d.StopPosition, err); err == nil {
		p.writer = writer
		p.stopAt(d.StopPosition)
	}
}

func (w *world) truncate(p *promise) {
	position := p.from
	if frames := within(p.frames, p.from, p.to); len(frames) > 0 {
		position = pick(w.random, frames...).position
		position = max(p.from, pick(w.random, position, p.to&^(termLength-1), p.to&^(termLength-1)))
	}
	p.to = min(p.to, position)
	err := w.store.Truncate(p.id, position, func(int) { p.stopAt(position) })
	w.log("truncate %d at %d: %v", p.id, position, err)
}

func (w *world) migrate(src *promise) {
	certain := func(p *promise) bool {
		d, _ := w.store.Get(p.id)
		return !w.store.inDoubt.Load() && w.store.file != nil && !p.mayVanish && p.from == d.StartPosition && (p.writer != nil || p.to == p.last)
	}
	for _, dst := range w.promises {
		if dst != src && certain(src) && certain(dst) && src.from < src.to && (src.to == dst.from || src.from == dst.to && dst.writer == nil) {
			w.moving = [2]*promise{src, dst}
			err := w.store.Migrate(src.id, dst.id, func(int) {
				w.moving = [2]*promise{}
				src.moveTo(dst)
			})
			w.log("migrate %d to %d: %v", src.id, dst.id, err)
			if err != nil && !errors.Is(err, memfs.ErrCrashed) && !errors.Is(err, syscall.EIO) && !errors.Is(err, ErrNoSpace) {
				w.moving = [2]*promise{} // it was refused
			}
			return
		}
	}
	w.extend(src)
}

func (p *promise) moveTo(dst *promise) {
	dst.frames = slices.Concat(within(dst.frames, 0, p.from), within(p.frames, p.from, p.to), within(dst.frames, p.to, maxPosition))
	dst.from, dst.first = min(dst.from, p.from), min(dst.first, p.from)
	dst.to, dst.last = max(dst.to, p.to), max(dst.last, p.to)
	p.stopAt(p.from)
}

func (w *world) manage(p *promise) {
	d, err := w.store.Get(p.id)
	if err != nil {
		return
	}
	next := d.segmentEnd(d.StartPosition)
	switch action := w.random.IntN(7); {
	case action == 0 && p.writer == nil:
		p.mayVanish = true
		w.log("purge %d: %v", p.id, w.store.Purge(p.id, func(int) { w.forget(p) }))
	case action == 1 && next <= p.to:
		p.from, w.detached[p.id] = next, true
		w.log("detach %d to %d: %v", p.id, next, w.store.Detach(p.id, next))
	case action == 2 && next <= p.to:
		p.from = next
		w.log("purge segments of %d to %d: %v", p.id, next, w.store.PurgeSegments(p.id, next, anyCount))
	case action == 3:
		w.log("delete detached of %d: %v", p.id, w.store.DeleteDetached(p.id, anyCount))
	case action == 4 && !w.mayLeak:
		_, err := w.store.Attach(p.id)
		if w.log("attach to %d: %v", p.id, err); err == nil {
			d, _ = w.store.Get(p.id)
			p.from = d.StartPosition
		}
	case action == 5:
		w.retain()
	default:
		w.log("update channel of %d: %v", p.id, w.store.UpdateChannel(p.id, "aeron:ipc", strings.Repeat("y", w.random.IntN(600))))
	}
}

// retain runs retention. What it has deleted, if only in memory, is no longer promised.
func (w *world) retain() {
	w.store.opts.MaxBytes = 2 * termLength
	w.log("retain: %v", w.store.retain())
	for _, p := range w.promises {
		if d, err := w.store.Get(p.id); err != nil {
			p.mayVanish, p.from = true, p.last
		} else {
			p.from = max(p.from, d.StartPosition)
			p.to = max(p.to, p.from)
		}
	}
}

package logbuf

import (
	"math"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// floodRig is a reader whose samples of the writer a test makes up.
type floodRig struct {
	*rig
	*flood
	now clock.Mono
}

func newFloodRig(t *testing.T) (*floodRig, *Reader) {
	p := small(KindExclusive)
	p.TermLength, p.Window = 4<<20, 2<<20
	r := newRig(t, p)
	reader := r.subscribe(1)
	return &floodRig{r, &reader.flood, clock.Tick().Add(time.Hour)}, reader
}

// write plays a writer that adds bytes in took, and more during the poll if beside is set.
func (f *floodRig) write(bytes int, took time.Duration, backlog int64, beside bool) {
	tail := f.meta.Word64(offTails)
	tail.Add(int64(bytes))
	f.now = f.now.Add(took)
	f.observe(f.now, f.ProducerPosition()-backlog, f.ProducerPosition())
	if beside {
		tail.Add(64)
	}
	f.endPoll()
}

func TestOnlyALongFastRunBesideTheReaderIsAFlood(t *testing.T) {
	for name, c := range map[string]struct {
		took, pause  time.Duration
		beside, want bool
	}{
		"flood":                      {10 * time.Microsecond, 10 * time.Microsecond, true, true},
		"flood with short pauses":    {10 * time.Microsecond, 100 * time.Microsecond, true, true},
		"slow":                       {100 * time.Microsecond, 100 * time.Microsecond, true, false},
		"bursts":                     {10 * time.Microsecond, time.Millisecond, true, false},
		"the reader's own goroutine": {10 * time.Microsecond, 10 * time.Microsecond, false, false},
	} {
		f, _ := newFloodRig(t)
		bounded := false
		for i := range 40 {
			f.write(floodDistance, []time.Duration{c.pause, c.took, c.took, c.took, c.took}[i%5], 0, c.beside)
			bounded = bounded || f.bound != math.MaxInt64 || f.evict
		}
		if bounded != c.want {
			t.Errorf("%s: taken for a flood: %v", name, bounded)
		}
	}
}

func TestOnlyALoneReaderWithTimeToSpareEvicts(t *testing.T) {
	f, _ := newFloodRig(t)
	for range 12 {
		f.write(floodDistance, 10*time.Microsecond, 0, true)
	}
	step := func(backlog int64, want bool) {
		t.Helper()
		if f.write(floodDistance, 10*time.Microsecond, backlog, true); f.evict != want {
			t.Errorf("with a backlog of %d, evict is %v", backlog, f.evict)
		}
	}
	step(floodDistance, true)
	step(smallBacklog, false)
	step(floodDistance, true)
	f.subscribe(2)
	step(floodDistance, false)
}

func TestPollInAFloodDeliversWhatIsReady(t *testing.T) {
	f, reader := newFloodRig(t)
	w := f.writer(1)
	for range 3 {
		mustOffer(t, w, "ready")
	}
	f.bound, f.sampleAt, f.sampledAt = 0, 0, f.now // at the writer's heels, and not yet time for a sample
	if n, err := poll(reader, func([]byte, *Frame) {}, 10); n != 1 || err != nil {
		t.Fatal(n, err)
	}
	f.sampledAt = 0 // the writer has paused
	if n, err := poll(reader, func([]byte, *Frame) {}, 10); n != 2 || err != nil {
		t.Fatal(n, err)
	}
}

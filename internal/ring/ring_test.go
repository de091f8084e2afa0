package ring

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/testkit/shmtest"
)

func open(t testing.TB, section shm.Buffer) *Ring {
	t.Helper()
	r, err := New(section)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func onHeap(t testing.TB, capacity int) *Ring { return open(t, shm.Heap(capacity+TrailerLength)) }

func payload(rng *rand.Rand, limit int) []byte {
	b := make([]byte, rng.IntN(limit+1))
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

func drain(t *testing.T, r *Ring) (types []int32) {
	t.Helper()
	if _, err := r.Read(func(typeID int32, _ []byte) { types = append(types, typeID) }, 1000); err != nil {
		t.Fatal(err)
	}
	return types
}

func write(t *testing.T, r *Ring, typeID int32, length int) {
	t.Helper()
	if err := r.Write(typeID, make([]byte, length)); err != nil {
		t.Fatal(err)
	}
}

func TestLayout(t *testing.T) {
	section := shm.Heap(256 + TrailerLength)
	r := open(t, section)
	if err := r.Write(7, []byte("abc")); err != nil {
		t.Fatal(err)
	}
	r.SetHeartbeat(99)
	if first, second := r.NextCorrelationID(), r.NextCorrelationID(); first != 0 || second != 1 {
		t.Errorf("ids %d, %d", first, second)
	}
	if want := []byte("\x0b\x00\x00\x00\x07\x00\x00\x00abc\x00"); !bytes.HasPrefix(section, want) {
		t.Errorf("record % x", section[:16])
	}
	drain(t, r)
	for offset, want := range map[int]int64{128: 16, 384: 16, 512: 2, 640: 99} {
		if got := section.Int64(256 + offset); got != want {
			t.Errorf("trailer at %d holds %d, want %d", offset, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, n := range []int{0, TrailerLength, 1000 + TrailerLength, 1024} {
		if _, err := New(shm.Heap(n + 1)[:n]); (err == nil) != (n == 1024) {
			t.Errorf("New of %d bytes: %v", n, err)
		}
	}
	r := onHeap(t, 256)
	if r.Write(0, nil) == nil || r.Write(1, make([]byte, 33)) == nil || !r.Empty() {
		t.Error("a bad record was written")
	}
}

func TestMatchesAQueue(t *testing.T) {
	const capacity = 512
	for seed := range uint64(50) {
		rng, r := rand.New(rand.NewPCG(seed, 0)), onHeap(t, capacity)
		var queue [][]byte
		queued := 0
		for range 1000 {
			if rng.IntN(4) > 0 {
				p := payload(rng, capacity/8)
				switch err := r.Write(1, p); {
				case err == nil:
					queue, queued = append(queue, p), queued+shm.Align(8+len(p), 8)
				case !errors.Is(err, ErrFull) || queued < capacity-3*(8+capacity/8):
					t.Fatalf("seed %d: %v with %d bytes queued", seed, err, queued)
				}
				continue
			}
			limit := rng.IntN(6)
			want := min(limit, len(queue))
			n, err := r.Read(func(_ int32, p []byte) {
				if !bytes.Equal(p, queue[0]) {
					t.Fatalf("seed %d: read % x, want % x", seed, p, queue[0])
				}
				queue, queued = queue[1:], queued-shm.Align(8+len(p), 8)
			}, limit)
			if n != want || err != nil {
				t.Fatalf("seed %d: read %d of %d: %v", seed, n, want, err)
			}
		}
		drain(t, r)
		if !r.Empty() || slices.Max(r.data) != 0 {
			t.Fatalf("seed %d: the drained ring is not blank", seed)
		}
	}
}

const (
	writers        = 3
	recordsEach    = 5000
	sharedCapacity = 16 << 10
)

func produce(t *testing.T, r *Ring, writer int) {
	rng := rand.New(rand.NewPCG(uint64(writer), 0))
	for range recordsEach {
		p := payload(rng, 100)
		err := r.Write(int32(writer+1), p)
		for ; errors.Is(err, ErrFull) && !t.Failed(); err = r.Write(int32(writer+1), p) {
			time.Sleep(50 * time.Microsecond)
		}
		if err != nil {
			t.Error(err)
			return
		}
	}
}

func consume(t *testing.T, r *Ring) {
	var expected [writers]*rand.Rand
	for i := range expected {
		expected[i] = rand.New(rand.NewPCG(uint64(i), 0))
	}
	deadline := time.Now().Add(time.Minute)
	for left := writers * recordsEach; left > 0 && !t.Failed(); {
		n, err := r.Read(func(typeID int32, p []byte) {
			if want := payload(expected[typeID-1], 100); !bytes.Equal(p, want) {
				t.Errorf("writer %d: read % x, want % x", typeID-1, p, want)
			}
		}, 10)
		if err != nil || time.Now().After(deadline) {
			t.Errorf("%d records never came: %v", left, err)
		}
		if left -= n; n == 0 {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

func TestManyGoroutines(t *testing.T) {
	r := onHeap(t, sharedCapacity)
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() { produce(t, r, i) })
	}
	consume(t, r)
	wg.Wait()
}

func TestManyProcesses(t *testing.T) {
	if memory, writer, ok := shmtest.Inherited(t); ok {
		produce(t, open(t, memory), writer)
		return
	}
	m := shmtest.Map(t, sharedCapacity+TrailerLength)
	for i := range writers {
		wait := shmtest.Spawn(t, m, i)
		defer func() {
			if !t.Failed() {
				wait()
			}
		}()
	}
	consume(t, open(t, m.Bytes()))
}

func TestUnblock(t *testing.T) {
	const timeout = 10 * time.Second
	for _, c := range []struct {
		name    string
		start   int64 // the position of the dead writer's 32 bytes
		marked  bool  // it stored its negative length
		repairs int
	}{
		{"negative length", 0, true, 1},
		{"zero before a later record", 0, false, 1},
		{"zero up to the end of the buffer", 224, false, 1},
		{"zero padding and a zero record", 240, false, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := onHeap(t, 256)
			r.trailer.PutInt64(headOffset, c.start)
			r.trailer.PutInt64(tailOffset, c.start+32+int64(c.repairs-1)*16)
			if c.marked {
				r.data.PutInt32(int(c.start), -29)
				copy(r.data[c.start+8:], "half a command")
			}
			write(t, r, 5, 8)
			var now clock.Mono
			for range c.repairs {
				if len(drain(t, r)) != 0 || r.Unblock(now, timeout) || r.Unblock(now.Add(timeout), timeout) {
					t.Fatal("the ring moved before the timeout")
				}
				if now = now.Add(timeout + 1); !r.Unblock(now, timeout) {
					t.Fatal("not unblocked")
				}
			}
			if got := drain(t, r); !slices.Equal(got, []int32{5}) || !r.Empty() {
				t.Fatalf("read %v afterwards", got)
			}
		})
	}
}

func TestUnblockLeavesAHealthyRing(t *testing.T) {
	r := onHeap(t, 256)
	write(t, r, 1, 8)
	if r.Unblock(0, 0) || r.Unblock(1, 0) || len(drain(t, r)) != 1 {
		t.Error("an unread record was skipped")
	}
	if _, err := r.reserve(16); err != nil {
		t.Fatal(err)
	}
	if r.Unblock(2, 0) || r.Unblock(3, 0) {
		t.Error("a reservation that blocks nobody was skipped")
	}
}

func TestWriteAndReadAllocateNothing(t *testing.T) {
	r, p := onHeap(t, 1024), make([]byte, 40)
	if n := testing.AllocsPerRun(100, func() {
		_ = r.Write(1, p)
		_, _ = r.Read(func(int32, []byte) {}, 1)
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzGarbled checks that whatever is in the ring, the reader gets it working again.
func FuzzGarbled(f *testing.F) {
	f.Add([]byte("\x10\x00\x00\x00\x01\x00\x00\x00"), int64(0), int64(16), int64(0))
	f.Add([]byte("\xff\xff\xff\x7f"), int64(0), int64(16), int64(0))
	f.Add([]byte("\x00\x00\x00\x80"), int64(256), int64(512), int64(-8))
	f.Add([]byte("\x03"), int64(9), int64(-1), int64(1<<62))
	f.Fuzz(func(t *testing.T, data []byte, head, tail, cache int64) {
		r := onHeap(t, 256)
		copy(r.data, data)
		r.trailer.PutInt64(headOffset, head)
		r.trailer.PutInt64(tailOffset, tail)
		r.trailer.PutInt64(headCacheOffset, cache)
		delivered := false
		for now := range clock.Mono(200) {
			_ = r.Write(1, []byte("probe"))
			_, err := r.Read(func(_ int32, p []byte) { delivered = delivered || bytes.Equal(p, []byte("probe")) }, 100)
			if err != nil && !errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
			r.Unblock(now, 0)
		}
		if !delivered {
			t.Fatal("the ring never recovered")
		}
	})
}

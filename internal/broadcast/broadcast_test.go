package broadcast

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/testkit/shmtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// event returns the payload of event number n, which travels as its type.
func event(n int32) []byte {
	rng := rand.New(rand.NewPCG(uint64(n), 0))
	b := make([]byte, rng.IntN(65))
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

func TestLayout(t *testing.T) {
	section := shm.Heap(64 + TrailerLength)
	tx := must(NewTransmitter(section))
	for _, p := range []string{"", "a", "b", "c", "wraps"} {
		if err := tx.Transmit(9, []byte(p)); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.HasPrefix(section, []byte("\x0d\x00\x00\x00\x09\x00\x00\x00wraps")) || section.Int32(56) != 8 || section.Int32(60) != -1 {
		t.Errorf("data % x", section[:64])
	}
	if intent, tail, latest := section.Int64(64), section.Int64(72), section.Int64(80); intent != 80 || tail != 80 || latest != 64 {
		t.Errorf("intent %d, tail %d, latest %d", intent, tail, latest)
	}
	if tx.Transmit(0, nil) == nil || tx.Transmit(1, make([]byte, 9)) == nil || tx.Position() != 80 {
		t.Error("a bad record was transmitted")
	}
	if _, err := NewReceiver(section[:190]); err == nil {
		t.Error("a bad length was accepted")
	}
}

func TestLapsExactlyWhenOverwritten(t *testing.T) {
	const capacity = 512
	for seed := range uint64(50) {
		rng, section := rand.New(rand.NewPCG(seed, 0)), shm.Heap(capacity+TrailerLength)
		tx, rx := must(NewTransmitter(section)), must(NewReceiver(section))
		var sent, received int32
		for range 100 {
			from := tx.Position()
			for range rng.IntN(18) {
				sent++
				if err := tx.Transmit(sent, event(sent)); err != nil {
					t.Fatal(err)
				}
			}
			_, err := rx.Receive(func(n int32, p []byte) {
				if received++; n != received || !bytes.Equal(p, event(n)) {
					t.Fatalf("seed %d: event %d came as %d, % x", seed, received, n, p)
				}
			}, 100)
			lapped := tx.Position()-from > capacity
			if errors.Is(err, ErrLapped) != lapped || !lapped && received != sent {
				t.Fatalf("seed %d: %d bytes behind, got %d of %d: %v", seed, tx.Position()-from, received, sent, err)
			}
			received = sent
		}
	}
}

// The shared tests keep, after the section, a count of the readers that have seen enough.
const (
	sharedLength = 1024 + TrailerLength
	readers      = 2
)

// follow reads from a writer that never waits: each event is intact, and none is missing unless a lap was reported.
func follow(t *testing.T, memory shm.Buffer) {
	defer memory.AddInt64(sharedLength, 1)
	rx := must(NewReceiver(memory[:sharedLength]))
	var last int32
	lapped := true
	for seen := 0; seen < 2000 && !t.Failed(); {
		n, err := rx.Receive(func(n int32, p []byte) {
			if n <= last || n != last+1 && !lapped || !bytes.Equal(p, event(n)) {
				t.Errorf("after event %d came %d, % x", last, n, p)
			}
			last, lapped = n, false
		}, 10)
		if seen += n; errors.Is(err, ErrLapped) {
			lapped = true
		} else if err != nil {
			t.Error(err)
		} else if n == 0 {
			time.Sleep(20 * time.Microsecond)
		}
	}
}

func lead(t *testing.T, memory shm.Buffer) {
	tx, deadline := must(NewTransmitter(memory[:sharedLength])), time.Now().Add(time.Minute)
	for n := int32(1); memory.LoadInt64(sharedLength) < readers; n++ {
		if err := tx.Transmit(n, event(n)); err != nil || time.Now().After(deadline) {
			t.Fatalf("stopped at event %d: %v", n, err)
		}
		if n%12 == 0 && n%600 > 100 { // mostly paced, with bursts that lap the readers
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func TestManyGoroutines(t *testing.T) {
	memory := shm.Heap(sharedLength + 8)
	var wg sync.WaitGroup
	for range readers {
		wg.Go(func() { follow(t, memory) })
	}
	lead(t, memory)
	wg.Wait()
}

func TestManyProcesses(t *testing.T) {
	if memory, _, ok := shmtest.Inherited(t); ok {
		follow(t, memory)
		return
	}
	m := shmtest.Map(t, sharedLength+8)
	first, second := shmtest.Spawn(t, m, 0), shmtest.Spawn(t, m, 1)
	lead(t, m.Bytes())
	first()
	second()
}

func FuzzGarbled(f *testing.F) {
	f.Add([]byte("\x0a\x00\x00\x00\x01\x00\x00\x00hi"), int64(0), int64(16), int64(16))
	f.Add([]byte("\x00\x00\x00\x00\xff\xff\xff\xff"), int64(0), int64(64), int64(64))
	f.Add([]byte("\xff\xff\xff\x7f"), int64(-3), int64(1<<62), int64(0))
	f.Fuzz(func(t *testing.T, data []byte, start, tail, intent int64) {
		section := shm.Heap(256 + TrailerLength)
		copy(section[:256], data)
		section.PutInt64(256+tailOffset, start)
		rx := must(NewReceiver(section))
		section.PutInt64(256+tailOffset, tail)
		section.PutInt64(256+intentOffset, intent)
		_, _ = rx.Receive(func(_ int32, p []byte) {
			if len(p) > 32 {
				t.Fatalf("payload of %d bytes", len(p))
			}
		}, 1000)
		if n, err := rx.Receive(func(int32, []byte) {}, 1000); n != 0 || err != nil {
			t.Fatalf("did not reach the tail: %d more, %v", n, err)
		}
	})
}

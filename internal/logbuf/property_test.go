package logbuf

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/testkit/shmtest"
)

func refused(err error) bool { return err == ErrBackPressured || err == ErrAdminAction }

// publishAny publishes msgs[0], or more, in a way that rng picks, and returns how many.
func publishAny(w *Writer, rng *rand.Rand, msgs [][]byte) (int, error) {
	msg := msgs[0]
	var err error
	switch way := rng.IntN(5); {
	case way == 0:
		n, _, err := w.OfferBatch(msgs)
		return n, err
	case way == 1:
		cut := rng.IntN(len(msg) + 1)
		_, err = w.OfferV(0, msg[:cut], nil, msg[cut:])
	case way == 2 && len(msg) <= w.MaxPayload():
		var c Claim
		if c, err = w.TryClaim(len(msg)); err == nil {
			copy(c.Bytes(), msg)
			if rng.IntN(4) == 0 {
				return 0, c.Finish(false)
			}
			err = c.Finish(true)
		}
	default:
		_, err = w.Offer(msg)
	}
	if err != nil {
		return 0, err
	}
	return 1, nil
}

func anyLength(rng *rand.Rand, least, most int) int {
	return least + rng.IntN([]int{70, 70, 70, 1500, most - least + 1}[rng.IntN(5)])
}

// readAny reads some messages in a way that rng picks.
func readAny(r *Reader, rng *rand.Rand, handler func([]byte, *Frame)) (err error) {
	switch rng.IntN(3) {
	case 0:
		m := Message{Data: make([]byte, rng.IntN(400))}
		var ok bool
		if ok, _, err = r.Take(&m); ok {
			handler(m.Data, nil)
		}
	case 1:
		controlled := func(data []byte, f *Frame) int32 {
			action := int32(Abort + rng.IntN(4))
			whole(func(data []byte, f *Frame) {
				if action != Abort {
					handler(data, f)
				}
			})(data, f)
			return action
		}
		_, err = Poll(r, &r.Frame, nil, controlled, 1+rng.IntN(20), r.Position()+rng.Int64N(5000))
	default:
		_, err = poll(r, whole(handler), 1+rng.IntN(100))
	}
	return err
}

// TestEveryReaderGetsWhatWasAccepted plays a seeded mix of every operation
// against a list of the accepted messages.
func TestEveryReaderGetsWhatWasAccepted(t *testing.T) {
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 0))
		p := small(Kind(seed % 2))
		p.MTU = 64 + 32*rng.IntN(60)
		p.Window = p.MTU + rng.IntN(p.Window-p.MTU)
		p.Position = 32 * rng.Int64N(1<<20)
		p.ForeignPublisher = seed%4 > 1
		r := newRig(t, p)
		clientID := int64(1 - bit(p.ForeignPublisher))
		w, readers := r.writer(clientID), []*Reader{r.subscribe(1), r.subscribe(2)}
		var accepted [][]byte
		var read [2]int
		step := func(i int) {
			err := readAny(readers[i], rng, func(data []byte, _ *Frame) {
				if read[i] >= len(accepted) || !slices.Equal(data, accepted[read[i]]) {
					t.Fatalf("seed %d: reader %d: message %d is wrong", seed, i, read[i])
				}
				read[i]++
			})
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		for w.Position() < p.Position+12*int64(p.TermLength) {
			msgs := make([][]byte, 1+rng.IntN(5))
			for i := range msgs {
				n := anyLength(rng, 0, r.MaxMessage())
				msgs[i] = numbered(nil, 0, rng.Uint32(), max(n, 8))[:n]
			}
			n, err := publishAny(w, rng, msgs)
			if err != nil && !refused(err) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			accepted = append(accepted, msgs[:n]...)
			if ahead := w.Position() - min(readers[0].Position(), readers[1].Position()); ahead > int64(p.Window+p.TermLength/2) {
				t.Fatalf("seed %d: the writer is %d ahead", seed, ahead)
			}
			readers[0].flood.evict = rng.IntN(2) == 0
			step(rng.IntN(2))
			if p.ForeignPublisher && rng.IntN(4) == 0 {
				r.flow.Advance()
			}
		}
		for i, reader := range readers {
			for reader.Ready() {
				step(i)
			}
			if read[i] != len(accepted) || reader.Position() != w.Position() || r.ProducerPosition() != w.Position() {
				t.Fatalf("seed %d: reader %d has %d of %d messages", seed, i, read[i], len(accepted))
			}
		}
	}
}

const stressMessages = 12_000

func publishNumbered(w *Writer, source uint32) error {
	rng := rand.New(rand.NewPCG(uint64(source), 1))
	var msgs [][]byte
	for seq := uint32(0); seq < stressMessages || len(msgs) > 0; {
		for ; len(msgs) < 4 && seq < stressMessages; seq++ {
			msgs = append(msgs, numbered(nil, source, seq, anyLength(rng, 8, 3000)))
		}
		n, err := publishAny(w, rng, msgs)
		if refused(err) {
			runtime.Gosched()
		} else if err != nil {
			return err
		}
		msgs = msgs[n:]
	}
	return nil
}

func readNumbered(r *Reader, sources int) error {
	var got sequence
	rng := rand.New(rand.NewPCG(9, 9))
	for deadline := time.Now().Add(2 * time.Minute); got.total < sources*stressMessages && got.err == nil; {
		if r.Ready() {
			if err := readAny(r, rng, got.check); err != nil {
				return err
			}
		} else if runtime.Gosched(); time.Now().After(deadline) {
			return fmt.Errorf("stuck after %d messages", got.total)
		}
	}
	return got.err
}

func sourcesOf(kind Kind) int { return 3 - 2*int(kind) }

// TestGoroutines runs on the heap, where the race detector checks our ordering.
func TestGoroutines(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		var running sync.WaitGroup
		run := func(fn func() error) {
			running.Go(func() {
				if err := fn(); err != nil {
					t.Error(err)
				}
			})
		}
		for _, reader := range []*Reader{r.subscribe(1), r.subscribe(2)} {
			run(func() error { return readNumbered(reader, sourcesOf(p.Kind)) })
		}
		w := r.writer(1)
		running.Go(func() { r.Announce(true) })
		for source := range sourcesOf(p.Kind) {
			run(func() error { return publishNumbered(w, uint32(source)) })
		}
		running.Wait()
	})
}

func TestProcessesConcurrent(t *testing.T) { testProcesses(t, small(KindConcurrent)) }
func TestProcessesExclusive(t *testing.T)  { testProcesses(t, small(KindExclusive)) }

// testProcesses runs on mapped memory, with the stores of the real build.
func testProcesses(t *testing.T, p Params) {
	if memory, role, ok := shmtest.Inherited(t); ok {
		if err := publishNumbered(attachRig(t, memory).writer(int64(role+1)), uint32(role)); err != nil {
			t.Fatal(err)
		}
		return
	}
	m := shmtest.Map(t, rigLength(p))
	reader := initRig(t, m.Bytes(), p).subscribe(1)
	var waits []func()
	for role := range sourcesOf(p.Kind) {
		waits = append(waits, shmtest.Spawn(t, m, role))
	}
	if err := readNumbered(reader, len(waits)); err != nil {
		t.Fatal(err)
	}
	for _, wait := range waits {
		wait()
	}
}

// TestNoEarlierLapShowsThrough holds cleaning up again and again while 10,000 terms go by.
func TestNoEarlierLapShowsThrough(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		w, reader := r.writer(1), r.subscribe(1)
		rng := rand.New(rand.NewPCG(3, 3))
		// Read as a header, this payload is a committed frame.
		msg := slices.Repeat([]byte{64, 0, 0, 0, 0, FlagUnfragmented, TypeData, 0}, r.MaxMessage()/8)
		sent, got := 0, 0
		count := func(_ []byte, f *Frame) { got += int(bit(f.Flags()&FlagEnd != 0)) }
		for w.Position() < 10_000*int64(p.TermLength) {
			if rng.IntN(500) == 0 {
				r.meta.StoreInt32(offCleaner, 99) // somebody stalls while cleaning
			}
			if _, err := w.Offer(msg[:len(msg)-rng.IntN(2000)]); err == nil {
				sent++
			} else if r.Forget(99); !refused(err) {
				t.Fatal(err)
			}
			for reader.Ready() {
				if _, err := poll(reader, count, math.MaxInt); err != nil {
					t.Fatal(err)
				}
			}
			if got != sent || reader.Position() != w.Position() {
				t.Fatalf("read %d messages to %d, of %d to %d", got, reader.Position(), sent, w.Position())
			}
		}
	})
}

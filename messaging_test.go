package aeron_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aeron/aeron"
)

func TestEverySizeArrives(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		pub, sub := w.pair(exclusive)
		noise := make([]byte, pub.MaxMessageLength()+1)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		_, err := pub.Offer(noise)
		w.fails(err, aeron.ErrMessageTooLong, "term-length=128k")

		sent := background(func() (err error) {
			for n := 0; n < len(noise) && err == nil; n++ {
				_, err = pub.Send(w.ctx, noise[len(noise)-n:])
			}
			return err
		})
		var kept [][]byte
		for m, err := range sub.Messages(w.ctx) {
			w.ok(err)
			if kept = append(kept, m.Data); len(kept) == len(noise) {
				break
			}
			_ = append(m.Data, 1) // must not reach another message
		}
		w.ok(sent())
		for n, data := range kept {
			if !bytes.Equal(data, noise[len(noise)-n:]) {
				w.Fatalf("the message of %d bytes is wrong", n)
			}
		}
	})
}

func TestHeaderOfAssembledMessage(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		pub, sub := w.pair(exclusive)
		w.send(pub, "first")
		w.expect(sub, "first")
		long := strings.Repeat("ab", 2000)
		end, err := pub.OfferReserved(42, []byte(long[:5]), []byte(long[5:]))
		w.ok(err)

		calls := 0
		assembler := aeron.NewControlledFragmentAssembler(func(data []byte, h *aeron.Header) aeron.Action {
			got := []any{string(data), h.Position(), h.ReservedValue(), h.SessionID(), h.StreamID(), h.TermOffset(), h.FrameLength(), h.Flags(), h.TermID()}
			want := []any{long, end, int64(42), pub.SessionID(), int32(streamID), int32(64), 4032, uint8(aeron.FlagBegin | aeron.FlagEnd), h.InitialTermID()}
			if !slices.Equal(got, want) {
				w.Errorf("got %v, want %v", got[1:], want[1:])
			}
			if calls++; calls == 1 {
				return aeron.Abort
			}
			return aeron.Continue
		})
		for _, want := range []int{2, 1, 0} {
			if n, err := sub.ControlledPoll(assembler.OnFragment, 10); n != want || err != nil {
				w.Fatal(n, err)
			}
		}
		if calls != 2 {
			w.Fatalf("an aborted message was delivered %d times", calls)
		}
	})
}

func TestImagePolls(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.send(pub, "a", "b", "c", "d", "e", "f")
	img := sub.ImageBySessionID(pub.SessionID())
	got := ""
	plain := func(data []byte, _ *aeron.Header) { got += string(data) }
	answer := func(a aeron.Action) aeron.ControlledFragmentHandler {
		return func(data []byte, _ *aeron.Header) aeron.Action { got += string(data); return a }
	}
	check := func(n int, err error) func(wantN int, want string, position int64) {
		return func(wantN int, want string, position int64) {
			w.Helper()
			if err != nil || n != wantN || got != want || img.Position() != position {
				w.Fatalf("read %d, %q, to %d: %v", n, got, img.Position(), err)
			}
		}
	}
	check(img.BoundedPoll(plain, 0, 10))(0, "", 0)
	check(img.BoundedPoll(plain, 65, 10))(2, "ab", 128)
	check(img.ControlledPoll(answer(aeron.Abort), 10))(0, "abc", 128)
	check(img.ControlledPoll(answer(aeron.Break), 10))(1, "abcc", 192)
	check(img.BoundedControlledPoll(answer(aeron.Commit), math.MaxInt64, 1))(1, "abccd", 256)
	check(img.BlockPoll(func(block []byte, _, _ int32) { got += string(block[32:33]) }, math.MaxInt))(128, "abccde", 384)
	check(img.Poll(plain, 10))(0, "abccde", 384)
}

func TestImagesArePolledFairly(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	sub := w.subscribe(c)
	const publishers = 5
	for range publishers {
		w.send(w.publish(c, ipc, true), "1", "2", "3", "4")
	}
	w.eventually("all have joined", func() bool { return sub.ImageCount() == publishers })
	polled, received := map[int32]bool{}, map[int32]bool{}
	for range publishers {
		_, err := sub.Poll(func(_ []byte, h *aeron.Header) { polled[h.SessionID()] = true }, 1)
		w.ok(err)
	}
	for range publishers {
		var m aeron.Message
		w.ok(sub.Receive(w.ctx, &m))
		received[m.SessionID] = true
	}
	if len(polled) != publishers || len(received) != publishers {
		t.Fatalf("heard %d and %d of %d publishers", len(polled), len(received), publishers)
	}
}

func TestManyGoroutinesOnBothEnds(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(false)
	const goroutines, each = 8, 2000
	var seen [goroutines * each]int // each entry has one writer, unless a message arrives twice
	var running sync.WaitGroup
	for g := range goroutines {
		running.Go(func() {
			for i := range each {
				if _, err := pub.Send(w.ctx, binary.LittleEndian.AppendUint32(nil, uint32(g*each+i))); err != nil {
					t.Error(err)
					return
				}
			}
		})
		running.Go(func() {
			var m aeron.Message
			for range each {
				if err := sub.Receive(w.ctx, &m); err != nil {
					t.Error(err)
					return
				}
				seen[binary.LittleEndian.Uint32(m.Data)]++
			}
		})
	}
	running.Wait()
	if slices.Min(seen[:]) != 1 || slices.Max(seen[:]) != 1 {
		t.Fatal("a message was lost or repeated")
	}
}

// The race detector must see that a message orders its sender before its receiver.
func TestMessageHandsDataOver(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	shared := make([]int, 200)
	sent := background(func() (err error) {
		for i := 0; i < len(shared) && err == nil; i++ {
			shared[i] = i + 1
			for _, err = pub.Offer([]byte{byte(i)}); aeron.Retryable(err); {
				_, err = pub.Offer([]byte{byte(i)})
			}
		}
		return err
	})
	for total := 0; total < len(shared); {
		n, err := sub.Poll(func(data []byte, _ *aeron.Header) {
			if shared[data[0]] != int(data[0])+1 {
				t.Error("the data had not been handed over")
			}
		}, 10)
		w.ok(err)
		total += n
	}
	w.ok(sent())
}

func TestHotPathsAllocateNothing(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		pub, sub := w.pair(exclusive)
		w.send(pub, "open")
		w.expect(sub, "open")
		short, long := make([]byte, 32), make([]byte, 5000)
		parts, bytesRead := [][]byte{short, long, short}, 0
		handler := aeron.NewFragmentAssembler(func(data []byte, _ *aeron.Header) { bytesRead += len(data) }).OnFragment
		var m aeron.Message
		ctx := context.Background()
		must := func(_ int64, err error) { w.ok(err) }
		// Each run goes round the log, so that rotation and cleaning are counted too.
		allocs := testing.AllocsPerRun(3, func() {
			for range 20 {
				must(pub.Offer(short))
				must(pub.Offer(long))
				must(pub.OfferV(parts...))
				must(pub.SendV(ctx, parts[:1]...))
				_, end, err := pub.OfferBatch(parts)
				must(end, err)
				claim, err := pub.TryClaim(8)
				w.ok(err)
				w.ok(claim.Commit())
				must(pub.Send(ctx, short))
				w.ok(sub.Receive(ctx, &m))
				for range 3 {
					_, err := sub.Poll(handler, 100)
					w.ok(err)
				}
			}
		})
		if want := 4 * 20 * (3*len(long) + 6*len(short) + 8); allocs != 0 || bytesRead != want {
			w.Fatalf("%v allocations; read %d of %d bytes", allocs, bytesRead, want)
		}
	})
}

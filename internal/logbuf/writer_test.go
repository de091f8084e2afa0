package logbuf

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
)

func mustOffer(tb testing.TB, w *Writer, msg string) int64 {
	tb.Helper()
	position, err := w.Offer([]byte(msg))
	if err != nil {
		tb.Fatal(err)
	}
	return position
}

func wantMessages(tb testing.TB, r *Reader, want ...string) {
	tb.Helper()
	if got := drain(tb, r); !slices.Equal(got, want) {
		tb.Fatalf("read %q, want %q", got, want)
	}
}

func wantError(tb testing.TB, err, want error, text string) {
	tb.Helper()
	if err == nil || want != nil && !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
		tb.Fatalf("got error %v, want %v with %q", err, want, text)
	}
}

func TestFrameBytes(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		p.InitialTermID, p.Position = 0x01020304, 4*MinTermLength+64
		r := newRig(t, p)
		r.subscribe(1)
		if position, err := r.writer(1).OfferV(0x1122, []byte("ab"), []byte("c")); err != nil || position != p.Position+64 {
			t.Fatal(position, err)
		}
		want := []byte{
			35, 0, 0, 0, 0, 0xc0, 1, 0, 64, 0, 0, 0, 0xfb, 0xff, 0xff, 0xff,
			9, 0, 0, 0, 8, 3, 2, 1, 0x22, 0x11, 0, 0, 0, 0, 0, 0, 'a', 'b', 'c', 0,
		}
		if got := r.terms[MinTermLength+64:][:len(want)]; !slices.Equal([]byte(got), want) {
			t.Fatalf("got % x\nwant % x", got, want)
		}
		if got := r.RawTail(1); got != 0x01020308<<32|128 {
			t.Fatalf("tail is %x", got)
		}
	})
}

func TestOfferResults(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		w := r.writer(1)
		_, err := w.Offer(nil)
		wantError(t, err, ErrNotConnected, "")
		_, err = w.Offer(make([]byte, r.MaxMessage()+1))
		wantError(t, err, ErrMessageTooLong, "term-length=128k")
		_, err = w.Offer(make([]byte, MaxMessageLength+1))
		wantError(t, err, ErrMessageTooLong, "no term-length")
		_, err = w.TryClaim(w.MaxPayload() + 1)
		wantError(t, err, ErrMessageTooLong, "1376")
		_, err = w.TryClaim(-1)
		wantError(t, err, nil, "-1")

		reader := r.subscribe(1)
		n, position, err := w.OfferBatch(make([][]byte, 5000))
		if err != nil || n < p.Window/32 || n == 5000 || position != int64(32*n) {
			t.Fatal(n, position, err)
		}
		_, err = w.Offer(nil)
		wantError(t, err, ErrBackPressured, "")
		wantMessages(t, reader, make([]string, n)...)
		mustOffer(t, w, "room again")

		stop := errors.New("stop")
		w.Stop(stop)
		end := r.ProducerPosition()
		_, err = w.Offer(nil)
		wantError(t, err, stop, "")
		if r.ProducerPosition() != end {
			t.Fatal("a stopped writer moved the tail")
		}
	})
}

func TestMaxPosition(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		p.Position = MinTermLength<<31 - 128
		r := newRig(t, p)
		w, reader := r.writer(1), r.subscribe(1)
		mustOffer(t, w, "last")
		for range 3 {
			_, err := w.Offer(make([]byte, 100))
			wantError(t, err, ErrMaxPositionExceeded, "")
		}
		wantMessages(t, reader, "last")
		if reader.Position() != r.MaxPosition() || r.ActiveTermCount() != math.MaxInt32 {
			t.Fatal(reader.Position(), r.ActiveTermCount())
		}
	})
}

func TestClaimIsFinishedOnce(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		w, reader := r.writer(1), r.subscribe(1)
		first, _ := w.TryClaim(2)
		second, _ := w.TryClaim(2)
		late, _ := w.TryClaim(2)
		copy(first.Bytes(), "ok")
		if err := second.Finish(false); err != nil || reader.Ready() {
			t.Fatal("an open claim must hold the reader back", err)
		}
		twin := first
		if err := first.Finish(true); err != nil || !w.Claiming() {
			t.Fatal(err)
		}
		wantError(t, first.Finish(false), ErrClaimLost, "")
		wantError(t, twin.Finish(false), ErrClaimLost, "")
		stop := errors.New("stop")
		w.Stop(stop)
		wantError(t, late.Finish(true), stop, "")
		wantMessages(t, reader, "ok")
		if reader.Position() != w.Position() || w.Claiming() {
			t.Fatal("a claim is still open")
		}
	})
}

func TestBlocks(t *testing.T) {
	from, to := newRig(t, small(KindExclusive)), newRig(t, small(KindExclusive))
	w, source := from.writer(1), from.subscribe(1)
	copier, sink := to.writer(1), to.subscribe(1)
	mustOffer(t, w, "one")
	mustOffer(t, w, "two")
	if _, err := w.AppendPadding(1000); err != nil {
		t.Fatal(err)
	}
	mustOffer(t, w, "three")

	var lengths []int
	forward := func(block []byte, _, _ int32) {
		lengths = append(lengths, len(block))
		var err error
		if block[6] == TypePadding {
			_, err = copier.AppendPadding(len(block) - HeaderLength)
		} else {
			_, err = copier.OfferBlock(block[:len(block)-1])
			wantError(t, err, nil, "multiple of 32")
			_, err = copier.OfferBlock(block[:len(block)-32])
			wantError(t, err, nil, "has length")
			if _, err = copier.OfferBlock(block); err == nil {
				_, again := copier.OfferBlock(block)
				wantError(t, again, nil, "must have term offset")
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, limit := range []int{63, math.MaxInt, 32, math.MaxInt, math.MaxInt} {
		if _, err := source.BlockPoll(forward, limit); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(lengths, []int{128, 1056, 64}) {
		t.Fatal(lengths)
	}
	wantMessages(t, sink, "one", "two", "three")
}

func TestSleepersAreRungOnce(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		w, reader := r.writer(1), r.subscribe(1)
		wantRung := func(want ...bell.Slot) {
			t.Helper()
			if got := r.rung.take(); !slices.Equal(got, want) {
				t.Fatalf("rang %v, want %v", got, want)
			}
		}
		r.Readers().Arm(3, 0)
		r.Readers().Arm(bell.Slots-1, 0)
		mustOffer(t, w, "a")
		wantRung(3, bell.Slots-1)
		r.Writers().Arm(70, mustOffer(t, w, "b"))
		wantRung()
		for _, want := range [][]bell.Slot{nil, {70}} {
			if _, err := poll(reader, func([]byte, *Frame) {}, 1); err != nil {
				t.Fatal(err)
			}
			wantRung(want...)
		}
	})
}

func TestCeilingHoldsTheLimit(t *testing.T) {
	p := small(KindConcurrent)
	p.Sparse = true
	r := newRig(t, p)
	w := r.writer(1)
	r.subscribe(1)
	_, err := w.Offer(nil)
	wantError(t, err, ErrBackPressured, "")
	r.SetCeiling(4096)
	if got := w.Limit(); got != 4096 {
		t.Fatal(got)
	}
}

// Frames are written over an earlier lap, none of which may show in a header, a claim or a frame's slack.
func TestNothingOldShows(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		w, reader := r.writer(1), r.subscribe(1)
		rng, ones := rand.New(rand.NewPCG(1, 1)), bytes.Repeat([]byte{0xff}, r.MaxMessage())
		blank := func(b []byte) bool { return len(bytes.Trim(b, "\x00")) == 0 }
		check := func(data []byte, f *Frame) {
			slack := f.header().bytes(f.Length(), align(f.Length())-f.Length())
			if !bytes.Equal(data, ones[:len(data)]) || !blank(slack) || f.ReservedValue() != 0 {
				t.Fatalf("% x ends in % x, with reserved value %x", data, slack, f.ReservedValue())
			}
		}
		for w.Position() < 100*MinTermLength {
			c, err := w.TryClaim(rng.IntN(200))
			if err != nil || !blank(c.Bytes()) {
				t.Fatalf("claimed % x: %v", c.Bytes(), err)
			}
			copy(c.Bytes(), ones)
			msgs := [][]byte{ones[:anyLength(rng, 0, len(ones))], ones[:rng.IntN(70)], ones[:rng.IntN(300)]}
			if _, err := publishAny(w, rng, msgs); errors.Join(err, c.Finish(true)) != nil {
				t.Fatal(err)
			}
			for reader.flood.evict = rng.IntN(2) == 0; reader.Ready(); {
				if _, err := poll(reader, check, 10); err != nil {
					t.Fatal(err)
				}
			}
			if reader.Position() != w.Position() {
				t.Fatalf("read to %d of %d", reader.Position(), w.Position())
			}
		}
	})
}

func TestPaddingShowsNothingOld(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, reader := r.writer(1), r.subscribe(1)
	check := func(block []byte, _, _ int32) {
		if block[6] == TypePadding && len(bytes.Trim(block[HeaderLength:], "\x00")) > 0 {
			t.Fatalf("padding of %d bytes holds data", len(block))
		}
	}
	for n := 0; w.Position() < 12*MinTermLength; n += 331 {
		mustOffer(t, w, strings.Repeat("x", n%5000))
		_, err := w.AppendPadding(n % 1100)
		for err == nil && reader.Ready() {
			_, err = reader.BlockPoll(check, math.MaxInt)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Upstream's Archive starts a replay's publication wherever the recording stood.
func TestStartAtTheEndOfATerm(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		p.Position = MinTermLength - FrameAlignment
		r := newRig(t, p)
		reader := r.subscribe(1)
		mustOffer(t, r.writer(1), "")
		if mustOffer(t, r.writer(1), "next") != r.ProducerPosition() || r.ActiveTermCount() != 1 {
			t.Fatal("the log did not rotate")
		}
		wantMessages(t, reader, "", "next")
	})
}

func TestLoweredLimitHoldsAtOnce(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		r := newRig(t, p)
		w := r.writer(1)
		r.subscribe(1)
		mustOffer(t, w, "finds room")
		end := mustOffer(t, w, "uses it")
		r.flow.Leave(1)
		r.SetConnected(false)
		r.values.StoreInt64(limitID*recordLength, end)
		_, err := w.Offer(nil)
		wantError(t, err, ErrNotConnected, "")
	})
}

func TestHoleInAnEarlierLapIsPaddedWhole(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, reader := r.writer(1), r.subscribe(1)
	for msg := strings.Repeat("\x40", 3000); w.Position() < 5*MinTermLength; {
		mustOffer(t, w, msg)
		wantMessages(t, reader, msg)
	}
	f, _, err := w.reserve(4096)
	if err != nil {
		t.Fatal(err)
	}
	*f = header{} // as if it had died before its first store
	wantMessages(t, reader)
	r.flow.unblock(reader.Position(), true)
	if wantMessages(t, reader); reader.Position() != w.Position() {
		t.Fatal("the hole was not padded whole")
	}
}

func TestUnblock(t *testing.T) {
	bothKinds(t, func(t *testing.T, p Params) {
		p.ForeignPublisher = true // which has the log blanked far ahead, as a search for frames needs
		r := newRig(t, p)
		w, reader := r.writer(1), r.subscribe(1)
		unblock := func(abandoned, want bool) {
			t.Helper()
			if got := r.flow.unblock(reader.Position(), abandoned); got != want {
				t.Fatalf("Unblock at %d gave %v", reader.Position(), got)
			}
		}
		reserve := func(space int64) {
			t.Helper()
			f, _, err := w.reserve(int(space))
			if err != nil {
				t.Fatal(err)
			}
			*f = header{} // as if it had died before its first store
		}
		unblock(true, false)

		claim, _ := w.TryClaim(100)
		mustOffer(t, w, "after a claim")
		unblock(false, true)
		unblock(false, false)
		wantError(t, claim.Finish(true), ErrClaimLost, "")
		wantMessages(t, reader, "after a claim")

		reserve(256)
		unblock(false, false)
		mustOffer(t, w, "after a hole")
		unblock(false, true)
		wantMessages(t, reader, "after a hole")

		reserve(256)
		unblock(true, true)
		wantMessages(t, reader)

		reserve(MinTermLength - w.Position())
		unblock(false, true)
		wantMessages(t, reader)
		if r.ActiveTermCount() != 1 || reader.Position() != MinTermLength {
			t.Fatal("the log did not rotate")
		}
	})
}

func TestOnlyALongRunOfCollisionsMakesWritersTakeTurns(t *testing.T) {
	var (
		turns    turns
		now      clock.Mono
		position int64
	)
	for _, run := range []struct {
		apart                     time.Duration
		messages, collisions, due int
	}{{10 * time.Microsecond, 2, 100, 0}, {200, 2, crowded - 1, 0}, {turnLength, 300, 50, 50}, {time.Millisecond, 300, 1, 0}} {
		due := 0
		for range run.collisions {
			now, position = now.Add(run.apart), position+int64(64*run.messages)
			due += int(bit(turns.collide(now, position, 64)))
		}
		if due != run.due {
			t.Errorf("%+v: %d gave way", run, due)
		}
	}
}

// Any process that maps a log can scribble on its tail, also between two offers.
func TestGarbledTailKeepsFramesAlignedAndInside(t *testing.T) {
	for _, garbage := range []int64{-64, -1, 7, MinTermLength - 3} {
		p := small(KindConcurrent)
		r := newRig(t, p)
		w := r.writer(1)
		r.subscribe(1)
		mustOffer(t, w, "finds room")
		r.meta.StoreInt64(offTails, rawTail(p.InitialTermID, 0)+garbage)
		f, _, err := w.reserve(64)
		if at := uintptr(unsafe.Pointer(f)) - uintptr(r.base); err == nil && (at >= uintptr(len(r.terms)) || at%FrameAlignment != 0) {
			t.Errorf("a tail at %d gave a frame at %d", garbage, at)
		}
	}
}

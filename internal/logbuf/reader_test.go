package logbuf

import (
	"math"
	"strings"
	"testing"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/shm"
)

func TestPanicConsumesItsFragment(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, reader := r.writer(1), r.subscribe(1)
	mustOffer(t, w, "bad")
	mustOffer(t, w, "good")
	func() {
		defer func() {
			if recover() == nil {
				t.Error("the panic did not travel on")
			}
		}()
		_, _ = poll(reader, func([]byte, *Frame) { panic("handler") }, 10)
	}()
	wantMessages(t, reader, "good")
}

func TestStopFromHandler(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, reader := r.writer(1), r.subscribe(1)
	first := mustOffer(t, w, "one")
	mustOffer(t, w, "two")
	handler := func(data []byte, _ *Frame) {
		if n, _ := poll(reader, nil, 10); n != 0 || cap(data) != len(data) {
			t.Error("a nested poll read, or the fragment is not capped")
		}
		if reader.Stop(); !reader.Busy() {
			t.Error("not busy inside a handler")
		}
	}
	for _, want := range []int{1, 0} {
		if n, err := poll(reader, handler, 10); n != want || err != nil || reader.Busy() {
			t.Fatal(n, err)
		}
	}
	if got := r.flow.Delivered(); got != first {
		t.Fatalf("the counter is at %d", got)
	}
}

func TestReusedCounterIsNotWritten(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, reader := r.writer(1), r.subscribe(1)
	mustOffer(t, w, "one")
	reader.counter.registration.Store(1234)
	reader.counter.value.Store(55)
	wantMessages(t, reader, "one")
	if got := reader.counter.value.Load(); got != 55 {
		t.Fatalf("another's counter was set to %d", got)
	}
}

func TestLappedReaderDeliversNothing(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, live, lapped := r.writer(1), r.subscribe(1), r.subscribe(2)
	r.flow.Leave(2)
	for w.Position() <= Partitions*MinTermLength {
		mustOffer(t, w, "a later lap")
		drain(t, live)
	}
	_, err := poll(lapped, func([]byte, *Frame) { t.Error("delivered") }, 10)
	wantError(t, err, ErrDamaged, "position 0")
	m := Message{Data: append(make([]byte, 0, 64), "as it was"...)}
	_, _, err = lapped.Take(&m)
	if wantError(t, err, ErrDamaged, "position 0"); string(m.Data) != "as it was" {
		t.Fatalf("took %q", m.Data)
	}
}

func TestLossDropsTheWholeMessage(t *testing.T) {
	r := newRig(t, small(KindExclusive))
	w, reader := r.writer(1), r.subscribe(1)
	mustOffer(t, w, strings.Repeat("x", 4000))
	mustOffer(t, w, "next")
	r.PadLost(1408, 1408)
	var m Message
	if ok, lost, err := reader.Take(&m); ok || lost != 2*1408 || err != nil {
		t.Fatal(ok, lost, err)
	}
	if ok, _, err := reader.Take(&m); !ok || string(m.Data) != "next" || m.Position != w.Position() || m.SessionID != -5 {
		t.Fatal(ok, m, err)
	}
}

func TestJoinerStartsAtTheSlowest(t *testing.T) {
	r := newRig(t, small(KindConcurrent))
	w, fast, slow := r.writer(1), r.subscribe(1), r.subscribe(2)
	mustOffer(t, w, "one")
	drain(t, slow)
	end := mustOffer(t, w, "two")
	drain(t, fast)
	if got := r.flow.Join(3, end); got != slow.Position() {
		t.Fatalf("joined at %d", got)
	}
	for _, id := range []int32{2, 3, 3, 1} {
		r.flow.Leave(id)
	}
	if _, _, ok := r.flow.Span(); ok || r.flow.Delivered() != end {
		t.Fatal("the list is not empty, or forgot the furthest position")
	}
}

// FuzzGarbledLog writes over frames, metadata and counters, and then has every
// party use the log. None may panic, hang or reach outside it.
func FuzzGarbledLog(f *testing.F) {
	f.Add([]byte{33, 0, 0, 0, 0, 0x80, 1, 0}, uint16(0), uint8(0), false)
	f.Add([]byte{0xff, 0xff, 0xff, 0x7f}, uint16(64), uint8(0), true)
	f.Add([]byte{0, 0, 0, 0x80}, uint16(0), uint8(0), true)
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 1, 2, 3, 4}, uint16(offTails), uint8(1), false)
	f.Add([]byte{0xfe, 0xff, 0xff, 0xff}, uint16(offActiveTermCount), uint8(1), true)
	f.Add([]byte{1, 0, 0, 0}, uint16(offTermLength), uint8(1), true)
	f.Add([]byte{1, 0, 0, 0, 0, 0, 0, 0x80}, uint16(offBlank), uint8(1), false)
	f.Add([]byte{2}, uint16(recordLength+offNextConsumer), uint8(2), false)
	f.Add([]byte{0, 0, 0, 0, 0, 0, 0, 0x7f}, uint16(recordLength), uint8(2), false)
	f.Fuzz(func(t *testing.T, garbage []byte, at uint16, region uint8, exclusive bool) {
		p := small(Kind(bit(exclusive)))
		memory := shm.Heap(rigLength(p))
		r := initRig(t, memory, p)
		r.subscribe(1)
		_, _, _ = r.writer(1).OfferBatch([][]byte{{1}, make([]byte, 3000), {2}})
		target := []shm.Buffer{r.terms, r.meta, r.values}[region%3]
		copy(target[int(at)%len(target):], garbage)

		l, err := Attach(memory[rigCounters:], nil)
		if err != nil {
			return
		}
		r.Log = l
		w := r.writer(1)
		for range 40 {
			_, _ = w.Offer(make([]byte, 3000))
			_, _, _ = w.OfferBatch(make([][]byte, 3))
		}
		if reader, err := NewReader(l, Counters{Values: r.values}, 1, bell.Silent{}); err == nil {
			for range 20 {
				_, _ = poll(reader, whole(func([]byte, *Frame) {}), 2)
				_, _, _ = reader.Take(new(Message))
				_, _ = reader.BlockPoll(func([]byte, int32, int32) {}, math.MaxInt)
				l.Consumers(nil).unblock(reader.Position(), true)
			}
		}
		r.flow.Advance()
		r.flow.FindHole(0, l.ProducerPosition())
		r.flow.Leave(1)
	})
}

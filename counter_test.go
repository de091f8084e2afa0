package aeron_test

import (
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

func TestViewNeverShowsTheNextCounterOfItsID(t *testing.T) {
	w := newWorldWith(t, driver.Config{CounterReuseTimeout: time.Millisecond})
	owner, reader := w.connect(), w.connect()
	first, err := owner.AddCounter(w.ctx, 1001, []byte("key"), "first")
	w.ok(err)
	view, ok := reader.CounterByID(first.ID())
	if !ok {
		t.Fatal("there is no view")
	}
	w.ok(first.Close())
	w.eventually("the id is reused", func() bool {
		next, err := owner.AddCounter(w.ctx, 1001, []byte("key"), "next")
		if w.ok(err); next.ID() != first.ID() {
			w.ok(next.Close())
		}
		return next.ID() == first.ID()
	})
	_, err = view.Get()
	w.fails(err, aeron.ErrCounterFreed)
	_, err = view.Key()
	w.fails(err, aeron.ErrCounterFreed)

	first.SetReferenceID(5)
	next, ok := reader.CounterByID(first.ID())
	if reference, err := next.ReferenceID(); !ok || reference != 0 || err != nil {
		t.Fatalf("a closed counter set the reference id of the next to %d (%v)", reference, err)
	}
	w.ok(reader.Close())
	_, err = next.Get()
	w.fails(err, aeron.ErrClosed)
	if _, ok := reader.CounterByID(first.ID()); ok {
		t.Error("a closed client gave a view")
	}
}

func TestViewsOfWhatIsNotThere(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	_, err := c.AddCounter(w.ctx, 1001, []byte("key"), "")
	w.ok(err)
	for _, id := range []int32{-1, 5000, 1<<31 - 1} {
		view, ok := c.CounterByID(id)
		if _, err := view.Label(); ok || err != aeron.ErrCounterFreed {
			t.Errorf("id %d gave %v, %v", id, ok, err)
		}
	}
	for _, key := range []string{"kez", "keys", "key" + string(make([]byte, aeron.MaxCounterKeyLength))} {
		if _, ok := c.FindCounter(1001, []byte(key)); ok {
			t.Errorf("found %q", key)
		}
	}
}

func TestReadingCountersAllocatesNothing(t *testing.T) {
	w := newWorld(t)
	c, key := w.connect(), []byte("key")
	counter, err := c.AddCounter(w.ctx, 1001, key, "")
	w.ok(err)
	counter.Set(1)
	sum := int64(0)
	add := func(view aeron.CounterView, _ bool) {
		v, _ := view.Get()
		sum += v
	}
	allocs := testing.AllocsPerRun(9, func() {
		add(c.CounterByID(counter.ID()))
		add(c.FindCounter(1001, key))
		for view := range c.Counters(1001) {
			add(view, true)
		}
	})
	if allocs != 0 || sum != 30 {
		t.Errorf("%v allocations, and a sum of %d", allocs, sum)
	}
}

package aeron_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

func TestDrainIsNotProlongedByABusyPublisher(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	long := strings.Repeat("x", 5000)
	for range 11 { // so that what is drained crosses the end of a term
		w.send(pub, long)
		w.expect(sub, long)
	}
	want := append(copies("early", 200), long)
	w.send(pub, want...)
	c := new(collector)
	w.ok(sub.Drain(w.ctx, func(data []byte, h *aeron.Header) error {
		_, _ = pub.Offer([]byte("late"))
		return c.handle(data, h)
	}))
	w.collected(c, want...)
	w.fails(sub.Drain(w.ctx, w.refuse), aeron.ErrClosed)
}

func TestDrainTakesAPublisherThatItsClientHasNotHeardOf(t *testing.T) {
	w := newWorld(t)
	sub, publishing := w.subscribe(w.connectWith(aeron.Config{UseInvoker: true})), w.connect()
	w.send(w.publish(publishing, ipc, true), "accepted")
	_, err := publishing.NextSessionID(w.ctx, streamID) // once this is answered, the driver has announced the image
	w.ok(err)
	c := new(collector)
	w.ok(sub.Drain(w.ctx, c.handle))
	w.collected(c, "accepted")
}

func TestDrainStopsEarlyAndStillCloses(t *testing.T) {
	w := newWorld(t)
	pubs, subs := w.streams(w.connect(), 3)
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	own := &aeron.GapError{SessionID: 1}
	for i, each := range []struct {
		act  func() error
		want error
		most int
	}{
		{func() error { return own }, own, 1},
		{subs[1].Close, aeron.ErrClosed, 1},
		{func() error { cancel(); return nil }, context.Canceled, 128},
	} {
		w.send(pubs[i], copies("m", 300)...)
		handled := 0
		w.fails(subs[i].Drain(ctx, func([]byte, *aeron.Header) error { handled++; return each.act() }), each.want)
		if w.fails(subs[i].Err(), aeron.ErrClosed); handled > each.most {
			t.Errorf("%v came after %d messages", each.want, handled)
		}
	}
}

func TestDrainWaitsForAnotherGoroutinesHandler(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.send(pub, "theirs", "ours")
	entered := make(chan struct{})
	wait := background(func() error {
		return sub.Consume(w.ctx, func([]byte, *aeron.Header) error {
			close(entered)
			time.Sleep(20 * time.Millisecond)
			return errEnough
		})
	})
	within(w, entered)
	c := new(collector)
	w.ok(sub.Drain(w.ctx, c.handle))
	w.collected(c, "ours")
	w.fails(wait(), errEnough)
}

func TestDrainReportsTheGapOfASubscriberThatHasYetToRejoin(t *testing.T) {
	const moment = 30 * time.Millisecond
	for _, invoker := range []bool{false, true} {
		w := newWorldWith(t, driver.Config{
			TimerInterval: moment / 10, UntetheredWindowLimitTimeout: moment, UntetheredLingerTimeout: moment, UntetheredRestingTimeout: time.Hour,
		})
		slow, err := w.connectWith(aeron.Config{UseInvoker: invoker}).AddSubscription(w.ctx, ipc+"|tether=false", streamID)
		w.ok(err)
		pub, fast := w.pair(true)
		w.send(pub, "first")
		w.expect(fast, "first")
		w.expect(slow, "first")
		race{world: w, pub: pub, fast: fast}.run(400)
		if gap := w.gapIn(slow.Drain(w.ctx, w.refuse)); gap.SessionID != pub.SessionID() {
			t.Fatal(gap)
		}
	}
}

package aeron_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/park"
)

var errEnough = errors.New("enough")

// A collector keeps the messages that it handles, and returns errEnough after the one that equals last.
type collector struct {
	last string
	got  []string
}

func (c *collector) handle(data []byte, _ *aeron.Header) error {
	if c.got = append(c.got, string(data)); c.last != "" && string(data) == c.last {
		return errEnough
	}
	return nil
}

func (w *world) collected(c *collector, want ...string) {
	w.Helper()
	if !slices.Equal(c.got, want) {
		w.Fatalf("handled %d messages, %.20q; want %d, %.20q", len(c.got), c.got, len(want), want)
	}
}

// consumes requires that Consume delivers exactly msgs, whose last one differs from the rest.
func (w *world) consumes(sub *aeron.Subscription, msgs ...string) {
	w.Helper()
	c := &collector{last: msgs[len(msgs)-1]}
	w.fails(sub.Consume(w.ctx, c.handle), errEnough)
	w.collected(c, msgs...)
}

func (w *world) gapIn(err error) aeron.GapError {
	w.Helper()
	gap, ok := errors.AsType[*aeron.GapError](err)
	if !ok {
		w.Fatalf("got %v, not a gap", err)
	}
	return *gap
}

func (w *world) refuse(data []byte, _ *aeron.Header) error {
	w.Errorf("unexpected message %.20q", data)
	return errEnough
}

// streams returns n connected streams, all subscribed to by c.
func (w *world) streams(c *aeron.Client, n int32) (pubs []publisher, subs []*aeron.Subscription) {
	w.Helper()
	publishing := w.connect()
	for id := range n {
		sub, err := c.AddSubscription(w.ctx, ipc, id)
		w.ok(err)
		pub, err := publishing.AddExclusivePublication(w.ctx, ipc, id)
		w.ok(err)
		w.eventually("there is an image", sub.IsConnected)
		pubs, subs = append(pubs, pub), append(subs, sub)
	}
	return pubs, subs
}

func copies(msg string, n int) []string { return slices.Repeat([]string{msg}, n) }

func TestConsumeReassemblesInterleavedSessions(t *testing.T) {
	w := newWorld(t)
	sub, c := w.subscribe(w.connect()), w.connect()
	const each = 300
	message := func(session int32, i int) string {
		return strings.Repeat(fmt.Sprint(session, i), 8192)[:[]int{0, 1, 1376, 1377, 8192, 100}[i%6]]
	}
	for _, exclusive := range []bool{true, false} {
		pub := w.publish(c, ipc, exclusive)
		defer func(wait func() error) { w.ok(wait()) }(background(func() (err error) {
			for i := 0; i < each && err == nil; i++ {
				_, err = pub.Send(w.ctx, []byte(message(pub.SessionID(), i)))
			}
			return err
		}))
	}
	next, total := map[int32]int{}, 0
	w.fails(sub.Consume(w.ctx, func(data []byte, h *aeron.Header) error {
		if i := next[h.SessionID()]; string(data) != message(h.SessionID(), i) || cap(data) != len(data) {
			return fmt.Errorf("message %d has %d bytes, in room for %d", i, len(data), cap(data))
		}
		next[h.SessionID()]++
		if total++; total == 2*each {
			return errEnough
		}
		return nil
	}), errEnough)
}

func TestConsumeLendsTheLogItself(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.send(pub, "lent")
	var inLog *byte
	_, err := sub.ControlledPoll(func(data []byte, _ *aeron.Header) aeron.Action {
		inLog = &data[0]
		return aeron.Abort
	}, 1)
	w.ok(err)
	w.fails(sub.Consume(w.ctx, func(data []byte, h *aeron.Header) error {
		if &data[0] != inLog || h.Position() != pub.Position() {
			t.Errorf("a copy, or the wrong position %d", h.Position())
		}
		return errEnough
	}), errEnough)
}

func TestConsumeAllocatesNothingForAMessage(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pubs, subs := w.streams(c, 2)
	msg, left := make([]byte, 3000), 0
	// It sends to its own stream, so this also shows that a batch does not fill the window.
	relay := func([]byte, *aeron.Header) error {
		if left--; left == 0 {
			return errEnough
		}
		_, err := pubs[0].Send(w.ctx, msg[:left%2*len(msg)])
		return err
	}
	for name, consume := range map[string]func() error{
		"one":     func() error { return subs[0].Consume(w.ctx, relay) },
		"several": func() error { return c.Consume(w.ctx, on(subs[0], relay), on(subs[1], relay)) },
	} {
		// A call may allocate, and so may the driver, which shares the heap.
		const messages = 2000
		if n := testing.AllocsPerRun(3, func() {
			left = messages
			w.send(pubs[0], "go")
			w.fails(consume(), errEnough)
		}); n > messages/10 {
			t.Errorf("%s: %v allocations for %d messages", name, n, messages)
		}
	}
}

func TestConsumeIsWokenWithoutATimer(t *testing.T) {
	defer func(usual time.Duration) { park.Backstop = usual }(park.Backstop)
	park.Backstop = time.Hour
	w := newWorld(t)
	c := w.connect()
	pubs, subs := w.streams(c, 3)
	got := make(chan string)
	pass := func(data []byte, _ *aeron.Header) error { got <- string(data); return nil } //nolint:unparam // the signature is Consume's
	one := background(func() error { return subs[0].Consume(w.ctx, pass) })
	several := background(func() error { return c.Consume(w.ctx, on(subs[1], pass), on(subs[2], pass)) })
	wake := func(pub publisher) {
		time.Sleep(10 * time.Millisecond) // they are most likely asleep by now; either way is right
		w.send(pub, "wake")
		within(w, got)
	}
	for id, pub := range pubs {
		wake(pub)
		late, err := c.AddExclusivePublication(w.ctx, ipc, int32(id))
		w.ok(err)
		wake(late)
	}
	w.ok(subs[0].Close())
	w.fails(one(), aeron.ErrClosed)
	w.ok(subs[2].Close())
	if e, ok := errors.AsType[*aeron.ConsumerError](several()); !ok || e.Subscription != subs[2] || !errors.Is(e, aeron.ErrClosed) {
		t.Fatal(e)
	}
}

func TestConsumeCarriesOnAfterTheHandlersErrorOrPanic(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	long := strings.Repeat("long", 1000)
	w.send(pub, "fails", "panics", long, "last")
	if err := sub.Consume(w.ctx, (&collector{last: "fails"}).handle); err != errEnough {
		t.Fatalf("the handler's error became %v", err)
	}
	for _, want := range []string{"panics", long} {
		func() {
			defer func() {
				if r := recover(); r != want {
					t.Fatalf("recovered %.20v", r)
				}
			}()
			_ = sub.Consume(w.ctx, func(data []byte, _ *aeron.Header) error { panic(string(data)) })
		}()
	}
	w.consumes(sub, "last")
	w.ok(pub.Flush(w.ctx))
}

func TestConsumeHandlerMayClose(t *testing.T) {
	w := newWorld(t)
	for _, whole := range []bool{false, true} {
		c := w.connect()
		pubs, subs := w.streams(c, 1)
		w.send(pubs[0], "closes", "unseen")
		got, shut := new(collector), subs[0].Close
		if whole {
			shut = c.Close
		}
		w.fails(subs[0].Consume(w.ctx, func(data []byte, h *aeron.Header) error {
			return errors.Join(shut(), got.handle(data, h))
		}), aeron.ErrClosed)
		w.collected(got, "closes")
		w.ok(pubs[0].Close())
	}
}

func TestConsumeEndsWithItsContextAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.fails(sub.Consume(w.briefly(), w.refuse), context.DeadlineExceeded)
	other := w.publish(w.connect(), ipc, true)
	w.eventually("both have joined", func() bool { return sub.ImageCount() == 2 })
	w.send(pub, copies("a", 300)...)
	w.send(other, copies("b", 300)...)

	var firsts []string
	for total := 0; total < 600; {
		ctx, cancel := context.WithCancel(w.ctx)
		c := new(collector)
		w.fails(sub.Consume(ctx, func(data []byte, h *aeron.Header) error { cancel(); return c.handle(data, h) }), context.Canceled)
		if len(c.got) > 128 {
			t.Fatalf("%d messages came after the context had ended", len(c.got))
		}
		total, firsts = total+len(c.got), append(firsts, c.got[0])
		w.fails(sub.Consume(ctx, w.refuse), context.Canceled)
	}
	if firsts[0] == firsts[1] {
		t.Errorf("the images took turns as %q", firsts)
	}
}

func TestConsumeDeliversAllBeforeALostDriver(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pubs, subs := w.streams(c, 4)
	for _, pub := range pubs[1:] {
		w.send(pub, copies("m", 300)...)
	}
	w.ok(w.driver.Abort())
	w.eventually("the loss is known", func() bool { return subs[0].Err() != nil })
	for _, consume := range []func(*collector) error{
		func(got *collector) error {
			return c.Consume(w.ctx, on(subs[0], w.refuse), on(subs[1], got.handle))
		},
		func(got *collector) error { return subs[2].Consume(w.ctx, got.handle) },
		func(got *collector) error {
			w.ok(subs[3].Drain(w.ctx, got.handle))
			return subs[3].Err()
		},
	} {
		got := new(collector)
		w.fails(consume(got), aeron.ErrDriverLost)
		w.collected(got, copies("m", 300)...)
	}
}

func TestConsumeDrivesAnInvokerClientEvenWhenBusy(t *testing.T) {
	w := newWorld(t)
	sub, c := w.subscribe(w.connectWith(aeron.Config{UseInvoker: true})), w.connect()
	busy := w.publish(c, ipc, true)
	w.send(busy, "first", "again")
	w.fails(sub.Consume(w.ctx, func(data []byte, _ *aeron.Header) error {
		switch string(data) {
		case "first":
			w.send(w.publish(c, ipc, true), "newcomer")
		case "again":
			w.send(busy, "again") // so that Consume never waits
		default:
			return errEnough
		}
		return nil
	}), errEnough)
}

func TestConsumeOnSeveralGoroutines(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pubs, subs := w.streams(c, 1)
	const count = 3000
	ctx, cancel := context.WithCancel(w.ctx)
	var next atomic.Int64
	inOrder := func(data []byte, _ *aeron.Header) error { //nolint:unparam // the signature is Consume's
		if want := fmt.Sprint(next.Load()); strings.TrimSpace(string(data)) != want {
			t.Errorf("got %.20q, want %s", data, want)
		}
		if next.Add(1) == count {
			cancel()
		}
		return nil
	}
	var running sync.WaitGroup
	for range 2 {
		running.Go(func() { _ = subs[0].Consume(ctx, inOrder) })
		running.Go(func() { _ = c.Consume(ctx, on(subs[0], inOrder)) })
	}
	for i := range count {
		w.send(pubs[0], fmt.Sprintf("%-*d", i%7*400, i))
	}
	if running.Wait(); next.Load() != count {
		t.Fatalf("%d messages were handled", next.Load())
	}
}

func TestConsumeStarvesNoImageOrSubscription(t *testing.T) {
	// Each stream feeds itself for ever. The handlers carry on, fail, or end the context.
	for _, how := range []string{"carry on", "fail", "cancel"} {
		w := newWorld(t)
		c := w.connect()
		pubs, subs := w.streams(c, 2)
		second, err := c.AddExclusivePublication(w.ctx, ipc, 0)
		w.ok(err)
		w.eventually("both have joined", func() bool { return subs[0].ImageCount() == 2 })
		pubs = append(pubs, second)
		for i, pub := range pubs {
			w.send(pub, string(rune(i)))
		}
		var counts [3]int
		for total := 0; total < 3000; {
			ctx, cancel := context.WithCancel(w.ctx)
			handler := func(data []byte, _ *aeron.Header) error {
				counts[data[0]]++
				w.send(pubs[data[0]], string(data))
				if total++; how == "fail" || total >= 3000 {
					return errEnough
				} else if how == "cancel" {
					cancel()
				}
				return nil
			}
			_ = c.Consume(ctx, on(subs[0], handler), on(subs[1], handler))
			cancel()
			w.ok(w.ctx.Err())
		}
		if slices.Min(counts[:]) < 500 {
			t.Errorf("%s: the streams had %d messages", how, counts)
		}
	}
}

func TestConsumeRefusesBadArguments(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	sub := w.subscribe(c)
	good := aeron.Consumer{Subscription: sub, Handler: w.refuse}
	w.fails(c.Consume(w.ctx), nil, "at least one")
	w.fails(c.Consume(w.ctx, good, aeron.Consumer{Subscription: sub}), nil, "consumer 1 needs a handler")
	w.fails(c.Consume(w.ctx, aeron.Consumer{Handler: w.refuse}), nil, "a subscription")
	w.fails(w.connect().Consume(w.ctx, good), nil, "of this client")
	w.fails(c.Consume(w.briefly(), good, good), nil, "repeats")
	w.fails(sub.Consume(w.briefly(), nil), nil, "needs a handler")
	w.fails(sub.Drain(w.ctx, nil), nil, "needs a handler")
}

func TestConsumeAccountsForADroppedSubscribersGap(t *testing.T) {
	for _, invoker := range []bool{false, true} { // the second is lapped before its client has heard
		r := newRace(t, aeron.Config{UseInvoker: invoker})
		r.run(400)
		if gap := r.gapIn(r.slow.Consume(r.ctx, r.refuse)); gap.SessionID != r.pub.SessionID() || gap.Bytes < 32<<10 {
			t.Fatal(gap)
		}
		r.send(r.pub, "live")
		for err := error(nil); !errors.Is(err, errEnough); r.ok(r.ctx.Err()) {
			err = r.slow.Consume(r.ctx, (&collector{last: "live"}).handle) // it may be dropped again
		}
	}
}

func TestConsumeReportsBytesOverwrittenUnderItsHandler(t *testing.T) {
	r := newRace(t, aeron.Config{})
	r.send(r.pub, "second")
	r.expect(r.fast, "second")
	r.fails(r.slow.Consume(r.ctx, func([]byte, *aeron.Header) error {
		r.run(400)
		r.awaitRejoin()
		return nil
	}), aeron.ErrOverwritten)
	r.gapIn(r.slow.Consume(r.ctx, r.refuse))
}

func TestConsumeReportsAnImageThatEndsEarly(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.send(pub, "unread")
	w.ok(pub.(*aeron.ExclusivePublication).Revoke())
	w.eventually("the image has gone", func() bool { return !sub.IsConnected() })
	if gap := w.gapIn(sub.Consume(w.ctx, w.refuse)); gap != (aeron.GapError{SessionID: pub.SessionID(), Bytes: 64}) {
		t.Fatal(gap)
	}
	w.send(w.publish(w.connect(), ipc, true), "next")
	w.consumes(sub, "next")
}

func TestUnreliableLossIsAGapAndNoPartOfAMessage(t *testing.T) {
	for _, draining := range []bool{false, true} {
		// The middle fragment of the second message is lost.
		w := newWorldWith(t, driver.Config{
			Interceptors: []driver.Interceptor{driver.MultiGapLossInterceptor},
			MultiGapLoss: &driver.MultiGapLoss{TermID: 5, GapRadix: 4096, GapLength: 1, TotalGaps: 1},
		})
		channel, c := aerontest.UDPChannel(t), w.connect()
		sub, err := c.AddSubscription(w.ctx, channel+"|reliable=false", streamID)
		w.ok(err)
		pub := w.publish(c, channel+"|term-length=64k|init-term-id=5|term-id=5|term-offset=0|mtu=1408", true)
		w.eventually("there is an image", sub.IsConnected)
		before, got := strings.Repeat("b", 1376), &collector{last: "after"}
		received, _ := c.FindCounter(counters.TypeReceiverPosition, nil)
		for _, msg := range []string{before, strings.Repeat("x", 3*1376), "after"} {
			w.send(pub, msg)
			w.eventually("it has arrived", func() bool { position, _ := received.Get(); return position >= pub.Position() })
		}
		if draining {
			got.last = ""
			err = sub.Drain(w.ctx, got.handle)
		} else {
			err = sub.Consume(w.ctx, got.handle)
			w.collected(got, before)
			w.fails(sub.Consume(w.ctx, got.handle), errEnough)
		}
		if gap := w.gapIn(err); gap.SessionID != pub.SessionID() || gap.Bytes < 2*1408 {
			t.Error(gap)
		}
		w.collected(got, before, "after")
	}
}

func on(sub *aeron.Subscription, handler func([]byte, *aeron.Header) error) aeron.Consumer {
	return aeron.Consumer{Subscription: sub, Handler: handler}
}

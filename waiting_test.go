package aeron_test

import (
	"context"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/counters"
)

func TestSendSaysWhatItWaitedFor(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		c := w.connect()
		pub := w.publish(c, ipc, exclusive)
		_, err := pub.Send(w.briefly(), []byte("lost"))
		w.fails(err, context.DeadlineExceeded)
		w.fails(err, aeron.ErrNotConnected, "no subscriber")
		w.fails(pub.WaitConnected(w.briefly()), aeron.ErrNotConnected, "no subscriber")

		sub := w.subscribe(c)
		n := w.fill(pub)
		_, err = pub.Send(w.briefly(), []byte("lost"))
		w.fails(err, context.DeadlineExceeded)
		w.fails(err, aeron.ErrBackPressured)
		w.fails(pub.Flush(w.briefly()), context.DeadlineExceeded, "not delivered")

		sent := background(func() error { _, err := pub.Send(w.ctx, []byte("last")); return err })
		w.expect(sub, append(slices.Repeat([]string{"fill"}, n), "last")...)
		w.ok(sent())
		w.ok(pub.Flush(w.ctx))
		w.fails(sub.Receive(w.briefly(), new(aeron.Message)), context.DeadlineExceeded)
	})
}

func TestFlushWhenTheSubscriberLeaves(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		for _, reads := range []bool{true, false} {
			pub, sub := w.pair(exclusive)
			w.send(pub, "only")
			flushed := background(func() error { return pub.Flush(w.ctx) })
			if reads {
				w.expect(sub, "only")
			}
			w.ok(sub.Close())
			if reads {
				w.ok(flushed())
				w.eventually("it has left", func() bool { return !pub.IsConnected() })
				w.ok(pub.Flush(w.ctx))
			} else {
				w.fails(flushed(), aeron.ErrNotConnected, "64 bytes are not delivered")
			}
			w.ok(pub.Close())
		}
	})
}

func TestCloseWakesEveryWaiter(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	lonely, err := c.AddPublication(w.ctx, ipc, streamID+1)
	w.ok(err)
	silent, err := c.AddSubscription(w.ctx, ipc, streamID+2)
	w.ok(err)
	w.subscribe(c)
	full := w.publish(c, ipc, false)
	w.fill(full)

	var waits []func() error
	for range 3 {
		waits = append(waits,
			background(func() error { return lonely.WaitConnected(w.ctx) }),
			background(func() error { return silent.Receive(w.ctx, new(aeron.Message)) }),
			background(func() error { return full.Flush(w.ctx) }),
			background(func() error { _, err := full.Send(w.ctx, nil); return err }))
	}
	time.Sleep(20 * time.Millisecond) // most of them are asleep by now; either way is right
	w.ok(c.Close())
	for _, wait := range waits {
		w.fails(wait(), aeron.ErrClosed)
	}
}

func TestThousandSleepersNeedFewThreads(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pub := w.publish(w.connect(), ipc, true)
	const sleepers = 1000
	subs := make([]*aeron.Subscription, sleepers)
	for i := range subs {
		subs[i] = w.subscribe(c)
	}
	before := pprof.Lookup("threadcreate").Count()
	var running sync.WaitGroup
	for _, sub := range subs {
		running.Go(func() {
			var m aeron.Message
			if err := sub.Receive(w.ctx, &m); err != nil || string(m.Data) != "wake" {
				t.Error(m, err)
			}
		})
	}
	time.Sleep(100 * time.Millisecond)
	if grown := pprof.Lookup("threadcreate").Count() - before; grown > sleepers/10 {
		t.Errorf("%d more threads", grown)
	}
	w.send(pub, "wake")
	running.Wait()
}

func TestInvokerRunsOnOneGoroutine(t *testing.T) {
	w := newWorldWith(t, driver.Config{ThreadingMode: driver.Invoker})
	c := w.connectWith(aeron.Config{UseInvoker: true})
	until := func(what string, done func() bool) {
		w.eventually(what, func() bool {
			_, err := w.driver.DoWork()
			w.ok(err)
			_, err = c.DoWork()
			w.ok(err)
			return done()
		})
	}
	joined := false // unguarded, for the callback runs from DoWork
	adding := c.AsyncAddSubscriptionWith(ipc, streamID, aeron.SubscriptionConfig{OnAvailableImage: func(*aeron.Image) { joined = true }})
	pending := c.AsyncAddPublication(ipc, streamID)
	if _, done, _ := pending.Poll(); done {
		t.Fatal("done before anybody worked")
	}
	until("the image is there", func() bool { return joined })
	pub, err := pending.Wait(w.ctx)
	w.ok(err)
	sub, err := adding.Wait(w.ctx)
	w.ok(err)
	until("the offer is taken", func() bool { _, err := pub.Offer([]byte("hi")); return err == nil })
	w.expect(sub, "hi")
}

func TestBlockingCallsDriveAnInvokerClient(t *testing.T) {
	w := newWorld(t)
	sub := w.subscribe(w.connectWith(aeron.Config{UseInvoker: true}))
	w.send(w.publish(w.connect(), ipc, true), "hi")
	w.expect(sub, "hi")
}

func TestAddThatOutlastsItsClientNamesTheEviction(t *testing.T) {
	w := newWorldWith(t, driver.Config{TimerInterval: 5 * time.Millisecond, ClientLivenessTimeout: 200 * time.Millisecond})
	c := w.connectWith(aeron.Config{UseInvoker: true})
	pending := c.AsyncAddPublication(ipc, streamID)
	w.eventually("the client is evicted, and its log is gone", func() bool {
		logs, err := filepath.Glob(filepath.Join(c.Dir(), "publications", "*"))
		timeouts, _ := c.CounterByID(int32(counters.ClientTimeouts))
		n, _ := timeouts.Get()
		return err == nil && n > 0 && len(logs) == 0
	})
	_, err := pending.Wait(w.ctx)
	w.fails(err, aeron.ErrClientTimeout)
	w.fails(c.Err(), aeron.ErrClientTimeout)
}

func TestInvokerCallbackMayBlockInsideABlockedCall(t *testing.T) {
	w := newWorld(t)
	sub, err := w.connectWith(aeron.Config{UseInvoker: true}).AddSubscriptionWith(w.ctx, ipc, streamID,
		aeron.SubscriptionConfig{OnAvailableImage: func(img *aeron.Image) {
			w.fails(img.Subscription().Receive(w.briefly(), new(aeron.Message)), context.DeadlineExceeded)
			w.ok(img.Subscription().Close())
		}})
	w.ok(err)
	w.publish(w.connect(), ipc, true)
	w.fails(sub.Receive(w.ctx, new(aeron.Message)), aeron.ErrClosed)
}

func TestFlushDoesNotWaitForPadding(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		pub, sub := w.pair(exclusive)
		w.send(pub, "only")
		claim, err := pub.TryClaim(8)
		w.ok(err)
		claim.Abort()
		w.expect(sub, "only")
		w.ok(pub.Flush(w.ctx))
	})
}

func TestEndedContextSendsNoCommand(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	ctx, cancel := context.WithCancel(w.ctx)
	cancel()
	w.fails(sub.ImageBySessionID(pub.SessionID()).Reject(ctx, "no"), context.Canceled)
	w.subscribe(w.connect()) // the driver has seen every earlier command by now
	if !pub.IsConnected() {
		t.Fatal("the image was rejected")
	}
}

func TestGatheredSendWaitsForRoom(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		pub, sub := w.pair(exclusive)
		n, long := w.fill(pub), make([]byte, 3000)
		_, err := pub.SendV(w.briefly(), []byte("not"), []byte("sent"))
		w.fails(err, aeron.ErrBackPressured)
		sent := background(func() error {
			_, err := pub.SendV(w.ctx, []byte("head"), nil, long)
			return err
		})
		for range n {
			w.expect(sub, "fill")
		}
		w.expect(sub, "head"+string(long))
		w.ok(sent())
		_, err = pub.SendV(w.ctx, make([]byte, pub.MaxMessageLength()), long)
		w.fails(err, aeron.ErrMessageTooLong)
	})
}

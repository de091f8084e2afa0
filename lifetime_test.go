package aeron_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

func TestCloseUnderAHandler(t *testing.T) {
	for _, closeClient := range []bool{false, true} {
		bothKinds(t, func(w *world, exclusive bool) {
			pub, other := w.pair(exclusive)
			c := w.connect()
			sub := w.subscribe(c)
			w.eventually("it has joined", sub.IsConnected)
			w.send(pub, "precious", "unread")
			closer := io.Closer(sub)
			if closeClient {
				closer = c
			}
			n, err := sub.Poll(func(data []byte, _ *aeron.Header) {
				w.ok(closer.Close())
				// Give the publisher every chance to come round and overwrite it.
				for ctx := w.briefly(); ctx.Err() == nil; runtime.GC() {
					for range 5000 {
						_, _ = pub.Offer([]byte("overwrite"))
						_, _ = other.Poll(func([]byte, *aeron.Header) {}, 10)
					}
				}
				if string(data) != "precious" {
					w.Errorf("the bytes became %q", data)
				}
			}, 10)
			if n != 1 || err != nil {
				w.Fatal(n, err)
			}
			_, err = sub.Poll(nil, 10)
			w.fails(err, aeron.ErrClosed)

			// Now it lets the publisher go.
			flushed := background(func() error { return pub.Flush(w.ctx) })
			w.eventually("the other has read all", func() bool {
				n, _ := other.Poll(func([]byte, *aeron.Header) {}, 1000)
				return n == 0 && other.ImageBySessionID(pub.SessionID()).Position() == pub.Position()
			})
			w.ok(flushed())
		})
	}
}

func TestCloseUnderAClaim(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		pub, sub := w.pair(exclusive)
		w.send(pub, "before")
		claim, err := pub.TryClaim(4)
		w.ok(err)
		data := claim.Bytes()
		copy(data, "mine")
		w.ok(pub.Close())
		w.expect(sub, "before")
		time.Sleep(20 * time.Millisecond)
		if runtime.GC(); string(data) != "mine" {
			w.Fatalf("the bytes became %q", data)
		}
		w.fails(claim.Commit(), aeron.ErrClosed)
		w.eventually("the image ends", func() bool {
			n, _ := sub.Poll(nil, 1)
			return n == 0 && !sub.IsConnected()
		})
	})
}

// Whatever Close interrupts, nothing faults, and every message that was accepted arrives.
func TestCloseRacesWithOffers(t *testing.T) {
	bothKinds(t, func(w *world, exclusive bool) {
		sub := w.subscribe(w.connect())
		rng := rand.New(rand.NewPCG(1, 2))
		for round := range 30 {
			c := w.connect()
			pub := w.publish(c, ipc, exclusive)
			w.ok(pub.WaitConnected(w.ctx))
			accepted := 0
			offered := background(func() error {
				for {
					if _, err := pub.Send(w.ctx, []byte("racing")); err != nil {
						return err
					}
					accepted++
				}
			})
			w.expect(sub, slices.Repeat([]string{"racing"}, 1+rng.IntN(2000))...)
			img := sub.ImageBySessionID(pub.SessionID())
			w.ok([]io.Closer{pub, c}[round%2].Close())
			w.fails(offered(), aeron.ErrClosed)
			w.eventually("the image ends", func() bool {
				_, err := sub.Poll(func([]byte, *aeron.Header) {}, 1000)
				w.ok(err)
				return img.IsClosed()
			})
			if img.Position() < int64(64*accepted) || img.Reason() != aeron.ImageEndOfStream || !img.IsEndOfStream() {
				w.Fatalf("%d messages were accepted; the image ended at %d: %v", accepted, img.Position(), img.Reason())
			}
			w.ok(c.Close())
		}
	})
}

func TestOfferThatOutlastsItsClientArrivesOrFails(t *testing.T) {
	// Gathering these takes milliseconds, which the offer spends between its reservation and its commit.
	parts := append(make([][]byte, 1<<20, 1<<20+1), []byte("slow"))
	bothKinds(t, func(w *world, exclusive bool) {
		sub := w.subscribe(w.connect())
		for range 5 {
			c := w.connect()
			pub := w.publish(c, ipc, exclusive)
			w.eventually("there is an image", func() bool { return sub.IsConnected() && pub.IsConnected() })
			img, received := sub.ImageBySessionID(pub.SessionID()), 0
			offered := background(func() error {
				_, err := pub.OfferV(parts...)
				return err
			})
			for pub.Position() == 0 && w.ctx.Err() == nil {
				runtime.Gosched()
			}
			w.ok(c.Close())
			w.eventually("the image ends", func() bool {
				n, err := sub.Poll(func([]byte, *aeron.Header) {}, 1)
				w.ok(err)
				received += n
				return img.IsClosed()
			})
			switch err := offered(); {
			case errors.Is(err, aeron.ErrClientTimeout): // it was held up for a second, and may have arrived
			case (err == nil) != (received == 1):
				w.Fatalf("the offer returned %v, and %d messages arrived", err, received)
			}
		}
	})
}

// A client that has left claims open on several logs must let go of them all before any is repaired.
func TestClaimsOnSeveralLogsHoldNobodyUpForGood(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot cut a process off from a log")
	}
	w := newWorldWith(t, driver.Config{TimerInterval: 20 * time.Millisecond})
	other, sub := w.pair(false)
	c := w.connect()
	_, err := c.AddSubscription(w.ctx, ipc, streamID+1)
	w.ok(err)
	for _, stream := range []int32{streamID, streamID + 1} {
		pub, err := c.AddPublication(w.ctx, ipc, stream)
		w.ok(err)
		w.ok(pub.WaitConnected(w.ctx))
		claim, err := pub.TryClaim(4)
		w.ok(err)
		defer claim.Abort()
	}
	w.send(other, "after")
	w.ok(c.Close())
	w.expect(sub, "after")
}

func TestClosedHandlesStayHarmless(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	sub := w.subscribe(c)
	pub, err := c.AddPublication(w.ctx, ipc, streamID)
	w.ok(err)
	counter, err := c.AddCounter(w.ctx, 1001, nil, "kept")
	w.ok(err)
	counter.Set(7)
	w.send(pub, "one")
	w.expect(sub, "one")
	img := sub.ImageBySessionID(pub.SessionID())

	var closing sync.WaitGroup
	for _, handle := range []io.Closer{c, c, pub, pub, sub, sub, counter} {
		closing.Go(func() { _ = handle.Close() })
	}
	closing.Wait()
	for range 3 { // before and after the memory is given back
		_, offerErr := pub.Offer(nil)
		_, claimErr := pub.TryClaim(1)
		_, pollErr := sub.Poll(nil, 1)
		_, imageErr := img.Poll(nil, 1)
		_, addErr := c.AddSubscription(w.ctx, ipc, streamID)
		for _, err := range []error{
			offerErr, claimErr, pollErr, imageErr, addErr, c.Err(), pub.Flush(w.ctx), pub.WaitConnected(w.ctx),
			sub.Receive(w.ctx, new(aeron.Message)), img.Reject(w.ctx, ""), pub.AddDestination(w.ctx, "aeron:udp?endpoint=localhost:1"),
		} {
			w.fails(err, aeron.ErrClosed)
		}
		counter.Set(8)
		got := []any{pub.Position(), pub.AvailableWindow(), pub.IsConnected(), img.Position(), img.Reason(), counter.Add(1), sub.ChannelStatus()}
		want := []any{int64(64), int64(0), false, int64(64), aeron.ImageClosed, int64(7), aeron.ChannelClosing}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		time.Sleep(10 * time.Millisecond)
		runtime.GC()
	}
}

func TestCallbacksRunInOrderAndMayCallTheClient(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	events := make(chan string, 10)
	_, err := c.AddSubscriptionWith(w.ctx, ipc, streamID, aeron.SubscriptionConfig{
		OnAvailableImage: func(img *aeron.Image) {
			_, err := c.AddCounter(w.ctx, 1001, nil, "from a callback")
			events <- "available from " + img.SourceIdentity()
			if err != nil {
				t.Error(err)
			}
		},
		OnUnavailableImage: func(img *aeron.Image) {
			_ = img.Subscription().Close()
			events <- img.Reason().String()
		},
	})
	w.ok(err)
	pub := w.publish(w.connect(), ipc, true)
	got := []string{within(w, events)}
	w.ok(pub.Close())
	if got = append(got, within(w, events)); !slices.Equal(got, []string{"available from aeron:ipc", "end of stream"}) {
		t.Fatal(got)
	}
}

func TestRevokeReportsWhatWasUnread(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	img := sub.ImageBySessionID(pub.SessionID())
	w.send(pub, "read", "unread", "unread")
	w.expect(sub, "read")
	w.ok(pub.(*aeron.ExclusivePublication).Revoke())
	w.eventually("the image ends", img.IsClosed)
	gap, _ := errors.AsType[*aeron.GapError](sub.Receive(w.ctx, new(aeron.Message)))
	if gap == nil || *gap != (aeron.GapError{SessionID: pub.SessionID(), Bytes: 128}) || img.Reason() != aeron.ImageRevoked || !img.IsPublicationRevoked() {
		t.Fatal(gap, img.Reason())
	}
	w.fails(sub.Receive(w.briefly(), new(aeron.Message)), context.DeadlineExceeded)
}

func TestRevokeLeavesTheLogForASubscriberThatHasYetToOpenIt(t *testing.T) {
	w := newWorldWith(t, driver.Config{TimerInterval: time.Minute, ClientLivenessTimeout: 2 * time.Minute, UnblockTimeout: 3 * time.Minute,
		UntetheredWindowLimitTimeout: 2 * time.Minute, UntetheredRestingTimeout: 2 * time.Minute})
	pub, sub := w.pair(true)
	img := sub.ImageBySessionID(pub.SessionID())
	w.send(pub, "read")
	w.expect(sub, "read")
	// This one joins at the end, and hears of it only after the revocation.
	pending := w.connectWith(aeron.Config{UseInvoker: true}).AsyncAddSubscription(sub.Channel(), sub.StreamID())
	w.ok(pub.(*aeron.ExclusivePublication).Revoke())
	w.eventually("the image ends", img.IsClosed)
	w.subscribe(w.connect()) // the driver has finished with the revocation once it answers
	late, err := pending.Wait(w.ctx)
	w.ok(err)
	w.fails(late.Receive(w.briefly(), new(aeron.Message)), context.DeadlineExceeded)
}

func TestRejectTellsThePublisher(t *testing.T) {
	w := newWorld(t)
	complaints := make(chan aeron.PublicationError, 1)
	pub := w.publish(w.connectWith(aeron.Config{OnPublicationError: func(e aeron.PublicationError) { complaints <- e }}), ipc, false)
	sub := w.subscribe(w.connect())
	w.eventually("it has joined", sub.IsConnected)
	img := sub.ImageBySessionID(pub.SessionID())
	w.ok(img.Reject(w.ctx, "wrong schema"))
	if e := within(w, complaints); e.Code != aeron.CodeImageRejected || e.Message != "wrong schema" || img.Reason() != aeron.ImageRejected {
		t.Fatal(e, img.Reason())
	}
	w.fails(pub.WaitConnected(w.briefly()), aeron.ErrNotConnected, "wrong schema")
}

func TestCallbacksOutliveOneThatExits(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	proceed, called := make(chan struct{}), make(chan bool, 2)
	sub, err := c.AddSubscriptionWith(w.ctx, ipc, streamID, aeron.SubscriptionConfig{OnAvailableImage: func(*aeron.Image) {
		<-proceed
		called <- true
		runtime.Goexit()
	}})
	w.ok(err)
	w.publish(c, ipc, true)
	w.publish(c, ipc, true)
	w.eventually("both have joined", func() bool { return sub.ImageCount() == 2 })
	close(proceed)
	within(w, called)
	within(w, called)
}

package aeron_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

const (
	ipc      = "aeron:ipc?term-length=64k"
	streamID = 10
	// patience is far longer than anything takes, even on a loaded machine.
	patience = time.Minute
)

// world is a driver for one test.
type world struct {
	*testing.T
	ctx    context.Context
	driver *driver.Driver
}

func newWorld(t *testing.T) *world { return newWorldWith(t, driver.Config{}) }

func newWorldWith(t *testing.T, cfg driver.Config) *world {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	cfg.DrainTimeout = time.Millisecond // tests leave messages unread
	w := &world{T: t, ctx: ctx}
	var err error
	w.driver, err = driver.LaunchEmbedded(ctx, cfg)
	w.ok(err)
	t.Cleanup(func() { _ = w.driver.Close() })
	return w
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// fails requires err to wrap want, if that is not nil, and to contain the texts.
func (w *world) fails(err, want error, texts ...string) {
	w.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		w.Fatalf("got error %v, want %v", err, want)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			w.Fatalf("error %q lacks %q", err, text)
		}
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for !done() {
		if w.ctx.Err() != nil {
			w.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// briefly returns a context that ends soon.
func (w *world) briefly() context.Context {
	ctx, cancel := context.WithTimeout(w.ctx, 20*time.Millisecond)
	w.Cleanup(cancel)
	return ctx
}

func (w *world) connect() *aeron.Client { return w.connectWith(aeron.Config{}) }

func (w *world) connectWith(cfg aeron.Config) *aeron.Client {
	w.Helper()
	cfg.Dir, cfg.DriverTimeout = w.driver.Dir(), patience
	c, err := aeron.Connect(w.ctx, cfg)
	w.ok(err)
	w.Cleanup(func() { _ = c.Close() })
	return c
}

func (w *world) subscribe(c *aeron.Client) *aeron.Subscription {
	w.Helper()
	sub, err := c.AddSubscription(w.ctx, ipc, streamID)
	w.ok(err)
	return sub
}

// publisher is what both kinds of publication have.
type publisher interface {
	Offer([]byte) (int64, error)
	OfferV(...[]byte) (int64, error)
	OfferReserved(int64, ...[]byte) (int64, error)
	OfferBatch([][]byte) (int, int64, error)
	TryClaim(int) (aeron.Claim, error)
	Send(context.Context, []byte) (int64, error)
	SendV(context.Context, ...[]byte) (int64, error)
	WaitConnected(context.Context) error
	Flush(context.Context) error
	MaxMessageLength() int
	SessionID() int32
	Position() int64
	IsConnected() bool
	Close() error
}

func (w *world) publish(c *aeron.Client, channel string, exclusive bool) (pub publisher) {
	w.Helper()
	var err error
	if exclusive {
		pub, err = c.AddExclusivePublication(w.ctx, channel, streamID)
	} else {
		pub, err = c.AddPublication(w.ctx, channel, streamID)
	}
	w.ok(err)
	return pub
}

// pair returns a connected publication and subscription, of two clients.
func (w *world) pair(exclusive bool) (publisher, *aeron.Subscription) {
	w.Helper()
	sub := w.subscribe(w.connect())
	pub := w.publish(w.connect(), ipc, exclusive)
	w.ok(pub.WaitConnected(w.ctx))
	w.eventually("there is an image", sub.IsConnected)
	return pub, sub
}

func bothKinds(t *testing.T, test func(w *world, exclusive bool)) {
	t.Run("concurrent", func(t *testing.T) { test(newWorld(t), false) })
	t.Run("exclusive", func(t *testing.T) { test(newWorld(t), true) })
}

func (w *world) send(pub publisher, msgs ...string) {
	w.Helper()
	for _, msg := range msgs {
		_, err := pub.Send(w.ctx, []byte(msg))
		w.ok(err)
	}
}

// fill offers until the publication is back pressured, and returns how many it took.
func (w *world) fill(pub publisher) (n int) {
	w.Helper()
	w.send(pub, "fill")
	for n = 1; ; n++ {
		if _, err := pub.Offer([]byte("fill")); err != nil {
			w.fails(err, aeron.ErrBackPressured)
			return n
		}
	}
}

func (w *world) expect(sub *aeron.Subscription, msgs ...string) {
	w.Helper()
	var m aeron.Message
	for _, want := range msgs {
		if w.ok(sub.Receive(w.ctx, &m)); string(m.Data) != want {
			w.Fatalf("received %.40q, want %.40q", m.Data, want)
		}
	}
}

// background runs fn, and returns a function that waits for its error.
func background(fn func() error) (wait func() error) {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return func() error { return <-done }
}

// within returns the next value from ch.
func within[T any](w *world, ch <-chan T) (v T) {
	w.Helper()
	select {
	case v = <-ch:
	case <-w.ctx.Done():
		w.Fatal("gave up waiting for a callback")
	}
	return v
}

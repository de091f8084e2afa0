package aeron_test

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/aeron/aeron"
)

func TestTryConsumeStopsAtItsBoundsAndKeepsPartsOfMessages(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	long := strings.Repeat("x", 5000)
	w.send(pub, "first", long, "third", "fourth")
	w.ok(sub.WaitReadable(w.ctx))
	img, c := sub.ImageBySessionID(pub.SessionID()), new(collector)
	read := func(limitPosition int64, limit, want int) {
		t.Helper()
		if n, err := img.TryConsume(c.handle, limitPosition, limit); n != want || err != nil {
			t.Fatalf("read %d fragments, want %d: %v", n, want, err)
		}
	}
	read(0, 10, 0)
	read(64+int64(img.MTU()), 10, 2)
	w.collected(c, "first")
	read(math.MaxInt64, 4, 4)
	w.collected(c, "first", long, "third")
	w.ok(sub.Close())
	_, err := img.TryConsume(c.handle, math.MaxInt64, 1)
	w.fails(err, aeron.ErrClosed)
}

func TestWaitReadableReadsNothing(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.fails(sub.WaitReadable(w.briefly()), context.DeadlineExceeded)
	wait := background(func() error { return sub.WaitReadable(w.ctx) })
	w.send(pub, "hello")
	w.ok(wait())
	w.expect(sub, "hello")
	wait = background(func() error { return sub.WaitReadable(w.ctx) })
	w.ok(sub.Close())
	w.fails(wait(), aeron.ErrClosed)
}

func TestWaitWritable(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pub, err := c.AddExclusivePublication(w.ctx, ipc, streamID)
	w.ok(err)
	w.fails(pub.WaitWritable(w.ctx, 1), aeron.ErrNotConnected)

	sub := w.subscribe(c)
	n := w.fill(pub)
	w.fails(pub.WaitWritable(w.briefly(), 1), context.DeadlineExceeded)
	opened := background(func() error { return pub.WaitWritable(w.ctx, pub.TermLength()/4) })
	for range n {
		w.expect(sub, "fill")
	}
	w.ok(opened())
	if room := pub.AvailableWindow(); room < int64(pub.TermLength()/4) {
		t.Fatalf("the window is %d", room)
	}
	if err := pub.WaitWritable(w.ctx, pub.TermLength()); err == nil || w.ctx.Err() != nil {
		t.Fatalf("waiting for more than the window: %v", err)
	}

	w.ok(pub.Close())
	w.fails(pub.WaitWritable(w.ctx, 1), aeron.ErrClosed)
}

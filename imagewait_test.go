package aeron_test

import (
	"context"
	"testing"

	"github.com/aeron/aeron"
)

func TestImageWait(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	w.send(pub, "first")
	arrived := sub.Arrived()
	img := sub.ImageBySessionID(pub.SessionID())
	if len(arrived) != 1 || arrived[img] != pub.Position() {
		t.Fatalf("arrived: %v, want one image at %d", arrived, pub.Position())
	}
	w.ok(img.Wait(w.ctx))
	w.expect(sub, "first")
	w.fails(img.Wait(w.briefly()), context.DeadlineExceeded)

	woken := background(func() error { return img.Wait(w.ctx) })
	w.send(pub, "second")
	w.ok(woken())
	w.expect(sub, "second")

	ended := background(func() error { return img.Wait(w.ctx) })
	w.ok(pub.Close())
	w.fails(ended(), aeron.ErrClosed)
}

func TestWaitWindow(t *testing.T) {
	w := newWorld(t)
	c := w.connect()
	pub, err := c.AddExclusivePublication(w.ctx, ipc, streamID)
	w.ok(err)
	w.fails(pub.WaitWindow(w.ctx), aeron.ErrNotConnected)

	sub := w.subscribe(c)
	n := w.fill(pub)
	w.fails(pub.WaitWindow(w.briefly()), context.DeadlineExceeded)
	opened := background(func() error { return pub.WaitWindow(w.ctx) })
	for range n {
		w.expect(sub, "fill")
	}
	w.ok(opened())

	w.ok(pub.Close())
	w.fails(pub.WaitWindow(w.ctx), aeron.ErrClosed)
}

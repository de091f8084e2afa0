package aeron_test

import (
	"context"
	"io"
	"testing"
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
	w.fails(ended(), io.EOF)
}

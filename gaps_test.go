package aeron_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
)

// newHastyWorld has a driver that soon drops a slow subscriber, and soon takes it back.
func newHastyWorld(t *testing.T) *world {
	const moment = 30 * time.Millisecond
	return newWorldWith(t, driver.Config{
		TimerInterval: moment / 10, ImageLivenessTimeout: moment,
		UntetheredWindowLimitTimeout: moment, UntetheredLingerTimeout: moment, UntetheredRestingTimeout: moment,
	})
}

// race is a publisher with a fast subscriber and an untethered one, which have both read one message.
type race struct {
	*world
	pub        publisher
	fast, slow *aeron.Subscription
	first      *aeron.Image // of slow
}

func newRace(t *testing.T, slowConfig aeron.Config) race {
	w := newHastyWorld(t)
	slow, err := w.connectWith(slowConfig).AddSubscription(w.ctx, ipc+"|tether=false", streamID)
	w.ok(err)
	pub, fast := w.pair(true)
	w.send(pub, "first")
	w.expect(fast, "first")
	w.expect(slow, "first")
	return race{w, pub, fast, slow, slow.ImageBySessionID(pub.SessionID())}
}

// run sends n kilobytes, of which the fast subscriber misses nothing. Over 32
// cannot pass until the slow one has been dropped.
func (r race) run(n int) {
	msg := strings.Repeat("x", 992)
	for range n {
		r.send(r.pub, msg)
		r.expect(r.fast, msg)
	}
}

func (r race) awaitRejoin() {
	r.eventually("it has rejoined", func() bool {
		img := r.slow.ImageBySessionID(r.pub.SessionID())
		return img != nil && img != r.first
	})
}

func (w *world) expectGap(sub *aeron.Subscription) aeron.GapError {
	w.Helper()
	var m aeron.Message
	err := sub.Receive(w.ctx, &m)
	gap, ok := errors.AsType[*aeron.GapError](err)
	if !ok {
		w.Fatalf("received %.20q (%v), not a gap", m.Data, err)
	}
	return *gap
}

func TestSlowUntetheredSubscriberIsToldOfItsGap(t *testing.T) {
	r := newRace(t, aeron.Config{})
	r.run(100)
	r.awaitRejoin()
	if r.first.Reason() != aeron.ImageTooSlow {
		t.Fatal(r.first.Reason())
	}
	// It may be dropped more than once. Gaps and messages must add up to the stream.
	r.send(r.pub, "live")
	var m aeron.Message
	for position := r.first.Position(); string(m.Data) != "live"; {
		err := r.slow.Receive(r.ctx, &m)
		if gap, ok := errors.AsType[*aeron.GapError](err); ok && gap.SessionID == r.pub.SessionID() {
			position += gap.Bytes
			continue
		}
		r.ok(err)
		// Besides the message there may be padding, which is shorter than another.
		if step := m.Position - position; position == r.first.Position() || step <= 0 || step >= 2048 {
			t.Fatalf("a message ends at %d, and all is accounted for only up to %d", m.Position, position)
		}
		position = m.Position
	}
}

func TestLappedSubscriberGetsAGapBeforeItsClientHasHeard(t *testing.T) {
	r := newRace(t, aeron.Config{UseInvoker: true})
	r.run(400)
	r.expectGap(r.slow)
}

func TestRejoinBehindItselfRepeatsNothing(t *testing.T) {
	w := newHastyWorld(t)
	w.subscribe(w.connect()) // it stays at the start, and so the other rejoins there
	pub, sub := w.pair(true)
	w.send(pub, "good", "bad", "after")
	var got []string
	w.eventually("all are read", func() bool {
		_, err := sub.Poll(func(data []byte, h *aeron.Header) {
			if got = append(got, string(data)); string(data) == "bad" {
				img := sub.ImageBySessionID(h.SessionID())
				w.ok(img.Reject(w.ctx, "bad"))
				w.eventually("it is back", func() bool { return img.IsClosed() && sub.IsConnected() })
			}
		}, 10)
		w.ok(err)
		return len(got) >= 3
	})
	if !slices.Equal(got, []string{"good", "bad", "after"}) {
		t.Fatal(got)
	}
}

func TestHandlerThatOutlastsItsRejoinHarmsNobody(t *testing.T) {
	r := newRace(t, aeron.Config{})
	r.send(r.pub, "second")
	r.expect(r.fast, "second")
	_, err := r.slow.Poll(func([]byte, *aeron.Header) {
		r.run(400)
		r.awaitRejoin()
	}, 1)
	if !errors.Is(err, aeron.ErrOverwritten) {
		t.Fatal(err)
	}
	r.expectGap(r.slow)
	r.ok(r.slow.Close())
	late := r.subscribe(r.connect())
	r.send(r.pub, "live")
	for m := new(aeron.Message); string(m.Data) != "live"; {
		r.ok(late.Receive(r.ctx, m))
	}
}

func TestRejectionThatNeverEndsIsAGap(t *testing.T) {
	w := newWorld(t)
	pub, rejecter := w.pair(true)
	other := w.subscribe(w.connect())
	w.eventually("it has joined", other.IsConnected)
	w.send(pub, "unread")
	w.ok(rejecter.ImageBySessionID(pub.SessionID()).Reject(w.ctx, "no"))
	w.eventually("it has lost the image", func() bool { return !other.IsConnected() })
	_ = w.driver.Close()
	w.expectGap(other)
}

func TestSessionThatCameAndWentIsAGap(t *testing.T) {
	w := newHastyWorld(t)
	sub := w.subscribe(w.connectWith(aeron.Config{UseInvoker: true}))
	pub := w.publish(w.connect(), ipc, true)
	w.send(pub, "unread")
	w.ok(pub.(*aeron.ExclusivePublication).Revoke())
	time.Sleep(50 * time.Millisecond) // the log is most likely gone; either way is a gap
	if gap := w.expectGap(sub); gap.SessionID != pub.SessionID() {
		t.Fatal(gap)
	}
}

package aeron_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
)

// expectSilence requires that sub has neither a message nor an error to give.
func (w *world) expectSilence(sub *aeron.Subscription) {
	w.Helper()
	w.fails(sub.Receive(w.briefly(), new(aeron.Message)), context.DeadlineExceeded)
}

// newImpatientReceiver has a driver that soon gives up on a silent sender.
func newImpatientReceiver(t *testing.T) *world {
	return newWorldWith(t, driver.Config{
		TimerInterval: 10 * time.Millisecond, StatusMessageTimeout: 10 * time.Millisecond, ImageLivenessTimeout: 500 * time.Millisecond,
	})
}

func TestDeathOfTheSendersDriverIsReportedOnce(t *testing.T) {
	t.Parallel()
	receiver, sender, channel := newImpatientReceiver(t), newWorld(t), aerontest.UDPChannel(t)
	sub, err := receiver.connect().AddSubscription(receiver.ctx, channel, streamID)
	receiver.ok(err)
	pub := sender.publish(sender.connect(), channel, true)
	sender.send(pub, "last")
	receiver.expect(sub, "last")
	sender.ok(sender.driver.Abort())
	if gap := receiver.expectGap(sub); gap != (aeron.GapError{SessionID: pub.SessionID()}) {
		t.Fatal(gap)
	}
	receiver.expectSilence(sub)
	receiver.ok(receiver.driver.Abort())
	receiver.fails(sub.Receive(receiver.ctx, new(aeron.Message)), aeron.ErrDriverLost)
}

func TestRejoinAfterATimeoutIsNotReportedAgain(t *testing.T) {
	t.Parallel()
	receiver, sender, channel := newImpatientReceiver(t), newWorld(t), aerontest.UDPChannel(t)
	sub, err := receiver.connect().AddSubscription(receiver.ctx, channel, streamID)
	receiver.ok(err)
	pub, err := sender.connect().AddExclusivePublication(sender.ctx, "aeron:udp?control-mode=manual|fc=max|term-length=64k", streamID)
	sender.ok(err)
	sender.ok(pub.AddDestination(sender.ctx, channel))
	sender.send(pub, "before")
	receiver.expect(sub, "before")

	sender.ok(pub.RemoveDestination(sender.ctx, channel))
	other := aerontest.UDPChannel(t) // so that the stream goes on
	witness, err := sender.connect().AddSubscription(sender.ctx, other, streamID)
	sender.ok(err)
	sender.ok(pub.AddDestination(sender.ctx, other))
	sender.eventually("the other has joined", witness.IsConnected)
	sender.send(pub, "missed")
	sender.expect(witness, "missed")
	receiver.expectGap(sub)

	sender.ok(pub.AddDestination(sender.ctx, channel))
	receiver.eventually("it has rejoined", sub.IsConnected)
	sender.send(pub, "after")
	receiver.expect(sub, "after")
}

func TestSendWithAnEndedContextBlamesNobody(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	ended, cancel := context.WithCancel(w.ctx)
	cancel()
	if _, err := pub.Send(ended, []byte("no")); !errors.Is(err, context.Canceled) || err.Error() != context.Canceled.Error() {
		t.Fatal(err)
	}
	w.expectSilence(sub)
	w.fill(pub)
	_, err := pub.Send(ended, []byte("no"))
	w.fails(err, context.Canceled)
	w.fails(err, aeron.ErrBackPressured)
}

func TestAssemblerTakesFragmentsThatAWrapperHasChanged(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	msg := strings.Repeat("0123456789abcdef", pub.MaxMessageLength()/16)
	// Each wrapper has an assembler of its own, and all are given the same fragments.
	wrappers := []func([]byte) []byte{
		func(b []byte) []byte { return b[min(len(b), 40):] },
		func(b []byte) []byte { return b },
		func(b []byte) []byte { return []byte(strings.Repeat(string(b), 3)) },
		func([]byte) []byte { return nil },
	}
	got, want := make([][]string, len(wrappers)), make([]string, len(wrappers))
	var assemblers []*aeron.FragmentAssembler
	for i := range wrappers {
		assemblers = append(assemblers, aeron.NewFragmentAssembler(func(data []byte, _ *aeron.Header) { got[i] = append(got[i], string(data)) }))
	}
	w.send(pub, msg, msg)
	for img := sub.ImageBySessionID(pub.SessionID()); img.Position() < pub.Position(); {
		_, err := sub.Poll(func(data []byte, h *aeron.Header) {
			for i, wrap := range wrappers {
				want[i] += string(wrap(data))
				assemblers[i].OnFragment(wrap(data), h)
			}
		}, 1)
		w.ok(err)
	}
	for i := range wrappers {
		if len(got[i]) != 2 || got[i][0]+got[i][1] != want[i] {
			t.Errorf("wrapper %d gave %d messages, of %d bytes; want 2, of %d", i, len(got[i]), len(strings.Join(got[i], "")), len(want[i]))
		}
	}
}

func TestAssemblerMayBeReplacedInMidMessage(t *testing.T) {
	w := newWorld(t)
	pub, sub := w.pair(true)
	msg := strings.Repeat("0123456789", 500)
	w.send(pub, msg)
	for deliveries := 0; deliveries < 2; {
		_, err := sub.ControlledPoll(aeron.NewControlledFragmentAssembler(func(data []byte, _ *aeron.Header) aeron.Action {
			if deliveries++; string(data) != msg {
				t.Errorf("got %d bytes", len(data))
			}
			return aeron.Abort
		}).OnFragment, 1)
		w.ok(errors.Join(err, w.ctx.Err()))
	}
}

func TestAbortDeliversAllAndIsNoCleanEnd(t *testing.T) {
	for name, channel := range map[string]string{"IPC": ipc, "UDP": aerontest.UDPChannel(t) + "|term-length=64k"} {
		t.Run(name, func(t *testing.T) {
			w := newWorldWith(t, driver.Config{TimerInterval: 10 * time.Millisecond, StatusMessageTimeout: 10 * time.Millisecond})
			went := make(chan *aeron.Image, 1)
			sub, err := w.connect().AddSubscriptionWith(w.ctx, channel, streamID, aeron.SubscriptionConfig{
				OnUnavailableImage: func(img *aeron.Image) { went <- img },
			})
			w.ok(err)
			pub := w.publish(w.connect(), channel, true).(*aeron.ExclusivePublication)
			w.send(pub, "one", "two")
			w.ok(pub.Abort(w.ctx))
			w.fails(pub.Abort(w.ctx), aeron.ErrClosed)
			w.eventually("the end is known", func() bool {
				img := sub.ImageBySessionID(pub.SessionID())
				return img != nil && img.EndOfStreamPosition() == pub.Position()
			})
			w.expect(sub, "one", "two")
			if reason := within(w, went).Reason(); reason != aeron.ImageAborted {
				t.Fatal(reason)
			}
			w.expectSilence(sub)
		})
	}
}

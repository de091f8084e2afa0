//go:build interop

package interop

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

// Our clients learn how a UDP stream has ended, whichever driver is at the other end.
func TestEndsOfStreamsAcrossDrivers(t *testing.T) {
	eachUpstream(t, []string{peer.JarVar}, func(t *testing.T, upstream peer.Implementation) {
		ns := testenv.Namespace(t)
		launch := func(t *testing.T, of peer.Implementation, stream int32) *scene {
			d := testenv.Driver(t, of.Driver, ns, "aeron.timer.interval=20ms", "aeron.image.liveness.timeout=2s",
				"aeron.publication.linger.timeout=100ms", "aeron.rcv.status.message.timeout=50ms")
			return &scene{t, patiently(t), d, connect(t, d, aeron.Config{}), stream}
		}
		t.Run("upstream receives", func(t *testing.T) {
			t.Parallel()
			sender, receiver := launch(t, ours, 21000), launch(t, upstream, 21000)
			sub := receiver.subscribe(receiver.udp(0))
			aborted, orphaned := sender.publish(sender.udp(0)), sender.publish(sender.udp(0))
			receiver.carry(aborted, "one", sub)
			receiver.carry(orphaned, "two", sub)
			check(t, aborted.Abort(sender.ctx))
			receiver.expectCut(sub, aborted)
			sender.driver.Kill()
			receiver.expectCut(sub, orphaned)
		})
		t.Run("upstream sends", func(t *testing.T) {
			t.Parallel()
			sender, receiver := launch(t, upstream, 21010), launch(t, ours, 21010)
			sub, pub := receiver.subscribe(receiver.udp(0)), sender.publish(sender.udp(0))
			receiver.carry(pub, "arrives", sub)
			check(t, pub.Flush(sender.ctx))
			receiver.driver.Kill()
			must(pub.Send(sender.ctx, []byte("lost")))(t)
			if err := pub.Flush(sender.ctx); !errors.Is(err, aeron.ErrUnconfirmed) || !errors.Is(err, aeron.ErrNotConnected) {
				t.Errorf("Flush to a dead driver gave %v", err)
			}
		})
		t.Run("upstream at both ends", func(t *testing.T) {
			t.Parallel()
			s := launch(t, upstream, 21020)
			sub, pub := s.subscribe(s.udp(0)), s.publish(s.udp(0))
			s.carry(pub, "read at once", sub)
			check(t, sub.Close())
			if err := pub.Flush(s.ctx); err != nil {
				t.Errorf("Flush to a subscriber that read it all and left gave %v", err)
			}
		})
	})
}

// expectCut requires exactly one report that pub's stream has stopped short.
func (s *scene) expectCut(sub *aeron.Subscription, pub *aeron.ExclusivePublication) {
	s.t.Helper()
	err := sub.Receive(s.ctx, new(aeron.Message))
	if gap, ok := errors.AsType[*aeron.GapError](err); !ok || *gap != (aeron.GapError{SessionID: pub.SessionID()}) {
		s.t.Fatalf("Receive gave %v", err)
	}
	brief, cancel := context.WithTimeout(s.ctx, 50*time.Millisecond)
	defer cancel()
	if err := sub.Receive(brief, new(aeron.Message)); !errors.Is(err, context.DeadlineExceeded) {
		s.t.Fatalf("the next Receive gave %v", err)
	}
}

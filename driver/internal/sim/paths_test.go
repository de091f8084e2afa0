package sim

import (
	"context"
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
)

// disguise puts a NAT in front of h. Its sockets then appear at outside, with shift added to their
// ports, and packets to any other address of theirs are lost.
func (s *story) disguise(h *host, outside netip.Addr, shift uint16) {
	s.network.Translate = func(from, to netip.AddrPort) (_, _ netip.AddrPort) {
		switch {
		case from.Addr() == h.addr:
			from = netip.AddrPortFrom(outside, from.Port()+shift)
		case to.Addr() == outside:
			to = netip.AddrPortFrom(h.addr, to.Port()-shift)
		case to.Addr() == h.addr:
			to = netip.AddrPort{}
		}
		return from, to
	}
}

func TestStreamResumesAfterAnAddressChanges(t *testing.T) {
	elsewhere := netip.MustParseAddr("10.9.9.9")
	const castChannel = "aeron:udp?endpoint=0.0.0.0:0|control=10.0.0.1:5000"
	for name, c := range map[string]struct {
		shape        topology
		subscription string
		host         int
		shift        uint16
	}{
		"publisher's port":     {unicast, plainChannel, 0, 7},
		"publisher's address":  {unicast, plainChannel, 0, 0},
		"subscriber's port":    {dynamicCast, castChannel, 1, 7},
		"subscriber's address": {dynamicCast, castChannel, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDefaultCase(t, c.shape, 2, "|term-length=64k", c.subscription)
			h := s.hosts[c.host]
			if c.shift == 0 {
				s.disguise(h, elsewhere, 0)
			} else {
				s.disguise(h, h.addr, c.shift)
			}
			s.publisher.quota = 200 // several windows
			if took := s.catchUp(); took > 2*time.Second || s.subscribers[1].joins != 1 || s.publisher.writer.Log().Missed() != 0 {
				t.Errorf("took %v and %d joins", took, s.subscribers[1].joins)
			}
		})
	}
}

func TestCopiesFromAnotherAddressDoNotDivertReplies(t *testing.T) {
	s := newDefaultCase(t, unicast, 2, "|term-length=64k", plainChannel)
	other, sends := netip.MustParseAddrPort("10.9.9.9:9"), 0
	s.network.Translate = func(from, to netip.AddrPort) (_, _ netip.AddrPort) {
		if to == other {
			t.Fatal("a reply went to the other address")
		}
		if from.Addr() == s.hosts[0].addr {
			if sends++; sends%3 != 0 {
				from = other
			}
		}
		return from, to
	}
	s.run(5 * time.Second)
	s.publisher.quota = 200
	s.catchUp()
}

func TestSubscriberFollowsItsControlNameWhileTheOldDriverSendsOtherStreams(t *testing.T) {
	settings, control := *defaultSettings(), netip.MustParseAddr("10.0.0.1")
	settings.LookupHost = func(context.Context, string) ([]netip.Addr, error) { return []netip.Addr{control}, nil }
	w := newWorld(t, 1, 3, &settings)
	s := &story{world: w, ledger: ledger{}}
	old, moved, reader := w.hosts[0], w.hosts[1], w.hosts[2]
	// The two streams are two sessions, and each subscription wants one.
	s.ledger.publish(old, true, "aeron:udp?control=10.0.0.1:5000|control-mode=dynamic|term-length=64k|session-id=1")
	sub := s.ledger.subscribe(reader, "aeron:udp?endpoint=:0|control=orders:5000|session-id=2")
	w.run(2 * time.Second)
	control = moved.addr
	s.ledger.publish(moved, true, "aeron:udp?control=10.0.0.2:5000|control-mode=dynamic|term-length=64k|session-id=2")
	w.await("the subscriber follows", func() bool { return sub.joins == 1 })
}

func TestBothEndsNameWhatThePathDrops(t *testing.T) {
	toSubscriber := func(p simnet.Packet) bool { return p.To.Port() == 4000 }
	for name, c := range map[string]struct {
		drop             func(simnet.Packet) bool
		sender, receiver logbuf.TroubleKind
	}{
		"data":    {toSubscriber, logbuf.TroubleDataDropped, logbuf.TroubleSenderSilent},
		"replies": {func(p simnet.Packet) bool { return !toSubscriber(p) }, logbuf.TroubleNoReplies, logbuf.TroubleRepliesDropped},
		"both":    {func(simnet.Packet) bool { return true }, logbuf.TroubleNoReplies, logbuf.TroubleSenderSilent},
		"long":    {func(p simnet.Packet) bool { return len(p.Data) > 200 }, logbuf.TroubleTooLarge, logbuf.TroubleTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			s := newDefaultCase(t, unicast, 2, "|term-length=1m", plainChannel)
			sent, image := s.publisher.writer.Log(), s.subscribers[1].images[0].reader.Log()
			expect := func(sender, receiver logbuf.TroubleKind) {
				t.Helper()
				if sent.Trouble().Kind != sender || image.Trouble().Kind != receiver {
					t.Fatalf("the sender says %q, and the receiver %q", sent.Trouble(), image.Trouble())
				}
			}
			s.run(3 * time.Second)
			expect(logbuf.NoTrouble, logbuf.NoTrouble)

			s.network.Drop, s.publisher.quota = c.drop, 300
			s.run(4 * time.Second)
			expect(c.sender, c.receiver)
			before := s.hosts[0].count(counters.BytesSent)
			s.run(4 * time.Second)
			expect(c.sender, c.receiver)
			if wasted := s.hosts[0].count(counters.BytesSent) - before; wasted > 200<<10 {
				t.Errorf("%d bytes were sent in 4 s", wasted)
			}

			s.network.Drop = nil
			s.catchUp()
			s.run(3 * time.Second)
			expect(logbuf.NoTrouble, logbuf.NoTrouble)
		})
	}
}

func TestReceiverKnowsThatItsFirstReplyNeverArrived(t *testing.T) {
	w := newWorld(t, 1, 2, defaultSettings())
	w.network.Drop = func(p simnet.Packet) bool { return p.To.Port() != 4000 }
	l := ledger{}
	sub := l.subscribe(w.hosts[1], plainChannel)
	l.publish(w.hosts[0], true, plainChannel+"|term-length=64k")
	w.run(3 * time.Second)
	if trouble := sub.images[0].reader.Log().Trouble(); trouble.Kind != logbuf.TroubleRepliesDropped {
		t.Errorf("the receiver says %q", trouble)
	}
}

func TestDatagramsShrinkToFitThePathAndGrowAgain(t *testing.T) {
	for name, c := range map[string]struct {
		shape       topology
		options     string
		limit, want int
		loss        float64
		delay       time.Duration
	}{
		"tunnel":           {unicast, "", 1272, 1248, 0, 0},
		"far and lossy":    {unicast, "", 1000, 768, 0.02, 75 * time.Millisecond},
		"jumbo":            {unicast, "|mtu=8192", 1472, 1472, 0, time.Millisecond},
		"one of the group": {dynamicCast, "", 1272, 1248, 0, time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			hosts, subscription := 2, plainChannel
			if c.shape == dynamicCast {
				hosts, subscription = 3, "aeron:udp?endpoint=:0|control=10.0.0.1:5000"
			}
			s := newDefaultCase(t, c.shape, hosts, "|term-length=1m"+c.options, subscription)
			s.network.Loss, s.network.Delay = c.loss, c.delay
			limit, longest := c.limit, 0
			s.network.Drop = func(p simnet.Packet) bool {
				if p.To.Addr() != s.hosts[1].addr {
					return false
				}
				longest = max(longest, len(p.Data))
				return len(p.Data) > limit
			}
			send := func(messages int) time.Duration {
				longest, s.publisher.quota = 0, messages
				return s.catchUp()
			}
			s.publisher.size = func() int { return 4000 }
			took := send(500)
			t.Logf("2 MB took %v, and %d bytes were sent", took, s.hosts[0].count(counters.BytesSent))
			if took > 2*time.Second+100*c.delay {
				t.Errorf("2 MB took %v", took)
			}
			if send(10); longest != c.want || s.subscribers[1].joins != 1 {
				t.Errorf("datagrams have up to %d bytes, after %d joins", longest, s.subscribers[1].joins)
			}

			limit = 1 << 16
			s.run(time.Minute)
			send(1)
			s.run(time.Second)
			if send(10); longest <= c.limit {
				t.Errorf("datagrams still have at most %d bytes", longest)
			}
		})
	}
}

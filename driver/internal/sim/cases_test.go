package sim

import (
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// newCase returns a connected story with default options, whose messages each fill a datagram.
func newCase(t *testing.T, shape topology, hosts int, delay time.Duration, subscription string) *story {
	w := newWorld(t, 1, hosts, quickSettings())
	w.network.Delay = delay
	return connect(w, shape, "|term-length=1m", subscription)
}

// connect publishes on the first host, and subscribes on each of the others.
func connect(w *world, shape topology, options, subscription string) *story {
	s := &story{world: w, ledger: ledger{}, topology: shape, subscribers: make([]*subscriber, len(w.hosts))}
	s.applications = s.work
	for i, h := range s.hosts[1:] {
		s.subscribers[i+1] = s.ledger.subscribe(h, subscription)
	}
	s.publisher = s.ledger.publish(s.hosts[0], true, s.channel()+options)
	s.publisher.size = s.publisher.writer.MaxPayload
	s.catchUp()
	s.run(4*s.network.Delay + time.Millisecond)
	return s
}

// catchUp returns how long it takes until all that is to be published has been read.
func (s *story) catchUp() time.Duration {
	s.Helper()
	start := s.now()
	s.step = minStep
	s.await("all is read", func() bool {
		return s.publisher.quota == 0 && s.everyone(func(sub *subscriber) bool { return sub.has(s.publisher) })
	})
	return s.now().Sub(start)
}

func TestLostLastDatagramIsRepairedWithinFiveMilliseconds(t *testing.T) {
	s := newCase(t, unicast, 2, 50*time.Microsecond, "aeron:udp?endpoint=10.0.0.2:4000")
	seen := 0
	s.network.Drop = func(p simnet.Packet) bool {
		if len(p.Data) > 1000 {
			seen++
			return seen == 10
		}
		return false
	}
	s.publisher.quota = 10
	if took := s.catchUp(); took > 5*time.Millisecond || seen != 11 {
		t.Fatalf("took %v and %d datagrams", took, seen)
	}
}

func TestLossOnASlowPathCostsAFewRoundTrips(t *testing.T) {
	const roundTrip = 250 * time.Millisecond
	s := newCase(t, unicast, 2, roundTrip/2, "aeron:udp?endpoint=10.0.0.2:4000|so-rcvbuf=1m|rcv-wnd=512k")
	lost := int64(0)
	s.network.Drop = func(p simnet.Packet) bool {
		drop := s.rand.Float64() < 0.05
		if kind, _ := wire.TypeOf(p.Data); drop && kind == wire.TypeData && len(p.Data) > wire.DataHeaderLength {
			lost++
		}
		return drop
	}
	for range 1000 {
		s.publisher.quota++
		s.run(2 * time.Millisecond)
	}
	s.network.Drop = nil
	took, resent := s.catchUp(), s.hosts[0].count(counters.RetransmitsSent)
	t.Logf("%d datagrams lost, %d resent, all read %v after the last", lost, resent, took)
	if lost < 20 || took > 5*roundTrip || resent > 2*lost {
		t.Fail()
	}
}

func TestSlowConsumerOfACastLosesNothing(t *testing.T) {
	s := newCase(t, dynamicCast, 3, 0, "aeron:udp?endpoint=0.0.0.0:0|control=10.0.0.1:5000")
	slow := s.subscribers[2]
	slow.pausedUntil = s.now().Add(10 * silence)
	s.publisher.quota = 3000
	s.run(5 * silence)

	for id, typeID := range s.hosts[0].file.Counters.All() {
		if typeID == counters.TypeSenderLimit {
			addr, position, _ := must(s.hosts[0].file.Counters.Counter(id)).Receiver()
			if addr.Addr() != netip.MustParseAddr("10.0.0.3") || position != 0 {
				t.Errorf("held back by %v at %d", addr, position)
			}
		}
	}
	if s.catchUp(); slow.joins != 1 {
		t.Fatalf("joined %d times", slow.joins)
	}
}

func TestDataSentToADeadDriverCountsAsMissed(t *testing.T) {
	s := newCase(t, unicast, 2, 0, "aeron:udp?endpoint=10.0.0.2:4000")
	p, h := s.publisher, s.hosts[1]
	h.kill()
	h.start()
	s.subscribers[1], p.quota = nil, 3
	s.run(10 * time.Millisecond)
	s.subscribers[1] = s.ledger.subscribe(h, s.channel())
	s.await("the sender is done", func() bool { return p.consumers.Delivered() == p.end() })
	if missed := p.writer.Log().Missed(); missed != 3*1408 {
		t.Fatalf("%d of %d bytes count as missed", missed, p.end())
	}
}

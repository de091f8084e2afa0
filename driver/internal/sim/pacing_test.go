package sim

import (
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
	"github.com/aeron/aeron/internal/wire"
)

const pacedUnicast = "aeron:udp?endpoint=10.0.0.2:4000"

// newPaced returns a connected story with the default settings and a link to each receiver. It also
// returns the links' forward directions.
func newPaced(t *testing.T, shape topology, options string, links ...linkmodel.Config) (*story, []*linkmodel.Link) {
	w := newWorld(t, 1, 1+len(links), defaultSettings())
	var forths []*linkmodel.Link
	for i, c := range links {
		forth, _ := w.network.Shape(w.hosts[0].addr, w.hosts[1+i].addr, c)
		forths = append(forths, forth)
	}
	s := connect(w, shape, options, (&story{topology: shape}).channel())
	s.run(4 * links[0].Delay)
	return s, forths
}

func linkOf(mbit int64, roundTrip time.Duration) linkmodel.Config {
	return linkmodel.Config{Rate: mbit * linkmodel.Mbit, Delay: roundTrip / 2, Queue: 64 << 10}
}

// flood publishes for d, and returns the bits a second that the link carried and the share that it dropped.
func (s *story) flood(l *linkmodel.Link, d time.Duration) (rate, dropped float64) {
	l.Counts = linkmodel.Counts{}
	// The clock must stop for the pacer's timers, which it otherwise steps over.
	s.applications = func() int {
		s.publisher.quota, s.step = 100, 5*minStep
		return s.work()
	}
	s.run(d)
	s.applications, s.publisher.quota = s.work, 0
	return float64(8*l.Bytes) / d.Seconds(), l.DroppedShare()
}

func (s *story) expectPaced(l *linkmodel.Link, share float64) {
	s.Helper()
	s.flood(l, time.Second+20*l.Delay)
	if rate, dropped := s.flood(l, time.Second); rate < share*float64(l.Rate) || dropped > 0.05 {
		s.Errorf("%.1f of %d Mbit/s, and %.1f%% dropped", rate/linkmodel.Mbit, l.Rate/linkmodel.Mbit, 100*dropped)
	}
}

func (h *host) pace() counters.Pace {
	for id, typeID := range h.file.Counters.All() {
		if typeID == counters.TypeSenderBackPressure {
			return must(h.file.Counters.Counter(id)).Pace()
		}
	}
	return counters.Pace{}
}

func TestFloodIsPacedAndReportsItsPath(t *testing.T) {
	link := linkOf(20, 20*time.Millisecond)
	link.Loss = 0.01
	s, forth := newPaced(t, unicast, "", link)
	s.expectPaced(forth[0], 0.9)
	pace := s.hosts[0].pace()
	if share := float64(pace.Repaired) / float64(s.publisher.end()); pace.RoundTrip < 20*time.Millisecond || pace.RoundTrip > 30*time.Millisecond ||
		pace.Rate < 2e6 || pace.Rate > 3e6 || share < 0.005 || share > 0.05 {
		t.Errorf("it reports %+v, of %d bytes", pace, s.publisher.end())
	}
	s.catchUp()
}

// The simulated hosts keep the system's receive buffer, which is far less than this path holds.
func TestWindowWidensOnALongPath(t *testing.T) {
	s, forth := newPaced(t, unicast, "", linkOf(30, 150*time.Millisecond))
	s.expectPaced(forth[0], 0.85)
}

func TestGroupGoesAtItsSlowestPath(t *testing.T) {
	s, forth := newPaced(t, multicast, "", linkOf(20, 2*time.Millisecond), linkOf(10, 10*time.Millisecond))
	s.expectPaced(forth[1], 0.85)
}

func TestGroupUnderMaxGoesAtItsFastestPath(t *testing.T) {
	s, forth := newPaced(t, multicast, "|fc=max|term-length=16m", linkOf(10, 10*time.Millisecond), linkOf(20, 2*time.Millisecond))
	s.subscribers[1] = nil // it falls behind, and what it reads is not checked
	s.expectPaced(forth[1], 0.85)
}

func TestSlowSubscriberIsNotASlowPath(t *testing.T) {
	s, forth := newPaced(t, unicast, "", linkOf(20, 10*time.Millisecond))
	s.flood(forth[0], time.Second)
	for range 10 {
		s.subscribers[1].pausedUntil = s.now().Add(190 * time.Millisecond)
		s.flood(forth[0], 200*time.Millisecond)
	}
	s.subscribers[1].pausedUntil = s.now().Add(2 * time.Second)
	s.flood(forth[0], 2*time.Second)
	if rate, _ := s.flood(forth[0], 200*time.Millisecond); rate < 17*linkmodel.Mbit {
		t.Errorf("%.1f Mbit/s once the subscriber reads again", rate/linkmodel.Mbit)
	}
}

func TestReceiverWithoutTalliesIsPacedByItsNAKs(t *testing.T) {
	link := linkOf(20, 10*time.Millisecond)
	link.Queue = 8 << 10
	s, forth := newPaced(t, unicast, "", link)
	s.network.Drop = func(p simnet.Packet) bool {
		if probe, ok := wire.ParseRTT(p.Data); ok {
			probe.Delay = 0
			probe.Append(p.Data[:0])
		}
		return false
	}
	s.expectPaced(forth[0], 0.8)
}

func TestReceiverThatAnswersNoProbesIsNotPaced(t *testing.T) {
	w := newWorld(t, 1, 2, defaultSettings())
	w.network.Drop = func(p simnet.Packet) bool {
		kind, _ := wire.TypeOf(p.Data)
		return kind == wire.TypeRTT
	}
	s := connect(w, unicast, "", pacedUnicast)
	s.publisher.quota = 3000
	if took := s.catchUp(); took > 2*time.Second {
		t.Errorf("took %v", took)
	}
}

func TestIdleStreamSendsNoProbes(t *testing.T) {
	s, forth := newPaced(t, unicast, "", linkOf(20, time.Millisecond))
	s.flood(forth[0], 100*time.Millisecond)
	s.catchUp()
	s.network.Drop = func(p simnet.Packet) bool {
		if kind, _ := wire.TypeOf(p.Data); kind == wire.TypeRTT && p.From.Addr() == s.hosts[0].addr {
			t.Fatal("a probe was sent")
		}
		return false
	}
	s.run(time.Minute)
}

package sim

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

func isSlice(datagram []byte) bool {
	kind, _ := wire.TypeOf(datagram)
	return kind == wire.TypeSlice
}

// oldSocket makes its driver a peer that knows nothing of slices, while its host is marked as old.
type oldSocket struct {
	udp.Socket
	host *host
}

func (s oldSocket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	if s.host.old {
		datagrams = slices.Clone(datagrams)
		for i, d := range datagrams {
			if status, ok := wire.ParseStatus(d); ok {
				status.Image.TakesSlices = false
				datagrams[i] = status.Append(nil)
			} else if probe, ok := wire.ParseRTT(d); ok {
				probe.Delay = 0 // it has no tally
				datagrams[i] = probe.Append(nil)
			}
		}
	}
	return s.Socket.Send(to, datagrams)
}

func (s oldSocket) Receive(b *udp.Batch) []udp.Datagram {
	return slices.DeleteFunc(s.Socket.Receive(b), func(d udp.Datagram) bool { return s.host.old && isSlice(d.Data) })
}

func TestOldReceiverJoinsAFloodOfSlicesAndLosesNothing(t *testing.T) {
	for name, shape := range map[string]topology{"multicast": multicast, "cast": dynamicCast} {
		t.Run(name, func(t *testing.T) {
			channel := "aeron:udp?endpoint=0.0.0.0:0|control=10.0.0.1:5000"
			if shape == multicast {
				channel = (&story{topology: shape}).channel()
			}
			w := newWorld(t, 1, 3, quickSettings())
			w.network.Delay = 100 * time.Microsecond
			late := w.hosts[2]
			w.hosts = w.hosts[:2]
			s := connect(w, shape, "|term-length=1m", channel)
			w.hosts, late.old = append(w.hosts, late), true
			s.run(200 * time.Millisecond)

			sliced := 0
			s.network.Drop = func(p simnet.Packet) bool {
				if isSlice(p.Data) {
					sliced++
				}
				return false
			}
			// The publisher never pauses for as long as it takes to send a heartbeat.
			s.publisher.size = func() int { return 700 + s.rand.IntN(300) }
			flood := func(d time.Duration) {
				for range d / (500 * time.Microsecond) {
					s.publisher.quota += 10
					s.run(500 * time.Microsecond)
				}
			}
			if flood(5 * time.Millisecond); sliced == 0 {
				t.Fatal("no slices were sent")
			}
			sub := s.ledger.subscribe(late, channel+"|reliable=false") // so that any loss fails the test
			s.subscribers = append(s.subscribers, sub)
			if flood(50 * time.Millisecond); sub.joins != 1 {
				t.Fatalf("joined %d times", sub.joins)
			}
			sliced = 0
			flood(150 * time.Millisecond)
			if s.catchUp(); sliced > 0 || s.hosts[0].count(counters.NAKsReceived) > 0 {
				t.Errorf("%d slices were sent since, or a repair was needed", sliced)
			}
		})
	}
}

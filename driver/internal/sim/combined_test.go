package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
)

// Slices, pacing, repairs, a shortened datagram, a moved address and encryption all meet here.
func TestMixedSizesCrossANarrowLossyPathWhileANATChanges(t *testing.T) {
	for host, c := range []struct {
		shape        topology
		subscription string
	}{{unicast, plainChannel}, {dynamicCast, "aeron:udp?endpoint=0.0.0.0:0|control=10.0.0.1:5000"}} {
		for _, secure := range []bool{false, true} {
			t.Run(fmt.Sprintf("host %d moves, secure %t", host, secure), func(t *testing.T) {
				config := *defaultSettings()
				if secure {
					config.TLS, config.CountersBufferLength = secureSettings().TLS, secureSettings().CountersBufferLength
				}
				w := newWorld(t, 1, 2, &config)
				w.network.Drop = func(p simnet.Packet) bool { return len(p.Data) > 1232 } // the least that IPv6 carries
				s := connect(w, c.shape, "|term-length=1m", c.subscription)
				s.network.Loss, s.network.Delay = 0.01, 10*time.Millisecond
				s.publisher.size = func() int { return 100 + s.rand.IntN(3000) }
				for _, stage := range []string{"at first", "after the change", "once settled"} {
					s.publisher.quota = 1000
					took := s.catchUp()
					t.Logf("%s: %v", stage, took)
					if took > 4*time.Second {
						t.Errorf("%s, 1.6 MB took %v", stage, took)
					}
					s.disguise(s.hosts[host], s.hosts[host].addr, 7)
				}
				if joins, missed := s.subscribers[1].joins, s.publisher.writer.Log().Missed(); joins != 1 || missed != 0 {
					t.Errorf("%d joins, and %d bytes were missed", joins, missed)
				}
			})
		}
	}
}

//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
	"github.com/aeron/aeron/monitor"
)

// A machine is a driver and a client in a network namespace.
type machine struct {
	driver *peer.Driver
	worker workload.Worker
	v4, v6 string
}

func boot(t *testing.T, with peer.Implementation, ns *netns.Namespace, v4, v6 string) machine {
	d := testenv.Driver(t, with.Driver, ns, "aeron.term.buffer.length=256k")
	return machine{d, startWorker(t, with, d), v4, v6}
}

func (m machine) retransmits(t *testing.T) int64 {
	return must(monitor.New(m.driver.Dir).Counters())(t)[counters.RetransmitsSent].Value
}

func TestUDPBetweenHosts(t *testing.T) {
	eachUpstream(t, []string{peer.JarVar}, func(t *testing.T, theirs peer.Implementation) {
		for _, loss := range []float64{0, 0.02} {
			t.Run(fmt.Sprintf("loss-%g", loss), func(t *testing.T) {
				t.Parallel()
				a, b := testenv.Hosts(t)
				check(t, a.Lose(loss))
				check(t, b.Lose(loss))
				us, them := boot(t, ours, a, netns.AddrA, netns.AddrA6), boot(t, theirs, b, netns.AddrB, netns.AddrB6)
				t.Run("from-us", func(t *testing.T) { sendEveryWay(t, us, them, 20000, loss > 0) })
				t.Run("to-us", func(t *testing.T) { sendEveryWay(t, them, us, 21000, loss > 0) })
				checkNoErrors(t, us.driver)
				checkNoErrors(t, them.driver)
			})
		}
	})
}

func sendEveryWay(t *testing.T, from, to machine, port int, lossy bool) {
	const longest = 32 << 10
	random := rand.New(rand.NewPCG(1, 2))
	mixed := []int{0, longest}
	for range 500 {
		mixed = append(mixed, random.IntN(2<<random.IntN(13)))
	}
	// Each is some 2,000 datagrams, so it is all but certain to meet loss.
	traffic := []struct {
		name  string
		sizes []int
		count int
	}{{"32", []int{32}, 44_000}, {"1344", []int{1344}, 2000}, {"mixed", mixed, 3000}}
	channels := []struct{ name, publish, subscribe string }{
		{"unicast", "endpoint=" + to.v4 + ":%d", "endpoint=" + to.v4 + ":%d"},
		{"ipv6", "endpoint=[" + to.v6 + "]:%d", "endpoint=[" + to.v6 + "]:%d"},
		{"multicast", "endpoint=239.1.1.1:%d|interface=" + from.v4, "endpoint=239.1.1.1:%d|interface=" + to.v4},
		{"ipv6-multicast", "endpoint=[ff05::101]:%d|interface=[" + from.v6 + "]", "endpoint=[ff05::101]:%d|interface=[" + to.v6 + "]"},
		{"multi-destination", "control-mode=dynamic|control=" + from.v4 + ":%d", "endpoint=" + to.v4 + ":0|control=" + from.v4 + ":%d"},
	}
	for _, channel := range channels {
		for _, messages := range traffic {
			port++
			passed := t.Run(channel.name+"/"+messages.name, func(t *testing.T) {
				before := from.retransmits(t)
				exchange(t, workload.Pair{A: from.worker, B: to.worker}, workload.Route{
					Stream:    port,
					Publish:   fmt.Sprintf("aeron:udp?"+channel.publish, port),
					Subscribe: []string{fmt.Sprintf("aeron:udp?"+channel.subscribe, port)},
				}, messages.sizes, messages.count)
				if lossy && from.retransmits(t) == before {
					t.Error("nothing was sent again, so nothing was lost")
				}
			})
			if !passed {
				return // the workers are in no state to go on
			}
		}
	}
}

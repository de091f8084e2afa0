//go:build interop

package interop

import (
	"testing"

	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
)

func TestIPCCarriesEverySize(t *testing.T) {
	eachUpstream(t, []string{peer.JarVar}, func(t *testing.T, theirs peer.Implementation) {
		t.Run("our-driver", func(t *testing.T) { mixClients(t, ours, theirs) })
		t.Run("their-driver", func(t *testing.T) { mixClients(t, theirs, ours) })
	})
}

// mixClients has a guest's clients talk to each other, and to the host's, on the host's driver.
func mixClients(t *testing.T, host, guest peer.Implementation) {
	d := testenv.Driver(t, host.Driver, nil)
	native, first, second := startWorker(t, host, d), startWorker(t, guest, d), startWorker(t, guest, d)
	stream := 0
	route := func(channel string, concurrent bool) workload.Route {
		stream++
		return workload.Route{Stream: stream, Publish: channel, Subscribe: []string{"aeron:ipc"}, Concurrent: concurrent}
	}
	for _, pair := range []workload.Pair{{A: first, B: second}, {A: first, B: native}, {A: native, B: first}} {
		// Every size that 64 KiB terms allow, some 60 terms at a time.
		const parts, longest = 9, 8192
		for part := range parts {
			var sizes []int
			for size := part; size <= longest; size += parts {
				sizes = append(sizes, size)
			}
			exchange(t, pair, route("aeron:ipc?term-length=64k", part%2 == 1), sizes, len(sizes))
		}
		edges := []int{0, 1, 31, 32, 33, 1375, 1376, 1377, 2752, 2753, 128<<10 - 1, 128 << 10}
		for _, concurrent := range []bool{false, true} {
			exchange(t, pair, route("aeron:ipc?term-length=1m", concurrent), edges, 30*len(edges))
		}
	}
	checkNoErrors(t, d)
}

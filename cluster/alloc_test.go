//go:build !race

package cluster_test

import (
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
)

// Under the race detector, the iterator over a subscription's images is not inlined, and so allocates.
func TestARoundTripAllocatesNothing(t *testing.T) {
	w := newSerialWorld(t, 1)
	m := w.members[0]
	m.listen("aeron:ipc")
	w.cfg = cluster.Config{IngressChannel: "aeron:ipc?term-length=64k", EgressChannel: "aeron:ipc?term-length=64k"}
	s := w.open()
	var (
		request aeron.Message
		buffer  = make([]byte, 100)
	)
	echo := func() {
		for w.ok(m.ingress.Receive(w.ctx, &request)); len(request.Data) < len(buffer); { // skips keep-alives
			w.ok(m.ingress.Receive(w.ctx, &request))
		}
		_, err := m.egress.Send(w.ctx, request.Data)
		w.ok(err)
	}
	if n := testing.AllocsPerRun(1000, func() {
		w.ok(s.Send(w.ctx, buffer))
		echo()
		_, err := s.Receive(w.ctx, buffer)
		w.ok(err)

		claim, err := s.TryClaim(len(buffer))
		w.ok(err)
		w.ok(claim.Commit())
		echo()
		for n := 0; n == 0; w.ok(err) {
			n, err = s.Poll(func([]byte) error { return nil }, 1)
		}
	}); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

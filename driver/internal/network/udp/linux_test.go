//go:build linux && !portable

package udp

import (
	"slices"
	"testing"
)

func TestSendAndReceiveAllocateNothing(t *testing.T) {
	from, to := open(t, System, Options{Bind: loopback}), open(t, System, Options{Bind: loopback, Timestamps: true})
	datagrams := slices.Repeat([][]byte{make([]byte, 1408)}, 10)
	if n := testing.AllocsPerRun(100, func() {
		_, _ = from.Send(to.LocalAddr(), datagrams)
		to.Receive(&to.batch)
	}); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

package simnet

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
)

func TestFlowsShareALinkAndDoNotDelayTheWayBack(t *testing.T) {
	c := new(clock.Fake)
	n := New(c, rand.New(rand.NewPCG(1, 1)))
	a, b := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	forth, _ := n.Shape(a, b, linkmodel.Config{Rate: 8 * linkmodel.Mbit, Delay: 10 * time.Millisecond, Queue: 3000})
	open := func(host netip.Addr) udp.Socket {
		s, err := n.Host(host).Open(udp.Options{Bind: netip.AddrPortFrom(host, 0)})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	first, second, far := open(a), open(a), open(b)
	d := make([]byte, 1000-Overhead)
	_, _ = first.Send(far.LocalAddr(), [][]byte{d, d})
	_, _ = second.Send(far.LocalAddr(), [][]byte{d, d})
	_, _ = far.Send(first.LocalAddr(), [][]byte{d})

	c.Advance(11 * time.Millisecond)
	n.Deliver()
	if there, back := len(far.Receive(nil)), len(first.Receive(nil)); there != 1 || back != 1 {
		t.Errorf("after 11 ms, %d datagrams have arrived and %d have come back, want 1 and 1", there, back)
	}
	c.Advance(time.Second)
	if later := n.Deliver(); later != 2 || forth.Dropped != 1 {
		t.Errorf("%d more arrived and %d were dropped, want 2 and 1", later, forth.Dropped)
	}
}

//go:build !portable

package udp

import (
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func TestOffloadSurvivesAKernelThatRefuses64Segments(t *testing.T) {
	const size, udpHeader = 512, 8
	s := &socket{offload: offloadLimits{size: maxJoined / 2, count: maxSegments}}
	var accepted []int
	refusals := 0
	oldKernel := func([]mmsghdr) (int, unix.Errno) {
		first := s.out.runs[0]
		if udpHeader+first.count*size > 64*size {
			refusals++
			return 0, unix.EINVAL
		}
		accepted = append(accepted, first.count)
		return 1, 0
	}
	for range 2 {
		if n, err := s.send(loopback, slices.Repeat([][]byte{make([]byte, size)}, 70), oldKernel); n != 70 || err != nil {
			t.Fatal(n, err)
		}
	}
	if !slices.Equal(accepted, []int{63, 7, 63, 7}) || refusals != 1 {
		t.Fatalf("after %d refusals the kernel took buffers of %v datagrams", refusals, accepted)
	}
}

func TestIPv6GroupsStayApartWithoutMulticastAll(t *testing.T) {
	ns := testenv.Isolate(t)
	if ns == nil {
		return
	}
	if err := netns.Link(ns, testenv.Namespace(t)); err != nil {
		t.Fatal(err)
	}
	ipv6MulticastAll = 9999 // no kernel knows this option
	device, err := InterfaceIn(netip.MustParsePrefix(netns.AddrA6+"/128"), true)
	if err != nil {
		t.Fatal(err)
	}
	a, b := netip.MustParseAddrPort("[ff05::1:1]:4000"), netip.MustParseAddrPort("[ff05::1:3]:4000")
	member := func(group netip.AddrPort) *peer { return open(t, System, Options{Bind: group, Interface: device}) }
	sender, inA, inB := member(ControlGroup(a)), member(a), member(b)
	sender.pass(a, inA, []byte("a1"), []byte("a2"))
	sender.pass(b, inB, []byte("b"))
	inA.pass(ControlGroup(a), sender, []byte("status"))
	sender.pass(a, inA, []byte("a3"))

	alone := member(netip.MustParseAddrPort("[ff05::1:5]:4001"))
	sender.pass(netip.AddrPortFrom(device.Addr, 4001), alone, []byte("unicast"))
}

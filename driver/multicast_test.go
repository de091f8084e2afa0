package driver_test

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func TestMulticastLeavesTheHostUnlessTTLIsZero(t *testing.T) {
	host := testenv.Isolate(t)
	if host == nil {
		return
	}
	neighbour := testenv.Namespace(t)
	check(t, netns.Link(host, neighbour))
	client, ctx := connect(t, launch(t, driver.Config{})), patient(t)

	for local, groups := range map[string][2]string{
		netns.AddrA:              {"239.1.1.1:4000", "239.1.1.2:4000"},
		"[" + netns.AddrA6 + "]": {"[ff05::1:1]:4002", "[ff05::1:2]:4002"},
	} {
		// The neighbour listens to the data group and to its control group.
		listeners := map[string]*net.UDPConn{}
		for _, group := range groups {
			check(t, neighbour.Do(func() (err error) {
				listeners[group], err = net.ListenMulticastUDP("udp", must(net.InterfaceByName(netns.Device)), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(group)))
				return err
			}))
			defer listeners[group].Close()
		}
		hears := func(group string, wait time.Duration) bool {
			check(t, listeners[group].SetReadDeadline(time.Now().Add(wait)))
			_, err := listeners[group].Read(make([]byte, 2048))
			return err == nil
		}

		channel := fmt.Sprintf("aeron:udp?endpoint=%s|interface=%s", groups[0], local)
		pub := must(client.AddPublication(ctx, channel+"|ttl=0", 1))
		if hears(groups[0], 150*time.Millisecond) {
			t.Fatalf("%s: a publication with ttl=0 and no subscriber was heard on the link", groups[0])
		}
		relay(t, pub, "for this host", must(client.AddSubscription(ctx, channel+"|ttl=0", 1)))
		for _, group := range groups {
			if hears(group, 50*time.Millisecond) {
				t.Fatalf("%s: a stream with ttl=0 was heard on the link", group)
			}
		}

		if _, err := client.AddPublication(ctx, channel, 2); err == nil || !strings.Contains(err.Error(), "ttl") {
			t.Fatalf("%s: sharing the socket with no ttl gave %v", groups[0], err)
		}
		other := connect(t, launch(t, driver.Config{}))
		must(other.AddPublication(ctx, channel, 2))
		if !hears(groups[0], time.Minute) {
			t.Fatalf("%s: a publication with no ttl did not reach the link", groups[0])
		}
	}
}

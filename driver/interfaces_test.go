package driver_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func TestMulticastUsesTheRoutedInterfaceAndSurvivesItsDeletion(t *testing.T) {
	t.Parallel()
	host := testenv.Isolate(t)
	if host == nil {
		return
	}
	neighbour := testenv.Namespace(t)
	plugIn := func() {
		check(t, netns.Link(host, neighbour))
		check(t, host.IP("route add multicast ff05::/16 dev eth0 table local"))
	}
	plugIn()
	check(t, host.IP("link add docker0 type veth peer name inner", "address add 172.17.0.1/28 dev docker0",
		"address add fd00::1/80 dev docker0 nodad", "link set docker0 up", "link set inner up"))
	client, ctx := connect(t, launch(t, driver.Config{})), patient(t)

	onTheLink := func(group string) {
		t.Helper()
		var listener *net.UDPConn
		check(t, neighbour.Do(func() (err error) {
			listener, err = net.ListenMulticastUDP("udp", must(net.InterfaceByName(netns.Device)), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(group)))
			return err
		}))
		defer listener.Close()
		check(t, listener.SetReadDeadline(time.Now().Add(time.Minute)))
		must(listener.Read(make([]byte, 2048)))
	}
	var checks []func()
	for group, option := range map[string]string{
		"239.1.1.1:4000": "", "239.1.1.3:4002": "|interface=192.0.2.0/24", "[ff05::1:1]:4004": "", "[ff05::1:3]:4006": "|interface=[2001:db8::1]",
	} {
		channel, stream := "aeron:udp?endpoint="+group+option, int32(1)
		pub, sub := must(client.AddPublication(ctx, channel, stream)), must(client.AddSubscription(ctx, channel, stream))
		checks = append(checks, func() {
			onTheLink(group)
			relay(t, pub, "the same stream", sub)
			stream++
			relay(t, must(client.AddPublication(ctx, channel, stream)), "a new stream", must(client.AddSubscription(ctx, channel, stream)))
		})
	}
	for round := range 3 {
		if round > 0 {
			check(t, host.IP("link delete eth0"))
			plugIn()
		}
		for _, check := range checks {
			check()
		}
	}
}

func TestAddressFamiliesMix(t *testing.T) {
	t.Parallel()
	if testenv.Isolate(t) == nil {
		return
	}
	var names hosts
	names.set("six", "::1")
	client, ctx := connect(t, launch(t, driver.Config{LookupHost: names.lookup})), patient(t)
	for _, c := range []struct{ publication, destination, subscription string }{
		{"control=six:5000|control-mode=dynamic", "", "endpoint=:0|control=six:5000"},
		{"control=[::]:5001|control-mode=dynamic", "", "endpoint=:0|control=127.0.0.2:5001"},
		{"endpoint=127.0.0.1:4000", "", "endpoint=[::]:4000"},
		{"control-mode=manual", "endpoint=[::1]:4001", "endpoint=[::1]:4001"},
	} {
		pub := must(client.AddPublication(ctx, "aeron:udp?"+c.publication, 1))
		if c.destination != "" {
			check(t, pub.AddDestination(ctx, "aeron:udp?"+c.destination))
		}
		relay(t, pub, c.publication, must(client.AddSubscription(ctx, "aeron:udp?"+c.subscription, 1)))
	}
}

// A stateful firewall lets in only the replies that come from the address that was asked.
func TestRepliesPassAStatefulFirewall(t *testing.T) {
	t.Parallel()
	host := testenv.Isolate(t)
	if host == nil {
		return
	}
	check(t, host.Filter("udp sport { 4000, 5000 } ip saddr != 127.0.0.2 drop"))
	client, ctx := connect(t, launch(t, driver.Config{})), patient(t)
	for publication, subscription := range map[string]string{
		"endpoint=127.0.0.2:4000":                   "endpoint=0.0.0.0:4000",
		"control=0.0.0.0:5000|control-mode=dynamic": "endpoint=:0|control=127.0.0.2:5000",
	} {
		relay(t, must(client.AddPublication(ctx, "aeron:udp?"+publication, 1)), publication, must(client.AddSubscription(ctx, "aeron:udp?"+subscription, 1)))
	}
}

func TestSendGivesTheErrorOfTheDriversSends(t *testing.T) {
	t.Parallel()
	if testenv.Isolate(t) == nil {
		return
	}
	client := connect(t, launch(t, driver.Config{}))
	pub := must(client.AddPublication(patient(t), "aeron:udp?endpoint="+netns.AddrB+":4000", 1)) // there is no route
	eventually(t, "the cause", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		_, err := pub.Send(ctx, []byte("lost"))
		return strings.Contains(fmt.Sprint(err), "the system refuses to send: network is unreachable")
	})
}

func TestLongMessagesCrossAPathThatDropsLongPackets(t *testing.T) {
	t.Parallel()
	host := testenv.Isolate(t)
	if host == nil {
		return
	}
	check(t, host.IP("link set lo gso_max_segs 1")) // so that the filter sees single datagrams
	check(t, host.Filter("ip length > 1300 drop"))
	for channel, cfg := range map[string]driver.Config{
		"aeron:udp?endpoint=127.0.0.1:4000": {},
		"aeron:udp?endpoint=127.0.0.1:4001": {TLS: aerontest.TLSConfig(t, "secure")},
	} {
		client, ctx := connect(t, launch(t, cfg)), patient(t)
		pub, sub := must(client.AddPublication(ctx, channel, 1)), must(client.AddSubscription(ctx, channel, 1))
		for i := range 100 {
			relay(t, pub, fmt.Sprintf("%4000d", i), sub)
		}
	}
}

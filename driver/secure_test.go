package driver_test

import (
	"bytes"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/monitor"
)

func launchSecure(t *testing.T, name string) *driver.Driver {
	return launch(t, driver.Config{TLS: aerontest.TLSConfig(t, name)})
}

func tlsCount(d *driver.Driver, name string) int64 {
	for _, c := range must(monitor.New(d.Dir()).Counters()) {
		if c.Name == name {
			return c.Value
		}
	}
	return -1
}

func checkQuiet(t *testing.T, drivers ...*driver.Driver) {
	t.Helper()
	for _, d := range drivers {
		if logged := must(monitor.New(d.Dir()).Errors()); len(logged) > 0 || tlsCount(d, "dropped_plain") != 0 {
			t.Errorf("a driver dropped %d plain datagrams, and logged %+v", tlsCount(d, "dropped_plain"), logged)
		}
	}
}

func TestEveryKindOfChannelIsSecure(t *testing.T) {
	if testenv.Isolate(t) == nil {
		return
	}
	ctx, drivers := patient(t), []*driver.Driver{launchSecure(t, "london"), launchSecure(t, "paris"), launchSecure(t, "rome")}
	london, paris, rome := connect(t, drivers[0]), connect(t, drivers[1]), connect(t, drivers[2])
	at := func(port int) string { return fmt.Sprint("aeron:udp?endpoint=127.0.0.1:", port) }
	carry := func(pub *aeron.Publication, from string, subs ...*aeron.Subscription) {
		t.Helper()
		for i := range 20 {
			relay(t, pub, strings.Repeat("x", 400*i), subs...)
		}
		for _, sub := range subs {
			if name := sub.ImageBySessionID(pub.SessionID()).PeerName(); name != from {
				t.Errorf("%s: the peer is %q, want %q", pub.Channel(), name, from)
			}
		}
	}
	toBoth := func(pub *aeron.Publication, forParis, forRome string) {
		t.Helper()
		carry(pub, "london", must(paris.AddSubscription(ctx, forParis, 1)), must(rome.AddSubscription(ctx, forRome, 1)))
	}

	for _, channel := range []string{at(4000) + "|ats=true", "aeron:udp?endpoint=[::1]:4001"} {
		carry(must(london.AddPublication(ctx, channel, 1)), "london", must(paris.AddSubscription(ctx, channel, 1)))
	}

	const group = "aeron:udp?endpoint=239.1.1.1:4002|interface=127.0.0.1"
	toBoth(must(london.AddPublication(ctx, group+"|fc=min", 1)), group, group)

	const control = "|control=127.0.0.1:4003"
	toBoth(must(london.AddPublication(ctx, "aeron:udp?control-mode=dynamic|fc=min"+control, 1)), at(0)+control, at(0)+control)

	manual, merged := must(london.AddPublication(ctx, "aeron:udp?control-mode=manual|fc=min", 1)), must(paris.AddSubscription(ctx, "aeron:udp?control-mode=manual", 1))
	for _, port := range []int{4004, 4005} {
		check(t, manual.AddDestination(ctx, at(port)))
		check(t, merged.AddDestination(ctx, at(port)))
	}
	carry(manual, "london", merged)
	eventually(t, "both paths", func() bool { return merged.ImageBySessionID(manual.SessionID()).ActiveTransportCount() == 2 })

	const responses = "aeron:udp?control-mode=response|control=127.0.0.1:4006"
	replies, incoming := must(london.AddSubscription(ctx, responses, 2)), must(paris.AddSubscription(ctx, at(4007), 1))
	request := must(london.AddPublication(ctx, fmt.Sprint(at(4007), "|response-correlation-id=", replies.RegistrationID()), 1))
	carry(request, "london", incoming)
	image := incoming.ImageBySessionID(request.SessionID())
	carry(must(paris.AddPublication(ctx, fmt.Sprint(responses, "|response-correlation-id=", image.CorrelationID()), 2)), "paris", replies)
	checkQuiet(t, drivers...)
}

func TestGossipIsSecure(t *testing.T) {
	seed := aerontest.FreeAddress(t)
	gossiper := func(name, address string, secure bool) *driver.Driver {
		cfg := driver.Config{
			ResolverName: name, ResolverInterface: address, ResolverBootstrap: []string{seed},
			ResolverSelfInterval: 20 * time.Millisecond, LookupHost: new(hosts).lookup,
		}
		if secure {
			cfg.TLS = aerontest.TLSConfig(t, name)
		}
		return launch(t, cfg)
	}
	london, paris := gossiper("london", seed, true), gossiper("paris", "127.0.0.1:0", true)
	gossiper("stranger", "127.0.0.1:0", false)
	resolves := func(client *aeron.Client, name string) bool {
		_, err := client.AddSubscription(patient(t), "aeron:udp?endpoint="+name+":0", 1)
		return err == nil
	}
	inLondon, inParis := connect(t, london), connect(t, paris)
	eventually(t, "the names", func() bool { return resolves(inLondon, "paris") && resolves(inParis, "london") })
	eventually(t, "plain gossip", func() bool { return tlsCount(london, "dropped_plain") > 0 })
	if resolves(inLondon, "stranger") {
		t.Error("a name was learnt from plain text")
	}
}

// tapped returns the address of a relay to target, which counts the datagrams that hold text.
func tapped(t *testing.T, target, text string) (address string, sightings *atomic.Int64) {
	conn, to := must(net.ListenPacket("udp", "127.0.0.1:0")), must(net.ResolveUDPAddr("udp", target))
	t.Cleanup(func() { conn.Close() })
	sightings = new(atomic.Int64)
	go func() {
		var back net.Addr = to
		for buffer := make([]byte, 2048); ; {
			n, from, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			if bytes.Contains(buffer[:n], []byte(text)) {
				sightings.Add(1)
			}
			next := back
			if from.String() != target {
				back, next = from, to
			}
			_, _ = conn.WriteTo(buffer[:n], next) // the drivers repair any loss
		}
	}()
	return conn.LocalAddr().String(), sightings
}

func TestOnlyATSFalseShowsThePayload(t *testing.T) {
	ctx, london := patient(t), connect(t, launchSecure(t, "london"))
	for _, c := range []struct {
		options  string
		receiver *driver.Driver
	}{{"", launchSecure(t, "paris")}, {"|ats=false", launch(t, driver.Config{})}} {
		target := aerontest.FreeAddress(t)
		sub := must(connect(t, c.receiver).AddSubscription(ctx, "aeron:udp?endpoint="+target, 1))
		address, sightings := tapped(t, target, "attack at dawn")
		pub := must(london.AddPublication(ctx, "aeron:udp?endpoint="+address+c.options, 1))
		relay(t, pub, "attack at dawn", sub)
		plain, name := c.options != "", sub.ImageBySessionID(pub.SessionID()).PeerName()
		if sightings.Load() > 0 != plain || name == "" != plain {
			t.Errorf("with %q the payload was seen %d times, and the peer is %q", c.options, sightings.Load(), name)
		}
	}
}

func TestChannelsThatCannotBeSecuredAreRefused(t *testing.T) {
	ctx, channel := patient(t), aerontest.UDPChannel(t)
	secure, plain := connect(t, launchSecure(t, "london")), connect(t, launch(t, driver.Config{}))
	refused := func(want string) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	refused("no TLS credentials")(plain.AddPublication(ctx, channel+"|ats=true", 1))
	refused("no room for encryption")(secure.AddPublication(ctx, channel+"|term-length=1m|mtu=65504", 1))
	must(secure.AddPublication(ctx, channel+"|ats=false|tags=7", 1))
	must(secure.AddSubscription(ctx, channel+"|ats=false", 1))
	refused("ats=true")(secure.AddPublication(ctx, channel, 2))
	refused("ats=true")(secure.AddPublication(ctx, "aeron:udp?tags=7", 2))
	refused("ats=true")(secure.AddSubscription(ctx, channel, 2))
	manual := must(secure.AddPublication(ctx, "aeron:udp?control-mode=manual", 1))
	refused("ats=false")(nil, manual.AddDestination(ctx, channel+"|ats=false"))
	refused("ats=false")(nil, must(secure.AddSubscription(ctx, "aeron:udp?control-mode=manual", 1)).AddDestination(ctx, channel+"|ats=false"))

	for want, cfg := range map[string]driver.Config{
		"needs all of aeron.tls.ca": {TLSCert: "host.pem", TLSKey: "host.key"},
		"encryption needs":          {TLSAllow: []string{"paris"}},
		"both are set":              {TLS: aerontest.TLSConfig(t, "london"), TLSCA: "ca.pem"},
		"missing-ca.pem":            {TLSCA: "missing-ca.pem", TLSCert: "host.pem", TLSKey: "host.key"},
	} {
		cfg.Dir = filepath.Join(scratch(t), "driver")
		refused(want)(driver.Launch(ctx, cfg))
	}
}

func TestASecureStreamResumesAfterARestart(t *testing.T) {
	t.Parallel()
	ctx, channel, paris := patient(t), aerontest.UDPChannel(t), aerontest.StartSecure(t, "paris")
	pub := must(aerontest.StartSecure(t, "london").Client().AddPublication(ctx, channel, 1))
	relay(t, pub, "before", must(paris.Client().AddSubscription(ctx, channel, 1)))
	check(t, pub.Flush(ctx))
	paris.Restart()
	relay(t, pub, "after", must(paris.Client().AddSubscription(ctx, channel, 1)))
}

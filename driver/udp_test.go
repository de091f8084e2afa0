package driver_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/wire"
)

func TestTakenPortIsRefusedUntilItIsFree(t *testing.T) {
	d := aerontest.Start(t)
	client, ctx, address := d.Client(), patient(t), aerontest.FreeAddress(t)
	channel := "aeron:udp?term-length=64k|endpoint=" + address
	squatter := must(net.ListenPacket("udp", address))
	for range 2 {
		_, err := client.AddSubscription(ctx, channel, 1)
		if refusal := (*aeron.DriverError)(nil); !errors.As(err, &refusal) || !strings.Contains(refusal.Message, "Address already in use") {
			t.Fatalf("the add returned %v", err)
		}
	}
	d.CheckClosed()
	check(t, squatter.Close())
	relay(t, must(client.AddPublication(ctx, channel, 1)), "hello", must(client.AddSubscription(ctx, channel, 1)))
}

func TestSlowNameHoldsUpNothingElse(t *testing.T) {
	var names hosts
	names.set("quick", "127.0.0.1")
	d := launch(t, driver.Config{LookupHost: names.lookup})
	client, ctx := connect(t, d), patient(t)
	slow := client.AsyncAddPublication("aeron:udp?endpoint=slow:9", 1)
	sub := must(client.AddSubscription(ctx, "aeron:udp?endpoint=quick:0", 1))
	pub := must(client.AddPublication(ctx, "aeron:udp?control-mode=manual", 1))
	pub.AsyncAddDestination("aeron:udp?endpoint=slow:10")
	check(t, pub.AddDestination(ctx, "aeron:udp?endpoint="+sub.LocalAddresses()[0]))
	relay(t, pub, "hello", sub)
	if _, done, err := slow.Poll(); done {
		t.Fatalf("the slow add ended with %v", err)
	}
	check(t, d.Close())
}

func TestGroupsThatShareAPortStayApart(t *testing.T) {
	if testenv.Isolate(t) == nil {
		return
	}
	client, ctx := connect(t, launch(t, driver.Config{})), patient(t)
	groups := []string{"aeron:udp?endpoint=224.20.30.39:4000|interface=127.0.0.1", "aeron:udp?endpoint=224.20.30.41:4000"}
	var subs []*aeron.Subscription
	for _, group := range groups {
		subs = append(subs, must(client.AddSubscription(ctx, group, 1)))
	}
	for i, group := range groups {
		relay(t, must(client.AddPublication(ctx, group, 1)), group, subs[i])
	}
	if subs[0].ImageCount() != 1 || subs[1].ImageCount() != 1 {
		t.Fatalf("the groups have %d and %d images", subs[0].ImageCount(), subs[1].ImageCount())
	}
	if _, err := client.AddSubscription(ctx, "aeron:udp?endpoint=224.20.30.40:4000", 1); err == nil || !strings.Contains(err.Error(), "odd") {
		t.Fatalf("an even group gave %v", err)
	}
}

func TestSpyMatchesAnotherSpelling(t *testing.T) {
	var names hosts
	names.set("localhost", "127.0.0.1")
	client, ctx, address := connect(t, launch(t, driver.Config{LookupHost: names.lookup})), patient(t), aerontest.FreeAddress(t)
	spy := must(client.AddSubscription(ctx, "aeron-spy:aeron:udp?endpoint="+strings.Replace(address, "127.0.0.1", "localhost", 1), 1))
	relay(t, must(client.AddPublication(ctx, "aeron:udp?ssc=true|endpoint="+address, 1)), "hello", spy)
}

func TestSlowConsumerOfACastLosesNothing(t *testing.T) {
	client, ctx, control := connect(t, launch(t, driver.Config{})), patient(t), aerontest.FreeAddress(t)
	pub := must(client.AddPublication(ctx, "aeron:udp?control-mode=dynamic|control="+control, 1))
	subscribe := func() *aeron.Subscription {
		return must(client.AddSubscription(ctx, "aeron:udp?endpoint=127.0.0.1:0|control="+control, 1))
	}
	fast, slow := subscribe(), subscribe()
	relay(t, pub, "both are here", fast, slow)

	const messages = 1000 // several laps of the log
	results := make(chan error, 3)
	go func() {
		var err error
		for i := 0; i < messages && err == nil; i++ {
			_, err = pub.Send(ctx, fmt.Appendf(nil, "%1000d", i))
		}
		results <- err
	}()
	for sub, pause := range map[*aeron.Subscription]time.Duration{fast: 0, slow: 20 * time.Millisecond} {
		go func() {
			var m aeron.Message
			for i := range messages {
				if err := sub.Receive(ctx, &m); err != nil || strings.TrimSpace(string(m.Data)) != fmt.Sprint(i) {
					results <- errors.Join(fmt.Errorf("message %d is missing", i), err)
					return
				}
				if i%100 == 0 {
					time.Sleep(pause)
				}
			}
			results <- nil
		}()
	}
	check(t, errors.Join(<-results, <-results, <-results))
}

func TestResponsesResumeAfterTheServerRestarts(t *testing.T) {
	ctx := patient(t)
	requests, responses := aerontest.UDPChannel(t), "aeron:udp?control-mode=response|control="+aerontest.FreeAddress(t)
	client := connect(t, launch(t, driver.Config{}))
	replies := must(client.AddSubscription(ctx, responses, 2))
	request := must(client.AddPublication(ctx, fmt.Sprint(requests, "|response-correlation-id=", replies.RegistrationID()), 1))
	for life := range 2 {
		d := launch(t, driver.Config{})
		server := connect(t, d)
		incoming := must(server.AddSubscription(ctx, requests, 1))
		relay(t, request, "ping", incoming)
		image := incoming.ImageBySessionID(request.SessionID())
		reply := must(server.AddPublication(ctx, fmt.Sprint(responses, "|response-correlation-id=", image.CorrelationID()), 2))
		relay(t, reply, fmt.Sprint("pong ", life), replies)
		check(t, d.Abort())
	}
}

func TestTimestampsAreWrittenWhereAsked(t *testing.T) {
	client, ctx, channel := connect(t, launch(t, driver.Config{})), patient(t), aerontest.UDPChannel(t)
	sub := must(client.AddSubscription(ctx, channel+"|media-rcv-ts-offset=0|channel-rcv-ts-offset=8", 1))
	pub := must(client.AddPublication(ctx, channel+"|channel-snd-ts-offset=reserved", 1))
	must(pub.Send(ctx, []byte("................kept")))
	var m aeron.Message
	check(t, sub.Receive(ctx, &m))
	for name, ns := range map[string]int64{
		"send": m.ReservedValue, "media": int64(binary.LittleEndian.Uint64(m.Data)), "receive": int64(binary.LittleEndian.Uint64(m.Data[8:])),
	} {
		if at := time.Unix(0, ns); time.Since(at).Abs() > time.Hour {
			t.Errorf("the %s timestamp is %v", name, at)
		}
	}
	if rest := string(m.Data[16:]); rest != "kept" {
		t.Errorf("the rest of the message is %q", rest)
	}
}

func TestFlushAndCloseReportWhatARejoinSkipped(t *testing.T) {
	d, ctx := launch(t, driver.Config{ConnectionTimeout: time.Minute}), patient(t)
	peer := must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { peer.Close() })
	check(t, peer.SetDeadline(time.Now().Add(time.Minute)))
	client, channel := connect(t, d), "aeron:udp?endpoint="+peer.LocalAddr().String()
	pub := must(client.AddPublication(ctx, channel, 1))

	var sender net.Addr
	await := func(wanted func([]byte) bool) {
		for b := make([]byte, 2048); ; {
			n, from, err := peer.ReadFrom(b)
			check(t, err)
			if sender = from; wanted(b[:n]) {
				return
			}
		}
	}
	status := wire.Status{Stream: wire.Stream{SessionID: pub.SessionID(), StreamID: 1}, ReceiverID: wire.ExactReceiverID(1), Window: 4096}
	join := func(position int32) {
		await(func(b []byte) bool {
			setup, ok := wire.ParseSetup(b)
			status.TermID, status.TermOffset = setup.TermID, setup.TermOffset
			return ok && setup.TermOffset == position
		})
		must(peer.WriteTo(status.Append(nil), sender))
	}
	join(0)
	must(pub.Send(ctx, []byte("lost")))
	await(func(b []byte) bool { return strings.Contains(string(b), "lost") })
	time.Sleep(400 * time.Millisecond) // an image falls silent before it ends
	request := status
	request.WantsSetup = true
	must(peer.WriteTo(request.Append(nil), sender))
	join(64)

	err := pub.Flush(ctx)
	if gap, ok := errors.AsType[*aeron.GapError](err); !ok || gap.Bytes != 64 {
		t.Errorf("Flush returned %v", err)
	}
	check(t, pub.Flush(ctx))
	check(t, must(client.AddPublication(ctx, channel, 1)).Flush(ctx))
	if err := d.Close(); !errors.Is(err, driver.ErrUndelivered) || !strings.Contains(err.Error(), "64 bytes") {
		t.Errorf("Close returned %v", err)
	}
}

func TestRefusedSenderIsToldWhy(t *testing.T) {
	for cause, c := range map[string]struct {
		cfg    driver.Config
		params string
	}{
		"aeron.driver.image.memory.limit":      {cfg: driver.Config{MaxImageMemory: 256 << 10}},
		"aeron.driver.image.term.length.limit": {cfg: driver.Config{MaxImageTermLength: 64 << 10}},
		"raise rcv-wnd":                        {params: "|rcv-wnd=1376"},
	} {
		t.Run(cause, func(t *testing.T) {
			ctx, channel := patient(t), "aeron:udp?term-length=128k|endpoint="+aerontest.FreeAddress(t)
			must(connect(t, launch(t, c.cfg)).AddSubscription(ctx, channel+c.params, 1))
			sending := launch(t, driver.Config{})
			for range 2 { // the second publisher joins a log that was refused already
				pub := must(connect(t, sending).AddPublication(ctx, channel, 1))
				eventually(t, "Send names the cause", func() bool {
					brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
					defer cancel()
					_, err := pub.Send(brief, []byte("hello"))
					return errors.Is(err, aeron.ErrNotConnected) && strings.Contains(err.Error(), cause)
				})
			}
		})
	}
}

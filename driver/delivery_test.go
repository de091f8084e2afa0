package driver_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/wire"
	"github.com/aeron/aeron/monitor"
)

// proxy passes datagrams between a sender and a receiver on loopback.
type proxy struct {
	// channel leads to the receiver, whose own channel is behind.
	channel, behind string
	cut             atomic.Bool
}

// newProxy returns a proxy that lets the stream advance by a kilobyte in each interval, and drops the data beyond.
func newProxy(t *testing.T, interval time.Duration) *proxy {
	conn := must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	receiver := netip.MustParseAddrPort(aerontest.FreeAddress(t))
	p := &proxy{channel: "aeron:udp?endpoint=" + conn.LocalAddr().String(), behind: "aeron:udp?endpoint=" + receiver.String()}
	var running sync.WaitGroup
	t.Cleanup(func() { conn.Close(); running.Wait() })
	running.Go(func() {
		var (
			sender  netip.AddrPort
			firstAt time.Time // of the first data
		)
		for b := make([]byte, 2048); ; {
			n, from, err := conn.ReadFromUDPAddrPort(b)
			if err != nil {
				return
			}
			to := sender
			if from != receiver {
				sender, to = from, receiver
			}
			if p.cut.Load() {
				continue
			}
			const typeAt, termOffsetAt = 6, 8
			if n > 1000 && binary.LittleEndian.Uint16(b[typeAt:]) != uint16(wire.TypeRTT) {
				firstAt = cmp.Or(firstAt, time.Now())
				if kilobytes := binary.LittleEndian.Uint32(b[termOffsetAt:]) / 1000; time.Since(firstAt) < time.Duration(kilobytes)*interval {
					continue
				}
			}
			_, _ = conn.WriteToUDPAddrPort(b[:n], to) // a failure is one more loss
		}
	})
	return p
}

func TestCloseWaitsForASlowPath(t *testing.T) {
	t.Parallel()
	// The transfer takes longer than both timeouts, and fits in the window of a subscriber that does not read yet.
	const messages, interval, timeout = 30, 125 * time.Millisecond, 3 * time.Second
	ctx, path := patient(t), newProxy(t, interval)
	sub := must(connect(t, launch(t, driver.Config{})).AddSubscription(ctx, path.behind, 1))
	sending := launch(t, driver.Config{PublicationLinger: timeout, DrainTimeout: timeout})
	client := connect(t, sending)
	pub := must(client.AddPublication(ctx, path.channel, 1))
	for range messages {
		must(pub.Send(ctx, make([]byte, 1000)))
	}
	check(t, errors.Join(client.Close(), sending.Close()))
	for range messages {
		check(t, sub.Receive(ctx, new(aeron.Message)))
	}
}

func TestDriverLogsAPublicationThatGaveUp(t *testing.T) {
	ctx, path := patient(t), newProxy(t, 0)
	sub := must(connect(t, launch(t, driver.Config{})).AddSubscription(ctx, path.behind, 1))
	sending := launch(t, driver.Config{PublicationLinger: time.Millisecond})
	client := connect(t, sending)
	pub := must(client.AddPublication(ctx, path.channel, 1))
	relay(t, pub, "arrives", sub)
	check(t, pub.Flush(ctx))
	path.cut.Store(true)
	must(pub.Send(ctx, []byte("lost")))
	check(t, client.Close())
	eventually(t, "an entry in the error log", func() bool {
		entries := must(monitor.New(sending.Dir()).Errors())
		return strings.Contains(fmt.Sprint(entries), "messages were not delivered")
	})
	if err := sending.Close(); !errors.Is(err, driver.ErrUndelivered) || !strings.Contains(err.Error(), "64 bytes") {
		t.Errorf("Close returned %v", err)
	}
}

func TestBothEndsReportWhatAGroupMemberMissed(t *testing.T) {
	t.Parallel()
	ctx, path, direct := patient(t), newProxy(t, 0), aerontest.UDPChannel(t)
	client := connect(t, launch(t, driver.Config{ConnectionTimeout: 2 * time.Second, ImageLivenessTimeout: time.Hour}))
	steady, member := must(client.AddSubscription(ctx, direct, 1)), must(client.AddSubscription(ctx, path.behind, 1))
	pub := must(client.AddPublication(ctx, "aeron:udp?control-mode=manual|fc=min,t:2s", 1))
	check(t, errors.Join(pub.AddDestination(ctx, direct), pub.AddDestination(ctx, path.channel)))
	relay(t, pub, "both are here", steady, member)
	check(t, pub.Flush(ctx))

	path.cut.Store(true)
	for range 100 { // more than can be repaired
		relay(t, pub, fmt.Sprintf("%1000s", ""), steady)
	}
	if err := pub.Flush(ctx); !errors.As(err, new(*aeron.GapError)) {
		t.Errorf("Flush returned %v", err)
	}
	first := member.ImageBySessionID(pub.SessionID())
	path.cut.Store(false)
	if err := member.Receive(ctx, new(aeron.Message)); !errors.As(err, new(*aeron.GapError)) {
		t.Errorf("Receive returned %v", err)
	}
	eventually(t, "the member to rejoin", func() bool {
		image := member.ImageBySessionID(pub.SessionID())
		return image != nil && image != first
	})
}

func TestFlushAndCloseReportWhatTheLastSubscriberLeftUnread(t *testing.T) {
	ctx, channel, sending := patient(t), aerontest.UDPChannel(t), launch(t, driver.Config{})
	sub := must(connect(t, launch(t, driver.Config{})).AddSubscription(ctx, channel, 1))
	pub := must(connect(t, sending).AddPublication(ctx, channel, 1))
	relay(t, pub, "read", sub)
	for range 100 {
		must(pub.Send(ctx, []byte("unread")))
	}
	check(t, pub.Flush(ctx))
	sub.Close()
	eventually(t, "the farewell", func() bool { return !pub.IsConnected() })
	err := pub.Flush(ctx)
	if gap, ok := errors.AsType[*aeron.GapError](err); !ok || gap.Bytes != 6400 || !errors.Is(err, aeron.ErrNotConnected) {
		t.Errorf("Flush returned %v", err)
	}
	if err := sending.Close(); !errors.Is(err, driver.ErrUndelivered) || !strings.Contains(err.Error(), "6400 bytes") {
		t.Errorf("Close returned %v", err)
	}
}

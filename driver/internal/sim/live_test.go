package sim

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
)

// The tests in this file cover what the simulation leaves out: real sockets, bells and sleep.

type link struct {
	pub *aeron.ExclusivePublication
	sub *aeron.Subscription
}

func newLink(ctx context.Context, t *testing.T, from, to *aeron.Client, options string) link {
	channel := aerontest.UDPChannel(t)
	l := link{sub: must(to.AddSubscription(ctx, channel, streamID))}
	l.pub = must(from.AddExclusivePublication(ctx, channel+options, streamID))
	return l
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// plainAndSecure runs a test with the settings of drivers that do not encrypt, and of ones that do.
func plainAndSecure(t *testing.T, test func(*testing.T, driver.Config)) {
	t.Run("plain", func(t *testing.T) { test(t, driver.Config{}) })
	t.Run("secure", func(t *testing.T) { test(t, driver.Config{TLS: aerontest.TLSConfig(t, "host")}) })
}

func TestLiveStreamSurvivesLossInEveryThreadingMode(t *testing.T) {
	plainAndSecure(t, testEveryThreadingMode)
}

func testEveryThreadingMode(t *testing.T, base driver.Config) {
	for _, mode := range []driver.ThreadingMode{driver.Dedicated, driver.SharedNetwork, driver.Shared} {
		t.Run(string(mode), func(t *testing.T) {
			const count = 5000
			ctx, cfg := testContext(t), driver.Config{TLS: base.TLS, ThreadingMode: mode, NoOffload: mode == driver.Shared}
			cfg.RandomLoss = &driver.RandomLoss{Rate: 0.02, Seed: 1, TypeMask: 1 << 1}
			l := newLink(ctx, t, aerontest.StartWith(t, cfg).Client(), aerontest.StartWith(t, cfg).Client(), "|term-length=64k")
			body := func(i int) []byte { return noise()[i:][:i*i%3000] }
			sent := make(chan error, 1)
			go func() {
				var err error
				for i := 0; i < count && err == nil; i++ {
					_, err = l.pub.Send(ctx, body(i))
				}
				sent <- errors.Join(err, l.pub.Flush(ctx))
			}()
			var m aeron.Message
			for i := range count {
				if err := l.sub.Receive(ctx, &m); err != nil || string(m.Data) != string(body(i)) {
					t.Fatalf("message %d: %d bytes, %v", i, len(m.Data), err)
				}
			}
			if err := <-sent; err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestLiveFlushNeedsNoReading(t *testing.T) {
	ctx, source := testContext(t), aerontest.Start(t)
	l := newLink(ctx, t, source.Client(), aerontest.Connect(t), "")
	must(l.pub.Send(ctx, []byte("last words")))
	if err := l.pub.Flush(ctx); err != nil {
		t.Fatal(err)
	}
	source.Kill()
	var m aeron.Message
	if err := l.sub.Receive(ctx, &m); err != nil || string(m.Data) != "last words" {
		t.Fatalf("got %q, %v", m.Data, err)
	}
}

func TestLiveSteadyStateAllocatesNothing(t *testing.T) { plainAndSecure(t, testSteadyState) }

func testSteadyState(t *testing.T, cfg driver.Config) {
	if runtime.GOOS != "linux" {
		t.Skip("the portable sockets are not held to this")
	}
	ctx, client := testContext(t), aerontest.StartWith(t, cfg).Client()
	l := newLink(ctx, t, client, client, "|term-length=64k")
	msg, received := make([]byte, 3000), uint64(0)
	must(l.pub.Send(ctx, msg))
	handler := aeron.NewFragmentAssembler(func(data []byte, _ *aeron.Header) { received = binary.LittleEndian.Uint64(data) }).OnFragment
	// The count is of the whole process, and so of the driver's goroutines too.
	allocations := testing.AllocsPerRun(500, func() {
		next := received + 1
		binary.LittleEndian.PutUint64(msg, next)
		for offered := false; received != next && ctx.Err() == nil; time.Sleep(200 * time.Microsecond) {
			if !offered {
				_, err := l.pub.Offer(msg)
				offered = err == nil
			}
			must(l.sub.Poll(handler, 10))
		}
	})
	if allocations != 0 || ctx.Err() != nil {
		t.Fatalf("%v allocations for each message; %v", allocations, ctx.Err())
	}
}

func TestLiveDestinationMayResolveLater(t *testing.T) {
	var known atomic.Bool
	ctx := testContext(t)
	client := aerontest.StartWith(t, driver.Config{
		ReResolutionInterval: 10 * time.Millisecond,
		LookupHost: func(context.Context, string) ([]netip.Addr, error) {
			if !known.Load() {
				return nil, errors.New("not yet")
			}
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
	}).Client()
	address := netip.MustParseAddrPort(aerontest.FreeAddress(t))
	must(client.AddSubscription(ctx, "aeron:udp?endpoint="+address.String(), streamID))
	pub := must(client.AddPublication(ctx, "aeron:udp?control-mode=manual|control=127.0.0.1:0", streamID))
	if err := pub.AddDestination(ctx, fmt.Sprintf("aeron:udp?endpoint=member.test:%d", address.Port())); err != nil {
		t.Fatal(err)
	}
	known.Store(true)
	if err := pub.WaitConnected(ctx); err != nil {
		t.Fatal(err)
	}
}

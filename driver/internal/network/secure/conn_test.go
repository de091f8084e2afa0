package secure

import (
	"crypto/rand"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/certs"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/trust"
)

func TestLiveSessionsGoOnWhileTheWorkerIsBusy(t *testing.T) {
	ca := must(certs.NewCA("ca", time.Now(), time.Hour))
	listen := func(name string) (*Network, *Conn, *atomic.Int64) {
		n := must(New(Config{
			Network: udp.System, Clock: clock.System, Rand: rand.Reader, Report: func(err error) { t.Error(err) },
			Credentials: trust.NewSource(trust.Options{Config: must(ca.Issue(name, time.Now(), time.Hour)).Config(ca)}, time.Now),
			Counters:    must(counters.NewHeap(32, 0).AllocateSecurity(clock.Now{})),
		}))
		c, received := must(n.Listen(netip.MustParseAddrPort("127.0.0.1:0"))), new(atomic.Int64)
		c.Start(func([]byte, netip.AddrPort) { received.Add(1) })
		t.Cleanup(func() {
			c.Close()
			n.Close()
		})
		return n, c, received
	}
	network, server, received := listen("server")
	sendUntil := func(from *Conn, what string, done func() bool) {
		t.Helper()
		for end := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
			if from.Send([]byte("x"), server.LocalAddr(), func(err error) { t.Error(err) }); time.Now().After(end) {
				t.Fatal("timed out waiting for", what)
			}
		}
	}
	_, old, _ := listen("old")
	sendUntil(old, "a session", func() bool { return received.Load() > 0 })

	release := make(chan struct{})
	network.submit(func() {
		select {
		case <-release:
		case <-t.Context().Done():
		}
	})
	_, newcomer, _ := listen("new")
	sendUntil(newcomer, "a hello", func() bool { return network.accepted.Load() > 0 })
	enough := received.Load() + 50
	sendUntil(old, "the live session's datagrams", func() bool { return received.Load() >= enough })
	sessions := network.config.Counters[counters.SecureSessions]
	expect(t, "sessions while the worker is busy", sessions.Get(), 1)
	close(release)
	sendUntil(newcomer, "the second session", func() bool { return sessions.Get() >= 2 })
}

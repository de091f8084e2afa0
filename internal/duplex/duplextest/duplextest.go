// Package duplextest has what the tests of rpc, aeronnet and duplex share.
package duplextest

import (
	"context"
	"encoding/binary"
	"iter"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
)

// StreamID is the stream that tests listen on.
const StreamID = 1001

// Patience is how long a test waits for what should happen at once.
const Patience = 30 * time.Second

// A Transport is a way between two ends.
type Transport string

// The transports. Over UDP each end has a driver; secure ones are named "server" and "caller".
const (
	IPC    Transport = "ipc"
	UDP    Transport = "udp"
	Secure Transport = "secure"
)

// Hosts are the two ends of a channel.
type Hosts struct {
	Transport                  Transport
	Channel                    string
	ServerDriver, CallerDriver *aerontest.Driver // the same one for IPC
	Server, Caller             *aeron.Client
}

// Start starts the drivers of a transport, and a client for each end.
func Start(tb testing.TB, transport Transport, cfg driver.Config) *Hosts {
	tb.Helper()
	start := func(name string) *aerontest.Driver {
		if transport == Secure {
			cfg.TLS = aerontest.TLSConfig(tb, name)
		}
		return aerontest.StartWith(tb, cfg)
	}
	h := &Hosts{Transport: transport, Channel: "aeron:ipc", ServerDriver: start("server")}
	if h.CallerDriver = h.ServerDriver; transport != IPC {
		h.Channel, h.CallerDriver = aerontest.UDPChannel(tb), start("caller")
	}
	h.Server, h.Caller = h.ServerDriver.Client(), h.CallerDriver.Client()
	return h
}

// Each runs test in parallel on each of the transports, or with none on IPC and UDP.
func Each(t *testing.T, cfg driver.Config, test func(*testing.T, *Hosts), transports ...Transport) {
	t.Parallel()
	if transports == nil {
		transports = []Transport{IPC, UDP}
	}
	for _, transport := range transports {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, transport, cfg))
		})
	}
}

// CheckClosed waits until neither driver holds anything for its clients.
func (h *Hosts) CheckClosed() {
	h.ServerDriver.CheckClosed()
	h.CallerDriver.CheckClosed()
}

// Context returns a context that ends with the test, or after [Patience].
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)
	return ctx
}

// Eventually waits for a condition, and ends the test if it does not come.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for start := time.Now(); !condition(); time.Sleep(time.Millisecond) {
		if time.Since(start) > Patience {
			tb.Fatal("timed out waiting until", what)
		}
	}
}

// Check ends the test if err is not nil.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Random returns n bytes that depend on n.
func Random(n int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(n))
	b := make([]byte, n)
	_, _ = rand.NewChaCha8(seed).Read(b) // it never fails
	return b
}

// Script joins messages of under 256 bytes into the input of a fuzz test.
func Script(messages ...[]byte) (script []byte) {
	for _, m := range messages {
		script = append(append(script, byte(len(m))), m...)
	}
	return script
}

// Messages undoes Script, for any input.
func Messages(script []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := script; len(rest) > 0; {
			end := min(1+int(rest[0]), len(rest))
			if !yield(rest[1:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

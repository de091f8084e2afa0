package duplex

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

func listen(t *testing.T, h *dt.Hosts, maxConns int) *Listener {
	t.Helper()
	l, err := Listen(dt.Context(t), h.Server, h.Channel, dt.StreamID, Config{Protocol: ByteStream, MaxConns: maxConns})
	dt.Check(t, err)
	t.Cleanup(l.Close)
	return l
}

func dial(ctx context.Context, h *dt.Hosts) (*Conn, error) {
	return Dial(ctx, h.Caller, h.Channel, dt.StreamID, ByteStream)
}

// connect returns both ends of a connection that has carried a message each way.
func connect(t *testing.T, h *dt.Hosts, l *Listener) (dialed, accepted *Conn) {
	t.Helper()
	ctx := dt.Context(t)
	dialed, err := dial(ctx, h)
	dt.Check(t, err)
	t.Cleanup(dialed.Close)
	accepted, err = l.Accept()
	dt.Check(t, err)
	t.Cleanup(accepted.Close)
	dt.Check(t, errors.Join(pass(ctx, dialed, accepted), pass(ctx, accepted, dialed)))
	return dialed, accepted
}

func pass(ctx context.Context, from, to *Conn) error {
	sent := append([]byte{FirstType}, dt.Random(from.MaxMessage()-1)...)
	if err := from.Send(ctx, nil, sent); err != nil {
		return err
	}
	got, err := receive(ctx, to)
	if err == nil && !bytes.Equal(got, sent) {
		return errors.New("the message has changed")
	}
	return err
}

func receive(ctx context.Context, c *Conn) (got []byte, err error) {
	for got == nil && err == nil {
		c.Wait(ctx)
		if _, err = c.Poll(func(m []byte) error { got = bytes.Clone(m); return nil }, 1); err == nil {
			err = ctx.Err()
		}
	}
	return got, err
}

// logBytes returns the length of all of a driver's logs.
func logBytes(d *aerontest.Driver) (total int64) {
	_ = filepath.Walk(d.Dir(), func(path string, info fs.FileInfo, err error) error {
		if err == nil && strings.HasSuffix(path, ".logbuffer") {
			total += info.Size()
		}
		return nil
	})
	return total
}

func TestConnectionTakesUnderTwoMiBAndGivesItBackWithoutATimer(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a log cannot be deleted there until the collector has unmapped it")
	}
	// With these settings, whatever waits for the driver's timer or for a linger outlasts the test.
	slow := driver.Config{
		TimerInterval: time.Minute, PublicationLinger: time.Minute, ClientLivenessTimeout: 2 * time.Minute, UnblockTimeout: 3 * time.Minute,
		StatusMessageTimeout: 10 * time.Second, ConnectionTimeout: time.Minute, ImageLivenessTimeout: time.Minute,
		UntetheredWindowLimitTimeout: 2 * time.Minute, UntetheredRestingTimeout: 2 * time.Minute,
	}
	dt.Each(t, slow, func(t *testing.T, h *dt.Hosts) {
		dialed, accepted := connect(t, h, listen(t, h, 1))
		for _, d := range []*aerontest.Driver{h.ServerDriver, h.CallerDriver} {
			if used := logBytes(d); used > 2<<20 || used == 0 {
				t.Errorf("a connection takes %d bytes", used)
			}
		}
		dialed.Close()
		if _, err := receive(dt.Context(t), accepted); err != ErrPeerClosed {
			t.Errorf("got %v, want a clean close", err)
		}
		dt.Eventually(t, "the logs have gone", func() bool { return logBytes(h.ServerDriver)+logBytes(h.CallerDriver) == 0 })
	})
}

type lockedBuffer struct {
	sync.Mutex
	text []byte
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	b.text = append(b.text, p...)
	return len(p), nil
}

func TestThousandConnectionsLeaveNothingBehind(t *testing.T) {
	for _, transport := range []dt.Transport{dt.IPC, dt.UDP} {
		t.Run(string(transport), func(t *testing.T) {
			if transport == dt.UDP && testenv.Isolate(t) == nil { // or it would take ports that other tests have just found free
				return
			}
			var log lockedBuffer
			h := dt.Start(t, transport, driver.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))})
			h.Channel = strings.Replace(h.Channel+"|term-length=64k", "ipc|", "ipc?", 1) // making the logs takes most of the time
			goroutines, ctx, l := runtime.NumGoroutine(), t.Context(), listen(t, h, 1000)
			var running sync.WaitGroup
			for worker := range 8 {
				running.Go(func() {
					for i := range 125 {
						if err := openAndClose(ctx, h, l, (worker+i)%3); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			dt.Eventually(t, "every place is free", func() bool { return len(l.places) == 0 })
			l.Close()
			h.CheckClosed()
			// A driver starts a few workers when it first needs them.
			dt.Eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= goroutines+20 })
			// Each time the machine stalls for longer than lingerTimeout, the drivers may report the last messages of
			// all the connections that are closing as undelivered.
			if log.Lock(); bytes.Count(log.text, []byte("\n")) > 150 {
				t.Errorf("the drivers logged:\n%s", log.text)
			}
			log.Unlock()
		})
	}
}

// openAndClose dials a connection and accepts one, which may be another's, and closes them in some order.
func openAndClose(ctx context.Context, h *dt.Hosts, l *Listener, order int) error {
	dialed, err := dial(ctx, h)
	if err != nil {
		return err
	}
	if order == 0 {
		dialed.Close()
	}
	accepted, err := l.Accept()
	if err != nil {
		return err
	}
	if order == 1 {
		dialed.Close()
	}
	accepted.Close()
	dialed.Close()
	return nil
}

func TestListenerRefusesPastItsLimit(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		ctx, l := dt.Context(t), listen(t, h, 2)
		dialed, accepted := connect(t, h, l)
		_, other := connect(t, h, l)
		if _, err := dial(ctx, h); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "limit of 2 connections") {
			t.Errorf("past the limit: %v", err)
		}
		if _, err := Dial(ctx, h.Caller, h.Channel, dt.StreamID, RPC); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "speaks aeronnet, not rpc") {
			t.Errorf("another protocol: %v", err)
		}
		dt.Check(t, pass(ctx, dialed, accepted))
		other.Close()
		connect(t, h, l)
	}, dt.IPC, dt.UDP, dt.Secure)
}

func TestSecureChannelNamesBothEnds(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		if dialed, accepted := connect(t, h, listen(t, h, 1)); dialed.Remote.Name != "server" || accepted.Remote.Name != "caller" {
			t.Errorf("the dialer sees %q, and the listener %q", dialed.Remote.Name, accepted.Remote.Name)
		}
	}, dt.Secure)
}

func TestOtherChannels(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		plain := h.Channel
		for _, channel := range []string{
			plain + "|response-endpoint=" + aerontest.FreeAddress(t), "aeron:udp?endpoint=127.0.0.1:0",
			aerontest.UDPChannel(t) + "|term-length=64k|mtu=96", aerontest.UDPChannel(t) + "|term-length=1m|mtu=8k",
		} {
			h.Channel = channel
			l := listen(t, h, 2)
			h.Channel = strings.Replace(channel, "127.0.0.1:0", l.Addr.Endpoint, 1)
			connect(t, h, l)
			connect(t, h, l)
		}
	}, dt.UDP, dt.Secure)
}

// If Send underestimated a message, the message that closes a full connection would find no room.
func TestSendKnowsHowFarAMessageMovesTheStream(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		h.Channel += "?term-length=1m|mtu=96"
		dialed, _ := connect(t, h, listen(t, h, 1))
		for _, length := range []int{1, 64, 65, 129, 1000, dialed.MaxMessage()} {
			want := dialed.position + int64(dialed.span(length))
			dt.Check(t, dialed.Send(dt.Context(t), nil, make([]byte, length)))
			if dialed.position > want {
				t.Errorf("a message of %d bytes took %d more than expected", length, dialed.position-want)
			}
		}
	}, dt.IPC)
}

func TestChannelsThatCannotCarryAConnectionAreRefused(t *testing.T) {
	for channel, want := range map[string]string{
		"aeron:ipc?tether=false":                            "cannot have tether",
		"aeron:ipc?session-id=5":                            "cannot have session-id",
		"aeron:udp?endpoint=127.0.0.1:1|reliable=false":     "cannot have reliable",
		"aeron:udp?endpoint=239.1.1.1:40123":                "unicast endpoint",
		"aeron-spy:aeron:udp?endpoint=127.0.0.1:1":          "unicast endpoint",
		"aeron:udp?control=127.0.0.1:1|control-mode=manual": "cannot have control",
		"aeron:ipc?term-lenght=1m":                          "term-length",
	} {
		if _, err := parseRoute(channel, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", channel, err, want)
		}
	}
}

func TestDialWaitsForAServerAndSaysWhenThereIsNone(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := dial(brief, h); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "no server has answered") {
			t.Errorf("with no server: %v", err)
		}
		h.CheckClosed()
		done := make(chan error)
		go func() {
			c, err := dial(t.Context(), h)
			if err == nil {
				c.Close()
			}
			done <- err
		}()
		dt.Eventually(t, "the dialer is waiting", func() bool { return logBytes(h.CallerDriver) > 0 })
		listen(t, h, 1)
		dt.Check(t, <-done)
	})
}

func TestDialerThatLeavesGivesUpItsPlace(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		ctx, l := dt.Context(t), listen(t, h, 1)
		r, err := parseRoute(h.Channel, dt.StreamID)
		dt.Check(t, err)
		d := dialer{Conn: newConn(r), route: r, client: h.Caller}
		port, err := d.open(ctx)
		dt.Check(t, err)
		_, err = d.hello.Send(ctx, greeting{kind: typeHello, version: version, protocol: ByteStream, port: port}.encode())
		dt.Check(t, err)
		dt.Eventually(t, "it has the place", func() bool { return len(l.places) == 1 })
		closePublication(d.hello, true)
		d.Close()
		dt.Eventually(t, "the place is free", func() bool { return len(l.places) == 0 })
		connect(t, h, l)
	})
}

func TestOnlyOneOfTwoServersTakesAConnection(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		a, b := listen(t, h, 1), listen(t, h, 1)
		dialed, err := dial(dt.Context(t), h)
		dt.Check(t, err)
		defer dialed.Close()
		var accepted *Conn
		select {
		case accepted = <-a.accepted:
		case accepted = <-b.accepted:
		}
		defer accepted.Close()
		dt.Check(t, pass(dt.Context(t), dialed, accepted))
		dt.Eventually(t, "the other has given up", func() bool { return len(a.places)+len(b.places) == 1 })
	}, dt.IPC)
}

func TestClosingAListenerKeepsOnlyAcceptedConnections(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		ctx, l := dt.Context(t), listen(t, h, 2)
		dialed, accepted := connect(t, h, l)
		waiting, err := dial(ctx, h)
		dt.Check(t, err)
		defer waiting.Close()
		l.Close()
		if _, err := l.Accept(); err != net.ErrClosed {
			t.Errorf("Accept: %v", err)
		}
		if _, err := receive(ctx, waiting); !errors.Is(err, ErrLost) {
			t.Errorf("the connection that was not accepted: %v", err)
		}
		dt.Check(t, pass(ctx, dialed, accepted))
	})
}

func TestAcceptFailsWithTheClient(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		l := listen(t, h, 1)
		h.ServerDriver.Kill()
		if _, err := l.Accept(); !errors.Is(err, aeron.ErrDriverLost) {
			t.Errorf("Accept: %v", err)
		}
	}, dt.IPC)
}

// FuzzHello shows that no first message stops a listener from answering the next dialer.
func FuzzHello(f *testing.F) {
	hello := greeting{kind: typeHello, version: version, protocol: ByteStream, token: 1}.encode()
	for _, seed := range [][]byte{{}, hello, hello[:23], append(hello[:24:24], dt.Random(2000)...), greeting{kind: typeHello, version: 9}.encode(), dt.Random(24)} {
		f.Add(seed)
	}
	h := dt.Start(f, dt.IPC, driver.Config{})
	l, err := Listen(f.Context(), h.Server, h.Channel, dt.StreamID, Config{Protocol: ByteStream, MaxConns: DefaultMaxConns})
	dt.Check(f, err)
	f.Cleanup(l.Close)
	f.Fuzz(func(t *testing.T, message []byte) {
		if g, err := parseGreeting(message); err == nil {
			if again, err := parseGreeting(g.encode()); err != nil || again != g {
				t.Errorf("%+v came back as %+v, %v", g, again, err)
			}
		}
		pub, err := h.Caller.AddExclusivePublication(t.Context(), "aeron:ipc?term-length=64k", dt.StreamID)
		dt.Check(t, err)
		defer closePublication(pub, true)
		_, err = pub.Send(t.Context(), message[:min(len(message), pub.MaxMessageLength())])
		dt.Check(t, err)
		connect(t, h, l)
	})
}

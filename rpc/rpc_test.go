package rpc_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
	"github.com/aeron/aeron/rpc"
)

type handler = func(context.Context, []byte) ([]byte, error)

func echo(_ context.Context, request []byte) ([]byte, error) { return request, nil }

// serve starts a server. The function that it returns ends the server's context, and waits for what Serve returns.
func serve(tb testing.TB, h *dt.Hosts, handle handler, options ...rpc.Option) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	served, client := make(chan error, 1), h.Server
	go func() { served <- rpc.Serve(ctx, client, h.Channel, dt.StreamID, handle, options...) }()
	stop = sync.OnceValue(func() error { cancel(); return <-served })
	tb.Cleanup(func() { _ = stop() })
	return stop
}

func dial(tb testing.TB, h *dt.Hosts) *rpc.Conn {
	tb.Helper()
	conn, err := rpc.Dial(tb.Context(), h.Caller, h.Channel, dt.StreamID)
	dt.Check(tb, err)
	tb.Cleanup(func() { conn.Close() })
	return conn
}

func checkEcho(ctx context.Context, conn *rpc.Conn, request []byte) error {
	reply, err := conn.Call(ctx, request)
	if err == nil && !bytes.Equal(reply, request) {
		return fmt.Errorf("the reply to %.20q, of %d bytes, is %.20q, of %d", request, len(request), reply, len(reply))
	}
	return err
}

// start makes a call in the background.
func start(ctx context.Context, conn *rpc.Conn, request string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- checkEcho(ctx, conn, []byte(request)) }()
	return done
}

// expect checks that err wraps all of want, and says in just one way what became of the request.
func expect(t *testing.T, err error, want ...error) {
	t.Helper()
	for _, w := range want {
		if !errors.Is(err, w) {
			t.Errorf("got %v, want %v", err, w)
		}
	}
	if errors.Is(err, rpc.ErrNotRun) == errors.Is(err, rpc.ErrMayHaveRun) {
		t.Errorf("%v does not say whether the request ran", err)
	}
}

// A gate is a handler that echoes, but holds the request "wait" until it is opened or the call ends.
type gate struct {
	entered, open chan struct{}
	ended         chan error
}

func newGate() *gate {
	return &gate{make(chan struct{}, 1000), make(chan struct{}), make(chan error, 1000)}
}

func (g *gate) handle(ctx context.Context, request []byte) ([]byte, error) {
	if bytes.HasPrefix(request, []byte("wait")) {
		g.entered <- struct{}{}
		select {
		case <-g.open:
		case <-ctx.Done():
			g.ended <- ctx.Err()
			return nil, ctx.Err()
		}
	}
	return request, nil
}

func TestCallsOfEverySizeAtOnce(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		stop, ctx, conn := serve(t, h, echo), dt.Context(t), dial(t, h)
		sizes := []int{0, 1, 1376, 70_000, 5_000_000}
		for size := 16_300; size < 16_390; size++ { // round the end of the first part
			sizes = append(sizes, size)
		}
		var running sync.WaitGroup
		for _, size := range sizes {
			running.Go(func() {
				if err := checkEcho(ctx, conn, dt.Random(size)); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
		dt.Check(t, errors.Join(conn.Close(), stop()))
		h.CheckClosed()
	}, dt.IPC, dt.UDP, dt.Secure)
}

func TestSlowHandlersHoldUpNobody(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		g := newGate()
		serve(t, h, g.handle)
		ctx, conn := dt.Context(t), dial(t, h)
		var slow []<-chan error
		for range 2 {
			slow = append(slow, start(ctx, conn, "wait"))
			<-g.entered
			// This is enough for the server to take the next one for quick.
			for i, since := 0, time.Now(); i < 300; {
				if time.Since(since) > 110*time.Millisecond {
					i++
				}
				dt.Check(t, checkEcho(ctx, conn, fmt.Append(nil, i)))
			}
		}
		close(g.open)
		for _, done := range slow {
			dt.Check(t, <-done)
		}
	})
}

func TestWorkInFlightIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		option rpc.Option
		most   int
	}{"calls": {rpc.MaxCalls(3), 3}, "bytes": {rpc.MaxMessageLength(len("wait")), 2}} {
		t.Run(name, func(t *testing.T) {
			dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
				g := newGate()
				serve(t, h, g.handle, c.option)
				ctx, conn := dt.Context(t), dial(t, h)
				var calls []<-chan error
				for range 200 {
					calls = append(calls, start(ctx, conn, "wait"))
				}
				for range c.most {
					<-g.entered
				}
				brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				defer cancel()
				expect(t, checkEcho(brief, conn, []byte("wait")), rpc.ErrNotRun, context.DeadlineExceeded)
				dt.Check(t, checkEcho(ctx, dial(t, h), []byte("ok")))
				if len(g.entered) > 0 {
					t.Errorf("%d calls too many have started", len(g.entered))
				}
				close(g.open)
				for _, done := range calls {
					dt.Check(t, <-done)
				}
			}, dt.IPC)
		})
	}
}

func TestDeadlineAndCancellationReachTheHandler(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		g, deadlines := newGate(), make(chan time.Time, 10)
		serve(t, h, func(ctx context.Context, request []byte) ([]byte, error) {
			deadline, _ := ctx.Deadline()
			deadlines <- deadline
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			return g.handle(child, request)
		})
		conn := dial(t, h)
		handlerGets := func(want error) {
			t.Helper()
			if err := <-g.ended; err != want {
				t.Errorf("the handler got %v, want %v", err, want)
			}
		}

		ctx, cancel := context.WithCancel(t.Context())
		done := start(ctx, conn, "wait")
		if deadline := <-deadlines; !deadline.IsZero() {
			t.Errorf("a call with no deadline has %v", deadline)
		}
		cancel()
		expect(t, <-done, rpc.ErrMayHaveRun, context.Canceled)
		handlerGets(context.Canceled)
		expect(t, checkEcho(ctx, conn, nil), rpc.ErrNotRun, context.Canceled)

		for err := rpc.ErrNotRun; errors.Is(err, rpc.ErrNotRun); { // on a slow machine it may pass before the call starts
			ctx, cancel = context.WithTimeout(t.Context(), 20*time.Millisecond)
			err = checkEcho(ctx, conn, []byte("wait"))
			expect(t, err, context.DeadlineExceeded)
			cancel()
		}
		want, _ := ctx.Deadline()
		if got := <-deadlines; got.Before(want) || got.After(want.Add(dt.Patience)) {
			t.Errorf("the handler's deadline is %v, and the caller's %v", got, want)
		}
		handlerGets(context.DeadlineExceeded)

		done = start(t.Context(), conn, "wait")
		<-deadlines
		conn.Close()
		expect(t, <-done, rpc.ErrMayHaveRun, rpc.ErrClosed)
		handlerGets(context.Canceled)
		expect(t, checkEcho(t.Context(), conn, nil), rpc.ErrNotRun, rpc.ErrClosed)
	})
}

func TestCallersThatGiveUpAtAnyMomentLeaveTheConnectionSound(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		var ran sync.Map
		serve(t, h, func(_ context.Context, request []byte) ([]byte, error) {
			ran.Store(len(request), true)
			return request, nil
		}, rpc.MaxCalls(4))
		ctx, conn, data := dt.Context(t), dial(t, h), dt.Random(400_000)
		var running sync.WaitGroup
		var notRun sync.Map
		for caller := range 8 {
			running.Go(func() {
				for i := range 40 {
					request := data[:caller+i*i*250]
					brief, cancel := context.WithCancel(ctx)
					time.AfterFunc(time.Duration(caller*i)*10*time.Microsecond, cancel)
					if err := checkEcho(brief, conn, request); err != nil {
						expect(t, err, context.Canceled)
						notRun.Store(len(request), errors.Is(err, rpc.ErrNotRun))
					}
				}
			})
		}
		running.Wait()
		dt.Check(t, checkEcho(ctx, conn, data))
		for length, promised := range notRun.Range {
			if _, did := ran.Load(length); did && promised.(bool) {
				t.Errorf("request %v ran after ErrNotRun", length)
			}
		}
	})
}

func TestHandlerFailuresReachTheCaller(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		var log bytes.Buffer
		stop := serve(t, h, func(_ context.Context, request []byte) ([]byte, error) {
			switch string(request) {
			case "error":
				return []byte("ignored"), errors.New("no such account")
			case "long error":
				return nil, errors.New(strings.Repeat("x", 10_000))
			case "panic":
				panic("out of range")
			case "exit":
				runtime.Goexit()
			case "long reply":
				return make([]byte, 101), nil
			}
			return request, nil
		}, rpc.MaxMessageLength(100), rpc.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		ctx, conn := dt.Context(t), dial(t, h)
		for request, want := range map[string]rpc.HandlerError{
			"error":      {Message: "no such account"},
			"long error": {Message: strings.Repeat("x", 4096)},
			"panic":      {Message: "out of range", Panicked: true},
			"exit":       {Message: "runtime.Goexit was called", Panicked: true},
			"long reply": {Message: "a reply of 101 bytes is over the server's limit of 100"},
		} {
			reply, err := conn.Call(ctx, []byte(request))
			if got, ok := errors.AsType[*rpc.HandlerError](err); !ok || *got != want || reply != nil {
				t.Errorf("%s: got %q, %v", request, reply, err)
			}
			dt.Check(t, checkEcho(ctx, conn, make([]byte, 100)))
		}
		expect(t, checkEcho(ctx, conn, make([]byte, 101)), rpc.ErrNotRun, rpc.ErrTooLong)
		if dt.Check(t, stop()); !strings.Contains(log.String(), "rpc_test.go") {
			t.Errorf("the log has no stack: %s", &log)
		}
	}, dt.IPC)
}

func TestMetadataAndCallerReachTheHandler(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		seen := make(chan context.Context, 1)
		serve(t, h, func(ctx context.Context, request []byte) ([]byte, error) {
			seen <- ctx
			return request, nil
		})
		ctx, conn := dt.Context(t), dial(t, h)
		trace := rpc.Metadata{"traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "": "", "k": "old"}
		both := maps.Clone(trace)
		both["k"] = "\x00\xff"
		largest := rpc.Metadata{"k": string(dt.Random(rpc.MaxMetadataLength - 5))}
		for _, c := range []struct {
			ctx  context.Context
			want rpc.Metadata
		}{{ctx, nil}, {rpc.WithMetadata(rpc.WithMetadata(ctx, trace), rpc.Metadata{"k": both["k"]}), both}, {rpc.WithMetadata(ctx, largest), largest}} {
			dt.Check(t, checkEcho(c.ctx, conn, []byte("request")))
			handlers := <-seen
			if got := rpc.IncomingMetadata(handlers); !maps.Equal(got, c.want) {
				t.Errorf("got %.100q, want %.100q", got, c.want)
			}
			if caller := rpc.Caller(handlers); caller.Name != "caller" || !strings.HasPrefix(caller.String(), "127.0.0.1:") {
				t.Errorf("the caller is %#v", caller)
			}
			if handlers.Err() == nil {
				t.Error("the context outlives its call")
			}
		}
		largest["k"] += "x"
		expect(t, checkEcho(rpc.WithMetadata(ctx, largest), conn, nil), rpc.ErrNotRun, rpc.ErrTooLong)
	}, dt.Secure)
}

func TestEndingServeFinishesAcceptedCalls(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		g := newGate()
		stop := serve(t, h, g.handle)
		ctx, conn := dt.Context(t), dial(t, h)
		accepted := []<-chan error{start(ctx, conn, "wait"), start(ctx, conn, "wait"+strings.Repeat("x", 1<<20))}
		<-g.entered
		<-g.entered
		stopped := make(chan error, 1)
		go func() { stopped <- stop() }()
		dt.Eventually(t, "new calls fail", func() bool {
			brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			err := checkEcho(brief, conn, nil)
			return errors.Is(err, rpc.ErrNotRun) && errors.Is(err, rpc.ErrConnectionLost)
		})

		var next atomic.Bool // a new server takes new calls meanwhile
		serve(t, h, func(_ context.Context, request []byte) ([]byte, error) {
			next.Store(true)
			return request, nil
		})
		dt.Eventually(t, "the next server answers", func() bool { return checkEcho(ctx, conn, nil) == nil && next.Load() })
		if len(stopped) > 0 || len(g.ended) > 0 {
			t.Error("the first server did not wait for its calls")
		}
		close(g.open)
		dt.Check(t, errors.Join(<-accepted[0], <-accepted[1], <-stopped))
	})
}

func TestIdleConnectionIsReleasedWhenServeEnds(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		stop := serve(t, h, echo)
		dt.Check(t, checkEcho(t.Context(), dial(t, h), nil))
		dt.Check(t, stop())
		h.CheckClosed()
	})
}

func TestClosedConnectionsLeaveNoGoroutines(t *testing.T) {
	h := dt.Start(t, dt.IPC, driver.Config{})
	serve(t, h, echo)
	dial(t, h)
	before := runtime.NumGoroutine()
	for range 50 {
		conn := dial(t, h)
		dt.Check(t, errors.Join(checkEcho(t.Context(), conn, nil), conn.Close()))
	}
	// A driver starts a few workers when it first needs them.
	dt.Eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= before+20 })
}

func TestServeRefusesBadSettingsAndExtraConnections(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		for _, option := range []rpc.Option{rpc.MaxCalls(0), rpc.MaxConns(-1), rpc.MaxMessageLength(1<<30 + 1)} {
			if err := rpc.Serve(dt.Context(t), h.Server, h.Channel, dt.StreamID, echo, option); err == nil || !strings.Contains(err.Error(), "the limit on") {
				t.Errorf("got %v", err)
			}
		}
		serve(t, h, echo, rpc.MaxConns(1))
		dial(t, h)
		if _, err := rpc.Dial(t.Context(), h.Caller, h.Channel, dt.StreamID); !errors.Is(err, rpc.ErrRefused) {
			t.Error(err)
		}
	}, dt.IPC)
}

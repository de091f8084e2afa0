package rpc_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	dt "github.com/aeron/aeron/internal/duplex/duplextest"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/rpc"
)

const serverArg = "rpc-test-server"

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == serverArg {
		if err := runServer(os.Args[2], os.Args[3], os.Args[4]); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

// runServer echoes until a line comes on its input, and first appends each request's number to a ledger.
func runServer(dir, channel, ledgerPath string) error {
	ledger, err := os.OpenFile(ledgerPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		_, _ = io.CopyN(io.Discard, os.Stdin, 1)
		stop()
	}()
	return aeron.Run(ctx, aeron.Config{Dir: dir}, func(ctx context.Context, client *aeron.Client) error {
		return rpc.Serve(ctx, client, channel, dt.StreamID, func(_ context.Context, request []byte) ([]byte, error) {
			_, err := ledger.Write(request[:8])
			time.Sleep(time.Duration(request[0]%4) * time.Millisecond) // so that replies overtake each other
			return request, err
		})
	})
}

func TestKillsAndRestartsUnder64Callers(t *testing.T) {
	t.Parallel()
	cfg := driver.Config{ConnectionTimeout: time.Second}
	t.Run("ipc", func(t *testing.T) { killAndRestart(t, dt.Start(t, dt.IPC, cfg)) })
	t.Run("udp", func(t *testing.T) {
		if testenv.Isolate(t) != nil {
			h := dt.Start(t, dt.UDP, cfg)
			h.Channel = "aeron:udp?endpoint=127.0.0.1:2000" // in its own network, nothing can take this port during a restart
			killAndRestart(t, h)
		}
	})
}

func killAndRestart(t *testing.T, h *dt.Hosts) {
	ledgerPath := filepath.Join(t.TempDir(), "ledger")
	var server *proc.Process
	startServer := func() {
		var err error
		server, err = proc.Start(exec.Command(os.Args[0], serverArg, h.ServerDriver.Dir(), h.Channel, ledgerPath))
		dt.Check(t, err)
		t.Cleanup(server.Kill)
	}
	startServer()
	c := &crowd{t: t, conn: dial(t, h), outcomes: map[uint64]error{}}
	stop := c.start(64)
	defer stop()

	kill := func() { server.Kill(); startServer() }
	replace := func() {
		dt.Check(t, server.WriteLine(""))
		dt.Eventually(t, "the server has stopped", func() bool { return server.Err() != nil })
		startServer()
	}
	for _, fault := range []func(){kill, h.ServerDriver.Restart, replace, h.CallerDriver.Restart, kill, func() {}} {
		from := c.last.Load()
		dt.Eventually(t, "new calls succeed", func() bool { return c.succeeded.Load() > from+200 })
		fault()
	}
	stop()

	ledger, err := os.ReadFile(ledgerPath)
	dt.Check(t, err)
	runs := map[uint64]int{}
	for entry := range slices.Chunk(ledger, 8) {
		runs[binary.LittleEndian.Uint64(entry)]++
	}
	unknown := 0
	for number, err := range c.outcomes {
		if n := runs[number]; n > 1 || n == 0 && err == nil || n == 1 && errors.Is(err, rpc.ErrNotRun) {
			t.Errorf("call %d ran %d times, and returned %v", number, n, err)
		} else if errors.Is(err, rpc.ErrMayHaveRun) {
			unknown++
		}
	}
	if unknown == 0 {
		t.Error("no fault caught a call in flight")
	}
}

// A crowd makes numbered calls on one connection, with no deadline, and records how each ended.
type crowd struct {
	t               *testing.T
	conn            *rpc.Conn
	last, succeeded atomic.Uint64 // the numbers of the latest call, and of one that has lately succeeded

	mu       sync.Mutex
	outcomes map[uint64]error
}

func (c *crowd) start(callers int) (stop func()) {
	var running sync.WaitGroup
	var stopping atomic.Bool
	padding := dt.Random(40_000)
	for range callers {
		running.Go(func() {
			for !stopping.Load() {
				number := c.last.Add(1)
				request := binary.LittleEndian.AppendUint64(nil, number)
				if number%50 == 0 {
					request = append(request, padding...)
				}
				c.record(number, checkEcho(context.Background(), c.conn, request))
			}
		})
	}
	return func() {
		stopping.Store(true)
		running.Wait()
	}
}

func (c *crowd) record(number uint64, err error) {
	if err == nil {
		c.succeeded.Store(number)
	} else {
		expect(c.t, fmt.Errorf("call %d: %w", number, err), rpc.ErrConnectionLost)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes[number] = err
}

func TestCallFailsWhenTheServerDiesAndNoneReturns(t *testing.T) {
	dt.Each(t, driver.Config{}, func(t *testing.T, h *dt.Hosts) {
		g := newGate()
		stop := serve(t, h, g.handle)
		conn := dial(t, h)
		done := start(context.Background(), conn, "wait")
		<-g.entered
		h.Server.Close()
		expect(t, <-done, rpc.ErrMayHaveRun, rpc.ErrConnectionLost)
		if h.Transport == dt.IPC { // once is enough, since it takes two seconds
			expect(t, checkEcho(context.Background(), conn, nil), rpc.ErrNotRun, rpc.ErrConnectionLost)
		}
		if _ = stop(); len(g.ended) != 1 {
			t.Error("the handler's context did not end")
		}
	})
}

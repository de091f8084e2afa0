package driver_test

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/cnc"
)

// patient returns a context that allows for a loaded machine.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must turns an error of the set-up into a panic, which fails the test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// scratch returns a new directory, in shared memory where there is some.
func scratch(t *testing.T) string {
	dir := must(os.MkdirTemp(filepath.Dir(cnc.DefaultDir()), "aeron-test-"))
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); runtime.GOOS != "windows" { // which cannot delete a mapped file
			check(t, err)
		}
	})
	return dir
}

// launch starts a driver with small logs, in a scratch directory unless cfg has one.
func launch(t *testing.T, cfg driver.Config) *driver.Driver {
	t.Helper()
	if cfg.Dir == "" {
		cfg.Dir = filepath.Join(scratch(t), "driver")
	}
	cfg.TermLength, cfg.IPCTermLength, cfg.ClientLivenessTimeout = 64<<10, 64<<10, time.Minute
	d, err := driver.Launch(patient(t), cfg)
	check(t, err)
	t.Cleanup(func() { _ = d.Abort() }) // the test has checked any result that it cares for
	return d
}

func connect(t *testing.T, d *driver.Driver) *aeron.Client {
	t.Helper()
	client, err := aeron.Connect(patient(t), aeron.Config{Dir: d.Dir(), DriverTimeout: time.Minute})
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// relay checks that a message gets from pub to each of subs.
func relay(t *testing.T, pub *aeron.Publication, text string, subs ...*aeron.Subscription) {
	t.Helper()
	ctx := patient(t)
	for _, sub := range subs {
		eventually(t, "an image", func() bool { return sub.ImageBySessionID(pub.SessionID()) != nil })
	}
	_, err := pub.Send(ctx, []byte(text))
	check(t, err)
	for _, sub := range subs {
		var m aeron.Message
		if check(t, sub.Receive(ctx, &m)); string(m.Data) != text {
			t.Fatalf("received %q, want %q", m.Data, text)
		}
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

// hosts is a resolver whose answers a test sets.
type hosts struct{ table sync.Map }

func (h *hosts) set(name, addr string) { h.table.Store(name, netip.MustParseAddr(addr)) }

// lookup takes for ever over the name "slow".
func (h *hosts) lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	if name == "slow" {
		<-ctx.Done()
	}
	if addr, ok := h.table.Load(name); ok {
		return []netip.Addr{addr.(netip.Addr)}, nil
	}
	return nil, errors.New("no such host")
}

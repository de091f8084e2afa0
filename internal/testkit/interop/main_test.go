//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
	"github.com/aeron/aeron/monitor"
)

var (
	ours    peer.Implementation
	aeronmd peer.Program
	// buildDir holds what is built once for all tests.
	buildDir string
	// aeronCommand is the path of the command aeron.
	aeronCommand string
)

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "aeron-interop-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	buildDir = dir
	command, err := peer.BuildCommand(context.Background(), dir, "aeron")
	if err != nil {
		return err
	}
	dropIn, err := peer.BuildCommand(context.Background(), dir, "aeronmd")
	if err != nil {
		return err
	}
	ours, aeronmd, aeronCommand = peer.Go(command), peer.Native(dropIn), command
	m.Run()
	return nil
}

// eachUpstream runs a subtest with the Java that each variable names, and with C if there is one.
func eachUpstream(t *testing.T, jarVars []string, test func(*testing.T, peer.Implementation)) {
	for _, variable := range jarVars {
		t.Run(map[string]string{peer.JarVar: "java", peer.OldJarVar: "old-java"}[variable], func(t *testing.T) {
			test(t, must(testenv.Java(t, variable).Build(t.Context(), t.TempDir()))(t))
		})
	}
	if prefix := os.Getenv(peer.CVar); prefix != "" {
		t.Run("c", func(t *testing.T) { test(t, must(peer.BuildC(t.Context(), t.TempDir(), prefix))(t)) })
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patiently returns a context that ends only if the test is stuck.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := patiently(t); !holds(); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// start runs a program as a client of a driver until the test ends.
func start(t *testing.T, program peer.Program, ns *netns.Namespace, d *peer.Driver) *proc.Process {
	t.Helper()
	p := must(program.Start(ns, "aeron.dir="+d.Dir, "aeron.driver.timeout=60000"))(t)
	t.Cleanup(p.Kill)
	return p
}

func startWorker(t *testing.T, of peer.Implementation, d *peer.Driver) workload.Worker {
	t.Helper()
	return workload.Worker{Process: start(t, of.Worker, nil, d)}
}

func connect(t *testing.T, d *peer.Driver, cfg aeron.Config) *aeron.Client {
	t.Helper()
	cfg.Dir, cfg.DriverTimeout = d.Dir, time.Minute
	client := must(aeron.Connect(patiently(t), cfg))(t)
	t.Cleanup(func() { client.Close() })
	return client
}

// exchange opens a route, checks every byte of count messages on it, and closes it.
func exchange(t *testing.T, pair workload.Pair, route workload.Route, sizes []int, count int) {
	t.Helper()
	ctx := patiently(t)
	route.Publishers = 1
	check(t, pair.Open(ctx, route))
	check(t, pair.Exchange(ctx, sizes, count))
	check(t, pair.Close(ctx))
}

// checkNoErrors fails if a driver has logged an error.
func checkNoErrors(t *testing.T, d *peer.Driver) {
	t.Helper()
	for _, e := range must(monitor.New(d.Dir).Errors())(t) {
		t.Errorf("a driver logged %+v", e)
	}
}

// Package testenv gives tests what a plain Go installation lacks: network namespaces and upstream's
// Java programs. Where one cannot be had the test is skipped, or fails if CI=true.
package testenv

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
)

// Missing ends a test that lacks something: it skips the test, or fails it if CI=true.
func Missing(tb testing.TB, reason any) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// Programs requires programs to be on the PATH.
func Programs(tb testing.TB, names ...string) {
	tb.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Missing(tb, err)
		}
	}
}

// Namespace returns a network namespace that lasts as long as the test.
func Namespace(tb testing.TB) *netns.Namespace {
	tb.Helper()
	Programs(tb, "ip", "nft")
	ns, err := netns.New()
	if err != nil {
		Missing(tb, err)
	}
	tb.Cleanup(func() { ns.Close() })
	return ns
}

// Hosts returns two linked namespaces, with the addresses [netns.AddrA] and [netns.AddrB].
func Hosts(tb testing.TB) (a, b *netns.Namespace) {
	tb.Helper()
	a, b = Namespace(tb), Namespace(tb)
	if err := netns.Link(a, b); err != nil {
		tb.Fatal(err)
	}
	return a, b
}

// Isolate runs the calling test again, alone, in a process that has a network namespace of its own.
// There it returns the namespace. In the first process it returns nil once the other has ended:
//
//	ns := testenv.Isolate(t)
//	if ns == nil {
//		return
//	}
func Isolate(t *testing.T) *netns.Namespace {
	t.Helper()
	const idVar = "TESTENV_NAMESPACE"
	if id := os.Getenv(idVar); id != "" {
		ns, err := netns.Adopt(id)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { ns.Close() })
		return ns
	}
	ns := Namespace(t)
	id, err := ns.ID()
	if err != nil {
		t.Fatal(err)
	}
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=3m", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), idVar+"="+id)
	var out []byte
	err = ns.Do(func() error {
		out, err = cmd.CombinedOutput()
		return err
	})
	switch {
	case err == nil && strings.Contains(string(out), "--- SKIP: "+t.Name()+" "):
		t.Skipf("%s", out)
	case err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()+" "):
		t.Fatalf("in its own namespace: %v\n%s", err, out)
	}
	return nil
}

// Java returns upstream's Java from the jar that an environment variable names, [peer.JarVar] or
// [peer.OldJarVar], with the given source files compiled against it.
func Java(tb testing.TB, variable string, sources ...string) peer.Java {
	tb.Helper()
	jar := os.Getenv(variable)
	if jar == "" {
		Missing(tb, "set "+variable+" to the path of an aeron-all jar")
	}
	Programs(tb, "java", "javac")
	java := peer.Java{ClassPath: jar, Options: []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}}
	if len(sources) == 0 {
		return java
	}
	java, err := java.Compile(tb.Context(), tb.TempDir(), sources...)
	if err != nil {
		tb.Fatal(err)
	}
	return java
}

// Driver runs a media driver until the test ends, in ns if that is not nil. Unless the settings say
// otherwise, it has one thread and 1 MiB terms, and waits a minute for a silent client.
func Driver(tb testing.TB, program peer.Program, ns *netns.Namespace, settings ...string) *peer.Driver {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	defer cancel()
	d, err := program.StartDriver(ctx, ns, append([]string{
		"aeron.threading.mode=SHARED",
		"aeron.term.buffer.length=1m",
		"aeron.ipc.term.buffer.length=1m",
		"aeron.client.liveness.timeout=60s",
		"aeron.publication.unblock.timeout=90s",
	}, settings...)...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(d.Close)
	return d
}

// JavaDriver runs upstream's Java driver as [Driver] does.
func JavaDriver(tb testing.TB, settings ...string) *peer.Driver {
	tb.Helper()
	return Driver(tb, Java(tb, peer.JarVar).Driver(), nil, settings...)
}

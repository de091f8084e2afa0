package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/monitor"
)

// site is a driver under observation.
type site struct {
	testing.TB
	dir string
}

func launchSite(tb testing.TB, cfg driver.Config) (site, *aerontest.Driver) {
	tb.Helper()
	cfg.TermLength, cfg.IPCTermLength, cfg.DrainTimeout = 64<<10, 64<<10, time.Millisecond
	d := aerontest.StartWith(tb, cfg)
	return site{tb, d.Dir()}, d
}

func (s site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) client(name string) *aeron.Client {
	s.Helper()
	c, err := aeron.Connect(s.Context(), aeron.Config{Dir: s.dir, ClientName: name, DriverTimeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	s.check(err)
	s.Cleanup(func() { c.Close() })
	return c
}

func (s site) publish(name, channel string, stream int32) *aeron.Publication {
	s.Helper()
	p, err := s.client(name).AddPublication(s.Context(), channel, stream)
	s.check(err)
	return p
}

func (s site) subscribe(name, channel string, stream int32) *aeron.Subscription {
	s.Helper()
	sub, err := s.client(name).AddSubscription(s.Context(), channel, stream)
	s.check(err)
	return sub
}

// listen subscribes on a free port of the loopback interface, and returns its address.
func (s site) listen(name string, stream int32) (sub *aeron.Subscription, address string) {
	s.Helper()
	sub = s.subscribe(name, "aeron:udp?endpoint=127.0.0.1:0", stream)
	s.until("the port is bound", func() bool { return len(sub.LocalAddresses()) > 0 })
	return sub, sub.LocalAddresses()[0]
}

// fill offers until p is refused.
func fill(p *aeron.Publication) {
	for message := make([]byte, 992); ; {
		if _, err := p.Offer(message); err != nil {
			return
		}
	}
}

func (s site) until(what any, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting for: %v", what)
		}
	}
}

// outcome is what a command did.
type outcome struct {
	code           int
	stdout, stderr string
}

func (o *outcome) String() string { return fmt.Sprintf("exit %d\n%s%s", o.code, o.stdout, o.stderr) }

func (s site) run(args ...string) outcome {
	var stdout, stderr strings.Builder
	code := run(s.Context(), append(args, "--dir", s.dir), strings.NewReader(""), &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

// shows runs a command until its output has every part, calling before, if not nil, ahead of each run.
func (s site) shows(before func(), command string, parts ...string) outcome {
	s.Helper()
	var last outcome
	s.until([]any{command, parts, &last}, func() bool {
		if before != nil {
			before()
		}
		last = s.run(strings.Fields(command)...)
		return containsAll(last.stdout, parts...)
	})
	return last
}

func containsAll(s string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(s, part) {
			return false
		}
	}
	return true
}

func (s site) decode(into any, args ...string) {
	s.Helper()
	o := s.run(append(args, "--json")...)
	if err := json.Unmarshal([]byte(o.stdout), into); err != nil || o.code != 0 {
		s.Fatalf("%v: %v\n%v", args, err, &o)
	}
}

func (s site) streams(args ...string) []monitor.Stream {
	s.Helper()
	var snapshot monitor.Snapshot
	s.decode(&snapshot, append([]string{"streams", "--sample=0"}, args...)...)
	return snapshot.Streams
}

// transcript is output that a test reads while a command writes it.
type transcript struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buf.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buf.String()
}

func (s site) awaits(t *transcript, parts ...string) {
	s.Helper()
	s.until([]any{parts, t}, func() bool { return containsAll(t.String(), parts...) })
}

// job is a command that runs in the background.
type job struct {
	stderr    transcript
	interrupt func()
	wait      func() (code int)
}

func (s site) start(stdin io.Reader, stdout io.Writer, args ...string) *job {
	ctx, cancel := context.WithCancel(s.Context())
	j, code := &job{interrupt: cancel}, make(chan int, 1)
	go func() { code <- run(ctx, append(args, "--dir", s.dir), stdin, stdout, &j.stderr) }()
	j.wait = sync.OnceValue(func() int { return <-code })
	s.Cleanup(func() { j.wait() })
	return j
}

func discard([]byte, *aeron.Header) {}

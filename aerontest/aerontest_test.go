package aerontest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
)

// exchange moves one message from one client to another, and closes the handles.
func exchange(t *testing.T, from, to *aeron.Client, channel string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	sub, err := to.AddSubscription(ctx, channel, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer sub.Close()
	pub, err := from.AddPublication(ctx, channel, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer pub.Close()
	if _, err := pub.Send(ctx, []byte("hello")); err != nil {
		t.Fatal(err)
	}
	var m aeron.Message
	if err := sub.Receive(ctx, &m); err != nil || string(m.Data) != "hello" {
		t.Fatalf("received %q, %v", m.Data, err)
	}
}

func TestTwoDriversLeaveNothingBehind(t *testing.T) {
	var dir string
	t.Run("test", func(t *testing.T) {
		CheckLeaks(t)
		a, b := Start(t), Start(t)
		exchange(t, a.Client(), b.Client(), UDPChannel(t))
		a.CheckClosed()
		b.CheckClosed()
		dir = a.Dir()
	})
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) && runtime.GOOS != "windows" { // which cannot delete a mapped file
		t.Errorf("%s is still there: %v", dir, err)
	}
}

func TestRestart(t *testing.T) {
	d := Start(t)
	old := d.ClientWith(aeron.Config{DriverTimeout: 5 * time.Second})
	d.Restart()
	if <-old.Done(); !errors.Is(old.Err(), aeron.ErrDriverLost) {
		t.Errorf("the old client ended with %v", old.Err())
	}
	exchange(t, d.Client(), d.Client(), "aeron:ipc")
	d.Stop()
}

// recorder is a test whose failures are only noted.
type recorder struct {
	testing.TB
	failures string
	cleanups []func()
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }
func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }

func TestLeaksAreFound(t *testing.T) {
	defer func(d time.Duration) { settle = d }(settle)
	settle = 0
	r := &recorder{TB: t}
	CheckLeaks(r)
	d := Start(r)
	client := Connect(t) // outlives r
	if _, err := d.Client().AddPublication(t.Context(), "aeron:ipc?alias=forgotten", 1); err != nil {
		t.Fatal(err)
	}
	d.CheckClosed()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	client.Close()
	for _, want := range []string{"alias=forgotten", "goroutines are left"} {
		if !strings.Contains(r.failures, want) {
			t.Errorf("no %q in %q", want, r.failures)
		}
	}
}

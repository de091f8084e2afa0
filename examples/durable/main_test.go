package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
)

// screen passes on each line that is printed.
type screen chan string

func (s screen) Write(line []byte) (int, error) {
	s <- strings.TrimSpace(string(line))
	return len(line), nil
}

func TestPrintsEachOrderOnceAcrossRestarts(t *testing.T) {
	aerontest.CheckLeaks(t)
	a, file, printed := aerontest.StartArchive(t), filepath.Join(t.TempDir(), "position"), make(screen, 100)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	order := func(items string) {
		t.Helper()
		if err := publish(ctx, a.Driver().Config(), strings.NewReader(items)); err != nil {
			t.Fatal(err)
		}
	}
	stopped := make(chan error, 1)
	start := func() (stop func()) {
		ctx, interrupt := context.WithCancel(ctx)
		go func() { stopped <- consume(ctx, a.Driver().Config(), file, printed) }()
		return func() {
			interrupt()
			if err := <-stopped; !errors.Is(err, context.Canceled) {
				t.Fatalf("the consumer ended with %v", err)
			}
		}
	}
	expect := func(items ...string) {
		t.Helper()
		for _, want := range items {
			select {
			case got := <-printed:
				if got != want {
					t.Fatalf("printed %q, want %q", got, want)
				}
			case err := <-stopped:
				t.Fatalf("the consumer ended before %q with %v", want, err)
			}
		}
	}

	order("tea\nmilk\n")
	stop := start()
	expect("tea", "milk")
	a.Restart()
	order("sugar\n")
	expect("sugar")
	a.Driver().Restart()
	a.Restart()
	order("lemon\n")
	expect("lemon")
	stop()
	order("honey\n")
	stop = start()
	expect("honey")
	stop()
}

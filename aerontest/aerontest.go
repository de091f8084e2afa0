// Package aerontest runs drivers and clients inside a test. Each driver has a
// private directory, so tests may run in parallel, and everything is closed and
// removed when the test ends.
//
//	func TestEcho(t *testing.T) {
//		client := aerontest.Connect(t)
//		sub, err := client.AddSubscription(t.Context(), "aeron:ipc", 1)
//		...
//	}
//
// For several clients or drivers, or to kill one, use [Start]. [StartArchive] starts an archive too.
package aerontest

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/cnc"
)

// patience is how long anything may take. It allows for a loaded machine.
const patience = time.Minute

// Driver is a media driver that belongs to a test. Its methods fail the test
// instead of returning errors, so call them from the test's goroutine.
type Driver struct {
	tb      testing.TB
	cfg     driver.Config
	running *driver.Driver // nil after Kill or Stop
}

// Connect starts a driver and returns a client of it.
func Connect(tb testing.TB) *aeron.Client {
	tb.Helper()
	return Start(tb).Client()
}

// Start starts a driver.
func Start(tb testing.TB) *Driver {
	tb.Helper()
	return StartWith(tb, driver.Config{})
}

// StartWith starts a driver with the given settings, in a new directory that
// lies inside cfg.Dir if that is set. Three defaults differ from a real driver's:
// it checks timeouts every 20 ms, closed publications linger for 100 ms, and a
// silent client is given a minute.
func StartWith(tb testing.TB, cfg driver.Config) *Driver {
	tb.Helper()
	dir, err := os.MkdirTemp(cmp.Or(cfg.Dir, filepath.Dir(cnc.DefaultDir())), "aerontest-")
	if err != nil {
		tb.Fatal("aerontest:", err)
	}
	cfg.Dir = dir
	cfg.TimerInterval = cmp.Or(cfg.TimerInterval, 20*time.Millisecond)
	cfg.PublicationLinger = cmp.Or(cfg.PublicationLinger, 100*time.Millisecond)
	cfg.ClientLivenessTimeout = cmp.Or(cfg.ClientLivenessTimeout, patience)
	d := &Driver{tb: tb, cfg: cfg}
	tb.Cleanup(func() {
		d.Kill() // nobody is left to drain for
		if err := os.RemoveAll(dir); err != nil {
			tb.Log("aerontest:", err)
		}
	})
	d.Restart()
	return d
}

// Dir returns the driver's directory, which stays the same across restarts.
func (d *Driver) Dir() string { return d.cfg.Dir }

// Config returns the configuration for code under test that connects by itself.
func (d *Driver) Config() aeron.Config { return aeron.Config{Dir: d.Dir(), DriverTimeout: patience} }

// Client returns a new client of the driver.
func (d *Driver) Client() *aeron.Client {
	d.tb.Helper()
	return d.ClientWith(aeron.Config{})
}

// ClientWith returns a new client of the driver, with the given settings but for Dir.
func (d *Driver) ClientWith(cfg aeron.Config) *aeron.Client {
	d.tb.Helper()
	cfg.Dir, cfg.DriverTimeout = d.Dir(), cmp.Or(cfg.DriverTimeout, patience)
	client, err := aeron.Connect(context.Background(), cfg)
	if err != nil {
		d.tb.Fatal("aerontest:", err)
	}
	d.tb.Cleanup(func() { client.Close() })
	return client
}

// Kill stops the driver as if its process had died. Its clients fail with
// [aeron.ErrDriverLost]. It does nothing to a driver that has stopped.
func (d *Driver) Kill() {
	d.tb.Helper()
	d.end((*driver.Driver).Abort)
}

// Stop stops the driver in an orderly way, and fails the test if messages were
// left undelivered.
func (d *Driver) Stop() {
	d.tb.Helper()
	d.end((*driver.Driver).Close)
}

func (d *Driver) end(stop func(*driver.Driver) error) {
	d.tb.Helper()
	if d.running == nil {
		return
	}
	if err := stop(d.running); err != nil {
		d.tb.Error("aerontest:", err)
	}
	d.running = nil
}

// Restart kills the driver if it is running, and starts another in its directory.
func (d *Driver) Restart() {
	d.tb.Helper()
	d.Kill()
	if d.cfg.ThreadingMode == driver.Invoker {
		d.tb.Fatal("aerontest: nobody would call DoWork; use driver.LaunchEmbedded for Invoker mode")
	}
	var err error
	if d.running, err = driver.Launch(context.Background(), d.cfg); err != nil {
		d.tb.Fatal("aerontest:", err)
	}
}

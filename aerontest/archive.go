package aerontest

import (
	"cmp"
	"context"
	"errors"
	"testing"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/server"
)

// Archive is an archive that belongs to a test. Its methods fail the test
// instead of returning errors, so call them from the test's goroutine.
type Archive struct {
	driver  *Driver
	cfg     server.Config
	running *server.Server // nil after Kill or Stop
}

// StartArchive starts a driver, and an archive on it.
func StartArchive(tb testing.TB) *Archive {
	tb.Helper()
	return Start(tb).StartArchive(server.Config{})
}

// StartArchive starts an archive on the driver, with the given settings but for DriverDir. Some defaults differ from a real
// archive's: its directory is a temporary one, it neither syncs nor needs free space, its segments are 1 MiB or one term, and its timeouts are a minute.
func (d *Driver) StartArchive(cfg server.Config) *Archive {
	d.tb.Helper()
	if cfg.Dir == "" {
		cfg.Dir = d.tb.TempDir()
	}
	cfg.DriverDir = d.Dir()
	cfg.Sync = cmp.Or(cfg.Sync, server.SyncNone)
	cfg.SegmentLength = cmp.Or(cfg.SegmentLength, 1<<20)
	cfg.LowStorageThreshold = cmp.Or(cfg.LowStorageThreshold, server.Zero)
	cfg.DriverTimeout = cmp.Or(cfg.DriverTimeout, patience)
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, patience)
	cfg.MessageTimeout = cmp.Or(cfg.MessageTimeout, patience)
	a := &Archive{driver: d, cfg: cfg}
	d.tb.Cleanup(a.Stop)
	a.Restart()
	return a
}

// Driver returns the archive's driver.
func (a *Archive) Driver() *Driver { return a.driver }

// Dir returns the directory of the recordings, which stays the same across restarts.
func (a *Archive) Dir() string { return a.cfg.Dir }

// Config returns the configuration for code under test that connects by itself, through the archive's driver.
func (a *Archive) Config() archive.Config {
	return archive.Config{RequestChannel: a.cfg.LocalControlChannel, RequestStreamID: a.cfg.LocalControlStreamID, Timeout: patience}
}

// RemoteConfig is Config for a client of another driver on this host. The archive needs a ControlChannel, such as a [UDPChannel].
func (a *Archive) RemoteConfig() archive.Config {
	a.driver.tb.Helper()
	if a.cfg.ControlChannel == "" {
		a.driver.tb.Fatal("aerontest: an archive needs a ControlChannel to serve remote clients")
	}
	return archive.Config{RequestChannel: a.cfg.ControlChannel, RequestStreamID: a.cfg.ControlStreamID, Timeout: patience}
}

// Client returns a new client of the archive.
func (a *Archive) Client() *archive.Client {
	tb := a.driver.tb
	tb.Helper()
	client, err := archive.Connect(context.Background(), a.driver.Client(), a.Config())
	if err != nil {
		tb.Fatal("aerontest:", err)
	}
	tb.Cleanup(func() { client.Close() })
	return client
}

// Stop stops the archive in an orderly way, if it is running. Its clients fail with [archive.ErrDisconnected].
func (a *Archive) Stop() {
	a.driver.tb.Helper()
	a.end((*server.Server).Close)
}

// Kill stops the archive as if its process had died: it loses what it had yet to read, and tells its clients nothing.
func (a *Archive) Kill() {
	a.driver.tb.Helper()
	a.end((*server.Server).Abort)
}

func (a *Archive) end(stop func(*server.Server) error) {
	a.driver.tb.Helper()
	if a.running == nil {
		return
	}
	if err := stop(a.running); err != nil && !errors.Is(err, aeron.ErrDriverLost) {
		a.driver.tb.Error("aerontest:", err)
	}
	a.running = nil
}

// Restart kills the archive if it is running, and starts another on its directory. An archive stops with its driver, so call it after [Driver.Restart] too.
func (a *Archive) Restart() {
	a.driver.tb.Helper()
	a.Kill()
	var err error
	if a.running, err = server.Launch(context.Background(), a.cfg); err != nil {
		a.driver.tb.Fatal("aerontest:", err)
	}
	a.cfg.ControlChannel, a.cfg.DeleteDirOnStart = a.running.ControlChannel(), false
}

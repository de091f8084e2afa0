// Package driver is Aeron's media driver: it makes the logs that clients share,
// and carries them over UDP. Run one inside a program with [LaunchEmbedded], or
// for several programs with [Launch] or the command "aeron driver". Upstream's
// Java, C and C++ clients can use it too.
package driver

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/control/streams"
	"github.com/aeron/aeron/driver/internal/engine"
	"github.com/aeron/aeron/driver/internal/home"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/fdlimit"
)

var (
	// ErrDirInUse means that another driver is running in the directory.
	ErrDirInUse = home.ErrInUse
	// ErrUndelivered means that the driver stopped before all messages had
	// reached their receivers. The error that wraps it lists the streams.
	ErrUndelivered = streams.ErrUndelivered
	// ErrStopped is returned by [Driver.DoWork] once the driver has stopped.
	ErrStopped = engine.ErrStopped
)

// SpareProcs is the GOMAXPROCS from which the driver's goroutines sleep and wake
// fastest. A program that only runs a driver should raise it to this, however few
// cores it has.
const SpareProcs = agent.SpareProcs

// Driver is a running media driver. Its methods are safe for any goroutine.
type Driver struct {
	engine *engine.Engine
}

// Launch starts a driver in cfg.Dir, or else in the default directory. Clients
// can connect when it returns. ctx bounds only the start.
//
// It starts at once over a driver of this module that was killed, and fails with
// [ErrDirInUse] beside a live one. Upstream's drivers take no lock, so it waits
// until the heartbeat of one either moves or is older than cfg.DriverTimeout.
func Launch(ctx context.Context, cfg Config) (*Driver, error) {
	s, err := resolve(cfg)
	if err != nil {
		return nil, err
	}
	e, err := engine.Start(ctx, cmp.Or(s.Dir, cnc.DefaultDir()), s, engine.RealWorld())
	if err != nil {
		return nil, fmt.Errorf("starting the driver: %w", fdlimit.Explain(err))
	}
	return &Driver{e}, nil
}

// LaunchEmbedded starts a driver in a new, private directory, which is removed
// when the driver stops. That lies inside cfg.Dir, if it is set, and otherwise
// beside the default directory. If the program is killed, the next call by the
// same user removes what it has left there.
func LaunchEmbedded(ctx context.Context, cfg Config) (*Driver, error) {
	dir, err := home.NewEmbedded(cmp.Or(cfg.Dir, filepath.Dir(cnc.DefaultDir())))
	if err != nil {
		return nil, fmt.Errorf("starting the driver: %w", fdlimit.Explain(err))
	}
	cfg.Dir, cfg.DeleteDirOnShutdown, cfg.WarnIfDirExists = dir, true, false
	d, err := Launch(ctx, cfg)
	if err != nil {
		_ = os.Remove(dir) // the failed start may have removed it already
	}
	return d, err
}

// Dir returns the directory that clients connect to.
func (d *Driver) Dir() string { return d.engine.Dir() }

// DoWork runs one duty cycle of a driver whose threading mode is [Invoker], and
// returns the amount of work done. Call it at least every few milliseconds.
func (d *Driver) DoWork() (int, error) { return d.engine.DoWork() }

// Done is closed once the driver has stopped, by a call or by a terminate
// command that Config.Terminate accepted.
func (d *Driver) Done() <-chan struct{} { return d.engine.Done() }

// Err returns nil until Done is closed, and then what Close returns.
func (d *Driver) Err() error { return d.engine.Err() }

// Shutdown ends every publication, waits until its messages have reached the
// subscribers or remote drivers that it has, and stops the driver. If ctx ends
// first, the driver stops all the same, and the error wraps [ErrUndelivered].
// It also does if any UDP publication, open or closed, has lost messages since
// the driver started.
// Later calls wait for the first, and return its result.
func (d *Driver) Shutdown(ctx context.Context) error { return d.engine.Shutdown(ctx) }

// Close is Shutdown with a deadline of Config.DrainTimeout. The deadline starts
// again whenever a remote driver confirms more data, so a slow path gets it all.
func (d *Driver) Close() error { return d.engine.Close() }

// Abort stops the driver as if its process had died: nothing drains, and its files
// stay where they are. It is for testing how a program copes with that.
func (d *Driver) Abort() error { return d.engine.Abort() }

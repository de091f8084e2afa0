package drivercmd

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/idle"
	"github.com/aeron/aeron/internal/settings"
)

// Hooks are told of a driver's progress. Either may be nil.
type Hooks struct {
	Started  func(dir string) // clients can connect
	Stopping func()
}

// Run launches a driver and keeps it until ctx is done or a client stops it. It
// returns once the driver has drained and closed. cfg must have a Logger.
func Run(ctx context.Context, cfg settings.Config, hooks Hooks) error {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < driver.SpareProcs {
		runtime.GOMAXPROCS(driver.SpareProcs)
	}
	d, err := driver.Launch(ctx, settings.Convert[driver.Config](cfg))
	if err != nil {
		return err
	}
	if hooks.Started != nil {
		hooks.Started(d.Dir())
	}
	if cfg.ThreadingMode == settings.Invoker {
		invoke(ctx, d, cfg)
	} else {
		select {
		case <-ctx.Done():
		case <-d.Done():
		}
	}
	if hooks.Stopping != nil {
		hooks.Stopping()
	}
	// Receivers that were too slow are worth a warning, but the stop itself has worked.
	if err = d.Close(); errors.Is(err, driver.ErrUndelivered) {
		cfg.Logger.Warn(err.Error())
		return nil
	}
	return err
}

// invoke calls DoWork of a driver in Invoker mode, until it stops or ctx is done.
func invoke(ctx context.Context, d *driver.Driver, cfg settings.Config) {
	strategy, _ := cfg.SharedIdle.New() // Launch has checked it
	if strategy == nil {
		strategy = idle.NewBackoff()
	}
	for ctx.Err() == nil {
		work, err := d.DoWork()
		if err != nil {
			return // Close says why
		}
		strategy.Idle(work)
	}
}

// RunWith is Run with a client of the driver in the same process. It calls client once the driver has started, and stops
// the driver when that returns. client must return when its context is done, as it is once the driver has stopped.
func RunWith(ctx context.Context, cfg settings.Config, client func(context.Context) error) error {
	driverCtx, stopDriver := context.WithCancel(context.WithoutCancel(ctx))
	defer stopDriver()
	started := context.AfterFunc(ctx, stopDriver) // until then, ctx stops the driver directly
	defer started()
	clientCtx, stopClient := context.WithCancel(ctx)
	defer stopClient()
	var running sync.WaitGroup
	var clientErr error
	err := Run(driverCtx, cfg, Hooks{
		Started: func(string) {
			started()
			running.Go(func() {
				defer stopDriver()
				clientErr = client(clientCtx)
			})
		},
		Stopping: stopClient,
	})
	running.Wait()
	if errors.Is(clientErr, aeron.ErrDriverLost) { // it was told to stop, or err says why it failed
		return err
	}
	return errors.Join(clientErr, err)
}

package main

import (
	"context"
	"errors"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/monitor"
)

// startupGrace is how long a command waits for a driver to appear: enough for "aeron driver & aeron sub".
const startupGrace = 2 * time.Second

// connect is aeron.Connect, but soon gives up if there is no driver. A shorter DriverTimeout would not do,
// because that also bounds the replies and the silences of a driver that is running.
func connect(ctx context.Context, cfg aeron.Config) (*aeron.Client, error) {
	if err := awaitDriver(ctx, monitor.New(cfg.Dir)); err != nil {
		return nil, err
	}
	return aeron.Connect(ctx, cfg)
}

// awaitDriver fails if no driver is running by the end of the startup grace.
func awaitDriver(ctx context.Context, m *monitor.Monitor) error {
	for deadline := time.Now().Add(startupGrace); ; {
		_, err := runningDriver(m)
		if !errors.Is(err, monitor.ErrNoDriver) {
			return nil // the caller's own attempt explains any other error better
		}
		if time.Now().After(deadline) || !pause(ctx, 10*time.Millisecond) {
			return err
		}
	}
}

// runningDriver returns the driver, and an error unless it is running.
func runningDriver(m *monitor.Monitor) (monitor.Driver, error) {
	d, err := m.Driver()
	if err != nil {
		return d, err
	}
	return d, d.Err()
}

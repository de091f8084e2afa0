package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/broadcast"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/fdlimit"
	"github.com/aeron/aeron/internal/link"
)

// attachment is the files and descriptors through which a client reaches one running driver.
type attachment struct {
	file   *cnc.File
	events *broadcast.Receiver
	id     int64

	link              *link.Conn // nil with upstream's driver
	slot              bell.Slot  // the bell for wake-ups from logs
	ringer            bell.Ringer
	board             *bell.Board // like the listeners, nil if slot is bell.None
	mailBell, logBell *bell.Listener
}

// notYetError is a failure to connect that is worth retrying, because a driver may be starting.
type notYetError string

func (n notYetError) Error() string { return string(n) }

const retryPeriod = 5 * time.Millisecond

// attach waits for a live driver in cfg.Dir.
func attach(parent context.Context, cfg *Config) (*attachment, error) {
	ctx, cancel := context.WithTimeout(parent, cfg.DriverTimeout)
	defer cancel()
	var cause notYetError
	for {
		a, err := tryAttach(ctx, cfg)
		var now notYetError
		if !errors.As(err, &now) {
			return a, fdlimit.Explain(err)
		}
		// An attempt that the deadline cut short says less than the one before.
		if cause == "" || ctx.Err() == nil {
			cause = now
		}
		if sleep(ctx, retryPeriod) {
			continue
		}
		err = fmt.Errorf("%w in %s: %w; start one with `aeron driver`, or set AERON_DIR to the directory of yours",
			ErrNoDriver, cfg.Dir, cause)
		if parent.Err() != nil {
			err = fmt.Errorf("%w (%w)", err, parent.Err())
		}
		return nil, err
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func tryAttach(ctx context.Context, cfg *Config) (*attachment, error) {
	file, err := cnc.Open(cfg.Dir, true)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, notYetError("there is no " + cnc.FileName)
	case errors.Is(err, cnc.ErrNotReady):
		return nil, notYetError("its " + cnc.FileName + " was never finished")
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("aeron: %w; run as the driver's user, or have it share its directory with a group of yours", err)
	case err != nil:
		return nil, fmt.Errorf("aeron: %w", err)
	}
	a := &attachment{file: file, slot: bell.None, ringer: bell.Silent{}}
	if err := a.join(ctx, cfg); err != nil {
		a.hangUp()
		_ = file.Mapping.Unmap()
		return nil, err
	}
	return a, nil
}

func (a *attachment) join(ctx context.Context, cfg *Config) (err error) {
	if a.file.Heartbeat() == cnc.Stopped {
		return notYetError("its driver has shut down")
	}
	if a.events, err = broadcast.NewReceiver(a.file.ToClients); err != nil {
		return fmt.Errorf("aeron: %w", err)
	}
	a.id = a.file.ToDriver.NextCorrelationID()
	if !a.file.Native() {
		return a.probe(ctx)
	}
	a.link, err = link.Dial(ctx, cfg.Dir, link.Hello{ClientID: a.id, PID: int64(os.Getpid()), CounterEvents: cfg.OnCounter != nil})
	switch {
	case errors.Is(err, link.ErrVersion), link.Unsupported(err), errors.Is(err, fs.ErrNotExist):
		return a.probe(ctx)
	case errors.As(err, new(link.RefusedError)), fdlimit.Exhausted(err):
		return fmt.Errorf("aeron: %w", err)
	case err != nil && ctx.Err() != nil:
		return notYetError("its driver does not answer")
	case err != nil:
		return notYetError(fmt.Sprintf("its driver has died (%v)", err))
	case a.link.StartTime != a.file.StartMs || a.file.Mapping.Replaced():
		return notYetError("its driver is being replaced")
	case a.link.Slot == bell.None:
		return nil
	}
	if a.board, err = bell.Open(cfg.Dir); err == nil {
		a.mailBell, err = bell.Listen(cfg.Dir, a.link.Slot)
	}
	if err == nil {
		a.logBell, err = bell.Listen(cfg.Dir, a.link.Slot.ForLogs())
	}
	if a.file.Mapping.Replaced() { // so the bells are missing, or another driver's
		return notYetError("its driver is being replaced")
	}
	if err != nil {
		return fmt.Errorf("aeron: %w", err)
	}
	a.slot, a.ringer = a.link.Slot.ForLogs(), a.board
	return nil
}

// probe waits for a sign of life from a driver that has no link. A recent
// heartbeat proves nothing, because a crash leaves it in place. So this sends a keepalive,
// which the driver ignores from an unknown client, and waits for it to be consumed.
func (a *attachment) probe(ctx context.Context) error {
	commands, heartbeat := a.file.ToDriver, a.file.Heartbeat()
	if commands.Empty() {
		keepalive := command.Command{Type: command.ClientKeepalive, ClientID: a.id}
		if err := commands.Write(int32(keepalive.Type), keepalive.Append(nil)); err != nil {
			return notYetError(err.Error())
		}
	}
	for !commands.Empty() && a.file.Heartbeat() == heartbeat {
		if a.file.Mapping.Replaced() || !sleep(ctx, time.Millisecond) {
			return notYetError("its driver has died, or does not answer")
		}
	}
	if a.file.Heartbeat() == cnc.Stopped {
		return notYetError("its driver has shut down")
	}
	return nil
}

// hangUp closes the descriptors. Errors are ignored, because no data is
// buffered behind them.
func (a *attachment) hangUp() {
	for _, listener := range []*bell.Listener{a.mailBell, a.logBell} {
		if listener != nil {
			_ = listener.Close()
		}
	}
	if a.board != nil {
		_ = a.board.Close()
	}
	if a.link != nil {
		_ = a.link.Close()
	}
}

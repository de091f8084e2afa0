package home

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/fdlimit"
	"github.com/aeron/aeron/internal/settings"
)

const heartbeatPoll = 20 * time.Millisecond

// checkPredecessor makes sure that the driver which last used the directory is
// dead, and saves its errors. If it was one of ours, holding its lock is proof.
func (d *Dir) checkPredecessor(ctx context.Context, s *settings.Resolved) error {
	old, err := cnc.Open(d.path, false)
	if errors.Is(err, cnc.ErrNotReady) && d.upstreamIsStarting(s.DriverTimeout) {
		return d.inUse()
	}
	if fdlimit.Exhausted(err) {
		return err
	}
	if err != nil {
		return nil // no driver serves a file that is missing or unusable
	}
	defer old.Mapping.Unmap() //nolint:errcheck // Nothing was written.
	if !old.Native() {
		if err := d.awaitUpstreamTimeout(ctx, old, s.DriverTimeout); err != nil {
			return err
		}
	}
	if !s.DeleteDirOnStart {
		if err := d.saveErrors(old); err != nil {
			s.Logger.Warn("the previous driver's errors could not be saved", "error", err)
		}
	}
	return nil
}

// madeByOurDriver reports whether an unfinished cnc.dat is ours. Only our driver
// makes the subdirectory for bells, and it does so first.
func (d *Dir) madeByOurDriver() bool {
	_, err := os.Stat(d.Join(bell.DirName))
	return err == nil
}

// upstreamIsStarting reports whether an unfinished cnc.dat is recent and not ours.
func (d *Dir) upstreamIsStarting(timeout time.Duration) bool {
	info, err := os.Stat(d.Join(cnc.FileName))
	return err == nil && !d.madeByOurDriver() && time.Since(info.ModTime()).Abs() < timeout
}

// awaitUpstreamTimeout watches the heartbeat of an upstream driver, which takes no
// lock, until it either moves or has grown older than timeout.
func (d *Dir) awaitUpstreamTimeout(ctx context.Context, old *cnc.File, timeout time.Duration) error {
	first := old.Heartbeat()
	age := max(time.Since(time.UnixMilli(first)), 0)
	for start := time.Now(); age+time.Since(start) <= timeout; {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", d.inUse(), ctx.Err())
		case <-time.After(heartbeatPoll):
		}
		if beat := old.Heartbeat(); beat == cnc.Stopped {
			break
		} else if beat != first {
			return d.inUse()
		}
	}
	return nil
}

// saveErrors writes an old error log, unless it is empty, beside the directory.
func (d *Dir) saveErrors(old *cnc.File) error {
	entries, damage := errlog.Read(old.ErrorLog)
	if len(entries) == 0 {
		return damage
	}
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&text, "%d observations from %s to %s:\n%s\n\n", e.Count,
			time.UnixMilli(e.FirstMs).Format(time.RFC3339), time.UnixMilli(e.LastMs).Format(time.RFC3339), e.Text)
	}
	name := d.path + "-" + time.Now().Format("2006-01-02-15-04-05.000") + "-error.log"
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text.String())
	return errors.Join(err, f.Close(), damage)
}

// Package home looks after the driver's directory: who may use it, that only
// one driver does, and that nothing but Aeron's own files is ever removed.
package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/link"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
)

// ErrInUse means that a live driver has the directory.
var ErrInUse = errors.New("another driver is running")

// The subdirectories that hold logs.
const (
	Publications = "publications"
	Images       = "images"
)

const (
	lockName  = "driver.lock"
	logSuffix = ".logbuffer"
)

var (
	files          = []string{cnc.FileName, lossreport.FileName, link.SocketName}
	subdirectories = []string{Publications, Images, bell.DirName}
)

// Dir is a directory that this driver holds.
type Dir struct {
	path  string
	group int
	lock  *os.File

	// prepared is set if somebody made the directory for the group. It then keeps its mode, and is never removed.
	prepared bool
}

// Claim takes the directory at path, making it if need be, and empties it of an
// earlier driver's files.
func Claim(ctx context.Context, path string, s *settings.Resolved) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path}
	if d.group, err = lookUpGroup(s.Group); err != nil {
		return nil, err
	}
	if err = d.enter(ctx, s); errors.Is(err, fs.ErrNotExist) {
		err = d.enter(ctx, s) // a driver that was stopping has removed the directory
	}
	if err != nil {
		return nil, err
	}
	if err := d.checkPredecessor(ctx, s); err != nil {
		return nil, errors.Join(err, d.dropLock())
	}
	if err := d.prepare(); err != nil {
		return nil, errors.Join(err, d.dropLock())
	}
	return d, nil
}

func (d *Dir) enter(ctx context.Context, s *settings.Resolved) error {
	if err := d.make(s); err != nil {
		return err
	}
	return d.takeLock(ctx, s.DriverTimeout)
}

func (d *Dir) make(s *settings.Resolved) error {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o755); err != nil {
		return err
	}
	err := os.Mkdir(d.path, 0o700)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if s.WarnIfDirExists {
		s.Logger.Warn("the driver's directory already exists", "dir", d.path)
	}
	return d.inspect()
}

func (d *Dir) takeLock(ctx context.Context, patience time.Duration) (err error) {
	for start := time.Now(); ; {
		d.lock, err = shm.Lock(d.Join(lockName), 0o600)
		if errors.Is(err, shm.ErrLocked) {
			if !d.stopping() || ctx.Err() != nil || time.Since(start) > patience {
				return d.inUse()
			}
			time.Sleep(heartbeatPoll)
			continue
		}
		if err != nil || d.held() {
			return err
		}
		// A driver that was stopping removed the file between our open and our lock.
		_ = d.lock.Close()
	}
}

// stopping reports whether the lock's holder has announced its stop, and only has files left to delete.
// A holder without a cnc.dat counts too. If it is in fact starting, a later call sees its heartbeat.
func (d *Dir) stopping() bool {
	old, err := cnc.Open(d.path, false)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer old.Mapping.Unmap() //nolint:errcheck // Nothing was written.
	return old.Heartbeat() == cnc.Stopped
}

// held reports whether the locked file is still the one in the directory. It is
// not if somebody has deleted the directory, perhaps to start a driver there.
func (d *Dir) held() bool {
	locked, err := d.lock.Stat()
	named, namedErr := os.Stat(d.Join(lockName))
	return err == nil && namedErr == nil && os.SameFile(locked, named)
}

func (d *Dir) inUse() error {
	return fmt.Errorf("%w in %s: stop it, or choose another directory", ErrInUse, d.path)
}

// prepare replaces what an earlier driver left with empty subdirectories.
func (d *Dir) prepare() error {
	if err := d.clear(); err != nil {
		return err
	}
	// A directory that also serves some other purpose keeps its permissions.
	if entries, err := os.ReadDir(d.path); err == nil && len(entries) == 1 {
		if err := d.restrictTop(); err != nil {
			return err
		}
	}
	for _, name := range subdirectories {
		// A subdirectory that still exists holds somebody else's files. It keeps its permissions if only we can write to it.
		if info, err := os.Stat(d.Join(name)); err == nil && d.group == noGroup && info.Mode().Perm()&0o722 == 0o700 {
			continue
		}
		if err := os.Mkdir(d.Join(name), d.dirMode().Perm()); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := d.restrict(d.Join(name)); err != nil {
			return err
		}
	}
	return nil
}

// Path returns the directory's absolute name.
func (d *Dir) Path() string { return d.path }

// Join returns the name of something in the directory.
func (d *Dir) Join(name string) string { return filepath.Join(d.path, name) }

// LogPath returns the name of a log in [Publications] or [Images].
func (d *Dir) LogPath(subdirectory string, id int64) string {
	return filepath.Join(d.path, subdirectory, strconv.FormatInt(id, 10)+logSuffix)
}

// Abandon releases the lock and deletes nothing, as the death of the process would.
func (d *Dir) Abandon() error { return d.lock.Close() }

// Release deletes the logs and lets go of the directory. With all set it also
// deletes the driver's other files, and the directory if that leaves it empty.
func (d *Dir) Release(all bool) error {
	switch {
	case !d.held():
		return d.Abandon()
	case !all:
		return errors.Join(d.empty(Publications), d.empty(Images), d.Abandon())
	}
	err := errors.Join(d.clear(), d.dropLock())
	if !d.prepared {
		_ = os.Remove(d.path) // fails, rightly, if other files are there
	}
	return err
}

func (d *Dir) clear() error {
	d.sweep()
	var errs []error
	for _, name := range files {
		errs = append(errs, d.remove(d.Join(name)))
	}
	for _, name := range subdirectories {
		if err := d.empty(name); err != nil {
			return err
		}
		_ = os.Remove(d.Join(name)) // fails, rightly, if other files are there
	}
	return errors.Join(errs...)
}

// empty removes the logs or bells in a subdirectory.
func (d *Dir) empty(subdirectory string) error {
	path := d.Join(subdirectory)
	info, err := os.Lstat(path)
	if err != nil {
		return unlessMissing(err)
	}
	if _, foreign := foreignOwner(info); foreign || !info.IsDir() {
		return fmt.Errorf("%s is in the way: the driver needs that name for a directory of its own", path)
	}
	entries, err := os.ReadDir(path)
	errs := []error{err}
	for _, entry := range entries {
		number, isLog := strings.CutSuffix(entry.Name(), logSuffix)
		if _, err := strconv.ParseInt(number, 10, 64); err == nil && (isLog || entry.Type() == fs.ModeNamedPipe) {
			errs = append(errs, d.remove(filepath.Join(path, entry.Name())))
		}
	}
	return errors.Join(errs...)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

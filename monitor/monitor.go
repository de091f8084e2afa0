// Package monitor reads the directory of a media driver, this module's or upstream's: its counters, streams, errors,
// loss and messages. It maps the files read-only and does not register as a client, so it works on a dead driver's
// directory too.
package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/link"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/shm"
)

// ErrNoDriver means that no driver has set up the directory, or that the one that did is not running.
var ErrNoDriver = errors.New("no driver is running")

// silenceLimit is how old a heartbeat may be before upstream's clients give a driver up.
const silenceLimit = 10 * time.Second

// Monitor reads one directory. Each call maps the files afresh, so it follows a driver that restarts and keeps no
// dead driver's files mapped. There is nothing to close, and any goroutine may use it.
type Monitor struct{ dir string }

// New returns a monitor of dir or, if that is empty, of the default directory. The driver need not be running yet.
func New(dir string) *Monitor { return &Monitor{dir: cmp.Or(dir, cnc.DefaultDir())} }

// Dir returns the directory.
func (m *Monitor) Dir() string { return m.dir }

func (m *Monitor) open() (*cnc.File, error) {
	f, err := cnc.Open(m.dir, false)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, cnc.ErrNotReady) {
		return nil, fmt.Errorf("%w in %s: start one, or name its directory", ErrNoDriver, m.dir)
	}
	return f, err
}

// read calls use with cnc.dat mapped.
func read[T any](m *Monitor, use func(*cnc.File) (T, error)) (result T, err error) {
	f, err := m.open()
	if err != nil {
		return result, err
	}
	result, err = use(f)
	return result, errors.Join(err, f.Mapping.Unmap())
}

// State says whether a driver is running.
type State string

// The states of a driver.
const (
	Running State = "running"
	Stopped State = "stopped" // it shut down cleanly
	Dead    State = "dead"    // its process has gone; known only of this module's driver
	Silent  State = "silent"  // no heartbeat for 10 s: it is suspended, stuck or dead
)

// Driver describes the driver that made the directory.
type Driver struct {
	Dir     string    `json:"dir"`
	State   State     `json:"state"`
	PID     int64     `json:"pid"` // in the driver's own pid namespace
	Started time.Time `json:"started"`
	// HeartbeatAge is the time since the driver's last sign of life, or 0 once it is Stopped.
	HeartbeatAge time.Duration `json:"heartbeat_age_ns"`
	// Native is set for this module's driver, which records reasons and remote receivers.
	Native  bool   `json:"native"`
	Version string `json:"version"`
	Commit  string `json:"commit"`
}

// Err returns nil if the driver is running, and otherwise an ErrNoDriver that says what became of it.
func (d Driver) Err() error {
	switch d.State {
	case Running:
		return nil
	case Stopped:
		return fmt.Errorf("%w in %s: pid %d shut down", ErrNoDriver, d.Dir, d.PID)
	case Dead:
		return fmt.Errorf("%w in %s: pid %d died without shutting down", ErrNoDriver, d.Dir, d.PID)
	}
	return fmt.Errorf("%w in %s: pid %d has been silent for %v", ErrNoDriver, d.Dir, d.PID, d.HeartbeatAge.Round(time.Second))
}

// Driver reports on the driver itself. Like the other methods, it fails only if there is nothing to read.
func (m *Monitor) Driver() (Driver, error) {
	return read(m, func(f *cnc.File) (Driver, error) { return m.driver(f), nil })
}

func (m *Monitor) driver(f *cnc.File) Driver {
	d := Driver{Dir: m.dir, State: Running, PID: f.PID, Started: time.UnixMilli(f.StartMs), Native: f.Native()}
	if _, ok := f.Counters.SystemValue(counters.SoftwareVersion); ok {
		_, build, _ := strings.Cut(f.Counters.Label(int32(counters.SoftwareVersion)), "version=")
		d.Version, d.Commit, _ = strings.Cut(build, " commit=")
	}
	gone := d.Native && link.Abandoned(m.dir) // before the heartbeat, so that a clean stop is not taken for a death
	heartbeat := f.Heartbeat()
	if heartbeat == cnc.Stopped {
		d.State = Stopped
		return d
	}
	switch d.HeartbeatAge = max(time.Since(time.UnixMilli(heartbeat)), 0); {
	case gone:
		d.State = Dead
	case d.HeartbeatAge > silenceLimit:
		d.State = Silent
	}
	return d
}

// Error is one distinct error that the driver, or an archive, has met.
type Error struct {
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	Text  string    `json:"text"`
}

// Errors returns the driver's error log, oldest first. If the log is damaged, it also returns what precedes the damage.
func (m *Monitor) Errors() ([]Error, error) {
	return read(m, func(f *cnc.File) ([]Error, error) {
		entries, err := errlog.Read(f.ErrorLog)
		return errorsOf(entries), err
	})
}

func errorsOf(entries []errlog.Entry) []Error {
	list := make([]Error, len(entries))
	for i, e := range entries {
		list[i] = Error{int(e.Count), time.UnixMilli(e.FirstMs), time.UnixMilli(e.LastMs), e.Text}
	}
	return list
}

// Loss is the gaps that the driver has seen in one received stream, whether or not they were repaired.
type Loss struct {
	StreamKey
	Channel string    `json:"channel"`
	Source  string    `json:"source"`
	Gaps    int64     `json:"gaps"`
	Bytes   int64     `json:"bytes"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

// Loss returns the driver's loss report, oldest first. If the report is damaged, it also returns what precedes the damage.
func (m *Monitor) Loss() ([]Loss, error) {
	return read(m, func(*cnc.File) ([]Loss, error) { // the report is complete once cnc.dat is ready
		report, err := shm.Open(filepath.Join(m.dir, lossreport.FileName), false)
		if err != nil {
			return nil, err
		}
		entries, err := lossreport.Read(report.Bytes())
		list := make([]Loss, len(entries))
		for i, e := range entries {
			list[i] = Loss{
				StreamKey{e.SessionID, e.StreamID}, e.Channel, e.Source, e.Count, e.Bytes,
				time.UnixMilli(e.FirstMs), time.UnixMilli(e.LastMs),
			}
		}
		return list, errors.Join(err, report.Unmap())
	})
}

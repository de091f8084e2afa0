// Package memfs is a [vfs.FS] in memory, for tests. As a seed decides, it fails calls, tears writes, and at a power cut
// keeps any part of what was not synced.
package memfs

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// ErrCrashed is the error of every call from the crash until the restart.
var ErrCrashed = errors.New("the process has crashed")

// Faults says what goes wrong. The zero value is nothing.
type Faults struct {
	// CrashAfter is the count of calls during the last of which the process dies.
	CrashAfter int
	// Err is returned by a fraction Rate of all calls. A write or a sync that fails may have done part of its work.
	Err  error
	Rate float64
	// Full is returned by whatever needs space: a write to a new block, or a new file.
	Full error
	// SkipSync makes the syncs of some files do nothing. The directory's name is ".".
	SkipSync func(name string) bool
}

// FS is a directory.
type FS struct {
	// Now gives the files' times.
	Now func() time.Time

	mu        sync.Mutex
	random    *rand.Rand
	faults    Faults
	crashed   bool
	lostWrite bool
	bytesRead int64
	open      int

	names, durable map[string]*inode
	unsynced       []rename
}

// rename is any change to the directory: a new file has no old name, and a removed one no new name.
type rename struct {
	from, to string
	file     *inode
}

func (r rename) apply(names map[string]*inode) {
	if names[r.from] == r.file {
		delete(names, r.from)
	}
	if r.to != "" {
		names[r.to] = r.file
	}
}

// New returns an empty directory.
func New(seed uint64) *FS {
	return &FS{Now: time.Now, random: rand.New(rand.NewPCG(seed, 0)), names: map[string]*inode{}, durable: map[string]*inode{}}
}

// SetFaults says what goes wrong from now on.
func (m *FS) SetFaults(f Faults) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = f
}

// Crashed reports whether the process has died.
func (m *FS) Crashed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.crashed
}

// Usage returns how many bytes have been read, and how many files are open.
func (m *FS) Usage() (bytesRead int64, open int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bytesRead, m.open
}

// Restart begins a new process. After a failed sync the power is always cut, because the page cache then holds
// what will never reach the disk, and no new process could tell.
func (m *FS) Restart(powerCut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if powerCut || m.lostWrite {
		chance := []float64{0, 0.5, 0.5, 0.9}[m.random.IntN(4)]
		keep := func() bool { return m.random.Float64() < chance }
		for _, r := range m.unsynced {
			if keep() {
				r.apply(m.durable)
			}
		}
		m.names, m.unsynced = maps.Clone(m.durable), nil
		for _, name := range slices.Sorted(maps.Keys(m.names)) {
			f := m.names[name]
			f.writeBack(keep)
			f.current, f.lost = f.durable.clone(), false
		}
	}
	m.crashed, m.lostWrite, m.open = false, false, 0
}

// fault decides the fate of a call. partly means that the call should do some of its work before it fails.
func (m *FS) fault(op, name string) (partly bool, err error) {
	m.faults.CrashAfter--
	switch {
	case m.crashed:
		return false, ErrCrashed
	case m.faults.CrashAfter == 0:
		m.crashed = true
		return true, ErrCrashed
	case m.faults.Rate > 0 && m.random.Float64() < m.faults.Rate:
		return true, &fs.PathError{Op: op, Path: name, Err: m.faults.Err}
	}
	return false, nil
}

// find starts a call that needs an existing file.
func (m *FS) find(op, name string) (*inode, error) {
	if _, err := m.fault(op, name); err != nil {
		return nil, err
	}
	if f := m.names[name]; f != nil {
		return f, nil
	}
	return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrNotExist}
}

func (m *FS) change(r rename) {
	r.apply(m.names)
	m.unsynced = append(m.unsynced, r)
}

// Path implements [vfs.FS].
func (m *FS) Path(name string) string { return name }

// Open implements [vfs.FS].
func (m *FS) Open(name string, mode vfs.Mode) (vfs.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, err := m.find("open", name)
	switch {
	case mode == vfs.Replace && err == nil:
		f.change(write{truncate: true})
	case mode == vfs.Replace && errors.Is(err, fs.ErrNotExist):
		if m.faults.Full != nil {
			return nil, m.faults.Full
		}
		f = &inode{modified: m.Now()}
		m.change(rename{to: name, file: f})
	case err != nil:
		return nil, err
	}
	m.open++
	return &file{fs: m, inode: f, name: name, readOnly: mode == vfs.Read}, nil
}

// Stat implements [vfs.FS].
func (m *FS) Stat(name string) (int64, time.Time, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, err := m.find("stat", name)
	if err != nil {
		return 0, time.Time{}, err
	}
	return f.current.size, f.modified, nil
}

// Rename implements [vfs.FS].
func (m *FS) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, err := m.find("rename", from)
	if err == nil {
		m.change(rename{from, to, f})
	}
	return err
}

// Remove implements [vfs.FS].
func (m *FS) Remove(name string) error { return m.Rename(name, "") }

// List implements [vfs.FS].
func (m *FS) List() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.fault("list", "."); err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(m.names)), nil
}

// Sync implements [vfs.FS].
func (m *FS) Sync() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := m.fault("sync", "."); err != nil || m.skips(".") {
		return err
	}
	m.durable, m.unsynced = maps.Clone(m.names), nil
	return nil
}

func (m *FS) skips(name string) bool { return m.faults.SkipSync != nil && m.faults.SkipSync(name) }

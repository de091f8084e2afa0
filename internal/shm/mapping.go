package shm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"sync"

	"github.com/aeron/aeron/internal/fdlimit"
)

// ErrNoSpace is returned by [Create] and [Mapping.Reserve] when the file system is full.
var ErrNoSpace = errors.New("no space left on device")

// Mapping is a file mapped shared. It holds no descriptor. Unless Unmap is
// called, the address range stays valid for as long as the Mapping is
// reachable, and is freed by the collector afterwards.
type Mapping struct {
	path    string
	bytes   Buffer
	file    fs.FileInfo
	cleanup runtime.Cleanup

	mu       sync.Mutex
	unmapped bool
}

// Create makes a new, sparse file of the given length and maps it. The file
// gets exactly the permissions perm, whatever the umask. Call
// [Mapping.Reserve] before touching any of it.
func Create(path string, length int, perm fs.FileMode) (*Mapping, error) {
	f, err := openFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	var m *Mapping
	if err = errors.Join(f.Chmod(perm), spaceError(f.Truncate(int64(length)))); err == nil {
		m, err = mapWhole(f, true)
	}
	_ = f.Close() // nothing was written through it
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return m, nil
}

// Open maps the whole of an existing file. An empty file gives empty Bytes.
func Open(path string, writable bool) (*Mapping, error) {
	flag := os.O_RDONLY
	if writable {
		flag = os.O_RDWR
	}
	f, err := openFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return mapWhole(f, writable)
}

func openFile(path string, flag int, perm fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, flag, perm)
	return f, fdlimit.Explain(err)
}

func mapWhole(f *os.File, writable bool) (*Mapping, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f.Name())
	}
	m := &Mapping{path: f.Name(), file: info, unmapped: info.Size() == 0}
	if m.unmapped {
		return m, nil
	}
	if m.bytes, err = mapFile(f, int(info.Size()), writable); err != nil {
		return nil, &fs.PathError{Op: "map", Path: m.path, Err: err}
	}
	m.cleanup = runtime.AddCleanup(m, func(b Buffer) { _ = unmap(b) }, m.bytes)
	return m, nil
}

// Bytes returns the mapped memory.
func (m *Mapping) Bytes() Buffer { return m.bytes }

// Path returns the name that the file was opened by.
func (m *Mapping) Path() string { return m.path }

// Replaced reports whether the path now names another file, or none.
func (m *Mapping) Replaced() bool {
	// On Windows, SameFile would open a path again without sharing it; a handle needs no such step.
	f, err := os.Open(m.path)
	if err != nil {
		return !fdlimit.Exhausted(err)
	}
	defer f.Close()
	info, err := f.Stat()
	return err != nil || !os.SameFile(info, m.file)
}

// Reserve allocates storage for n bytes at off, so that touching them cannot
// fault. It leaves their content alone and may take milliseconds.
func (m *Mapping) Reserve(off, n int) error {
	f, err := openFile(m.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := reserve(f, int64(off), int64(min(n, len(m.bytes)-off))); err != nil {
		return &fs.PathError{Op: "reserve", Path: m.path, Err: err}
	}
	return nil
}

// Touch maps the pages of n reserved bytes at off into this process now, which
// spares their first users a page fault each. It is only a hint.
func (m *Mapping) Touch(off, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unmapped {
		touch(m.bytes[off&^(os.Getpagesize()-1) : min(off+n, len(m.bytes))])
	}
}

// CanRetire reports whether [Mapping.Retire] cuts later accesses off from the file.
const CanRetire = runtime.GOOS != "windows"

// Retire releases the file and its memory but keeps the addresses valid: they
// become private zero pages, so a late access is harmless. On Windows, which
// cannot swap a mapping, the file stays mapped until the collector frees it.
func (m *Mapping) Retire() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unmapped {
		return nil
	}
	return blank(m.bytes)
}

// Unmap frees the address range at once. Any later access to Bytes is a memory
// fault, so use Retire unless every user is known to have finished.
func (m *Mapping) Unmap() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unmapped {
		return nil
	}
	m.unmapped = true
	m.cleanup.Stop()
	return unmap(m.bytes)
}

// IsNoSpace reports whether err says that a file system is full, or a quota used up.
func IsNoSpace(err error) bool { return errors.Is(spaceError(err), ErrNoSpace) }

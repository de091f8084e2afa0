package vfs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

// Dir is the real directory at a path.
type Dir string

// Path implements [FS].
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Open implements [FS].
func (d Dir) Open(name string, mode Mode) (File, error) {
	flags := [...]int{Read: os.O_RDONLY, Update: os.O_RDWR, Replace: os.O_RDWR | os.O_CREATE | os.O_TRUNC}
	f, err := os.OpenFile(d.Path(name), flags[mode], 0o644)
	if err != nil {
		return nil, err
	}
	return &file{File: f}, nil
}

// Stat implements [FS].
func (d Dir) Stat(name string) (int64, time.Time, error) {
	info, err := os.Stat(d.Path(name))
	if err != nil {
		return 0, time.Time{}, err
	}
	return info.Size(), info.ModTime(), nil
}

// Rename implements [FS].
func (d Dir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

// Remove implements [FS].
func (d Dir) Remove(name string) error { return os.Remove(d.Path(name)) }

// List implements [FS].
func (d Dir) List() ([]string, error) {
	f, err := os.Open(string(d))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(0)
}

// Sync implements [FS].
func (d Dir) Sync() error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a directory
	}
	f, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

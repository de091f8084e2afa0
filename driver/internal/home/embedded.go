package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/shm"
)

const (
	embeddedPrefix = "aeron-embedded-"

	// startGrace is how long a directory without a cnc.dat is assumed to belong to a driver that is
	// starting. A driver that takes even longer to reach its lock makes the directory again.
	startGrace = time.Minute
)

// NewEmbedded makes a private directory in parent for an embedded driver. It first removes the
// directories there that this user's dead embedded drivers have left, since nothing will use them again.
func NewEmbedded(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return "", err
	}
	entries, _ := os.ReadDir(parent) // a parent that cannot be listed may still be writable
	for _, entry := range entries {
		suffix, embedded := strings.CutPrefix(entry.Name(), embeddedPrefix)
		if _, err := strconv.ParseUint(suffix, 10, 64); embedded && err == nil {
			reclaim(filepath.Join(parent, entry.Name()))
		}
	}
	return os.MkdirTemp(parent, embeddedPrefix)
}

// reclaim removes a directory if its driver is dead. The proof is that its lock is free, which holds
// across process id namespaces. Whatever cannot be removed now is left for the next driver to try.
func reclaim(path string) {
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return
	}
	d := &Dir{path: path}
	if _, foreign := foreignOwner(info); foreign || !d.lockShowsLife(info.ModTime()) {
		return
	}
	if d.lock, err = shm.Lock(d.Join(lockName), 0o600); err == nil {
		_ = d.Release(true)
	}
}

// lockShowsLife reports whether a live driver in the directory would be holding its lock. Upstream's
// drivers never do. Ours take it before they make cnc.dat.
func (d *Dir) lockShowsLife(modified time.Time) bool {
	file, err := cnc.Open(d.path, false)
	switch {
	case err == nil:
		defer file.Mapping.Unmap() //nolint:errcheck // Nothing was written.
		return file.Native()
	case errors.Is(err, cnc.ErrNotReady):
		return d.madeByOurDriver()
	default:
		return errors.Is(err, fs.ErrNotExist) && time.Since(modified) > startGrace
	}
}

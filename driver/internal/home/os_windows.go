package home

import (
	"crypto/rand"
	"io/fs"
	"os"
	"strings"
)

// foreignOwner finds no other owner: on Windows the access control list that a
// directory inherits decides who may use it, and the default one is per user.
func foreignOwner(fs.FileInfo) (uid int, foreign bool) { return 0, false }

// dropLock closes the lock file first, because Windows cannot remove an open
// file. For that reason too, the next driver's file is safe from the removal.
func (d *Dir) dropLock() error {
	err := d.lock.Close()
	_ = os.Remove(d.Join(lockName))
	return err
}

const stalePrefix = "aeron-stale-"

// remove deletes a file. Windows refuses that while a client has it mapped, so
// such a file is moved aside for a later driver to sweep up.
func (d *Dir) remove(path string) error {
	if unlessMissing(os.Remove(path)) == nil {
		return nil
	}
	return os.Rename(path, d.Join(stalePrefix+rand.Text()))
}

func (d *Dir) sweep() {
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stalePrefix) {
			_ = os.Remove(d.Join(entry.Name())) // it may be mapped still
		}
	}
}

package home

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/windows"
)

// foreignOwner finds no other owner: on Windows the access control list that a
// directory inherits decides who may use it, and the default one is per user.
func foreignOwner(fs.FileInfo) (uid int, foreign bool) { return 0, false }

func groupOf(fs.FileInfo) int { return noGroup }

// dropLock closes the lock file first, because Windows cannot remove an open
// file. For that reason too, the next driver's file is safe from the removal.
func (d *Dir) dropLock() error {
	err := d.lock.Close()
	_ = os.Remove(d.Join(lockName))
	return err
}

const stalePrefix = "aeron-stale-"

// remove deletes a file. While a client has it mapped, Windows refuses that or
// keeps the name taken, so the file is first moved aside, where a later driver
// can sweep it up.
func (d *Dir) remove(path string) error {
	stale := d.Join(stalePrefix + rand.Text())
	err := os.Rename(path, stale)
	// A client or monitor that is looking for a driver has the file open for a moment.
	for tries := 0; errors.Is(err, windows.ERROR_SHARING_VIOLATION) && tries < 100; tries++ {
		time.Sleep(5 * time.Millisecond)
		err = os.Rename(path, stale)
	}
	if err != nil {
		return unlessMissing(err)
	}
	_ = os.Remove(stale)
	return nil
}

func (d *Dir) sweep() {
	entries, _ := os.ReadDir(d.path)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stalePrefix) {
			_ = os.Remove(d.Join(entry.Name())) // it may be mapped still
		}
	}
}

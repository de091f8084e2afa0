package home

import (
	"io/fs"
	"os"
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

//go:build unix

package home

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// foreignOwner returns a file's owner, and whether that is another user.
func foreignOwner(info fs.FileInfo) (uid int, foreign bool) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		uid = int(stat.Uid)
	}
	return uid, uid != os.Geteuid()
}

func groupOf(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Gid)
	}
	return noGroup
}

// dropLock removes the lock file while it is still locked. Afterwards the file
// might already be the next driver's.
func (d *Dir) dropLock() error { return errors.Join(os.Remove(d.Join(lockName)), d.lock.Close()) }

func (d *Dir) remove(path string) error { return unlessMissing(os.Remove(path)) }

// sweep has nothing to do, since remove leaves nothing behind.
func (d *Dir) sweep() {}

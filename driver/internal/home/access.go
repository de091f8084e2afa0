package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
)

const (
	noGroup = -1

	othersPerm fs.FileMode = 0o007
)

func lookUpGroup(name string) (int, error) {
	if name == "" {
		return noGroup, nil
	}
	if id, err := strconv.Atoi(name); err == nil && id >= 0 {
		return id, nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(group.Gid)
}

// inspect refuses an existing directory that another user controls, and adopts the group of one that
// was prepared for a group.
func (d *Dir) inspect() error {
	var info fs.FileInfo
	// A symbolic link must be ours, and so must what it points to.
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		var err error
		if info, err = stat(d.path); err != nil {
			return err
		}
		owner, foreign := foreignOwner(info)
		preparedByRoot := owner == 0 && preparedGroup(info) != noGroup && info.Mode()&0o002 == 0
		if foreign && !preparedByRoot {
			return fmt.Errorf("%s belongs to user %d, who could read and forge messages: %w; choose a directory of your own, or one that does not exist yet",
				d.path, owner, fs.ErrPermission)
		}
	}
	if group := preparedGroup(info); group != noGroup && (d.group == noGroup || d.group == group) {
		d.group, d.prepared = group, true
	}
	return nil
}

// preparedGroup returns the group that somebody has set a directory up for, or noGroup. Such a group
// has full access, and did not get it from a umask alone: the directory is setgid, or the group is not
// this process's own. The driver's own mode for a group, 2750, does not count, so that access ends
// when the setting is removed.
func preparedGroup(info fs.FileInfo) int {
	group, mode := groupOf(info), info.Mode()
	if mode.IsDir() && mode&0o070 == 0o070 && (mode&fs.ModeSetgid != 0 || group != os.Getegid()) {
		return group
	}
	return noGroup
}

// restrictTop closes the directory itself to everybody but its owner and the group.
func (d *Dir) restrictTop() error {
	if !d.prepared {
		return d.restrict(d.path)
	}
	info, err := os.Stat(d.path)
	if err != nil {
		return err
	}
	if _, foreign := foreignOwner(info); foreign || info.Mode()&othersPerm == 0 {
		return nil
	}
	return os.Chmod(d.path, info.Mode()&^othersPerm)
}

// dirMode returns the mode of the driver's directories. With setgid, new files get the directory's group.
func (d *Dir) dirMode() fs.FileMode {
	if d.group == noGroup {
		return 0o700
	}
	return 0o750 | fs.ModeSetgid
}

// restrict opens a directory to its owner and the group only.
func (d *Dir) restrict(path string) error {
	if d.group == noGroup {
		return os.Chmod(path, d.dirMode())
	}
	shared := func() bool {
		info, err := os.Stat(path)
		return err == nil && groupOf(info) == d.group && info.Mode() == fs.ModeDir|d.dirMode()
	}
	// A user outside the group can inherit setgid from the parent, but loses it with any chmod.
	if shared() {
		return nil
	}
	if err := errors.Join(os.Chown(path, -1, d.group), os.Chmod(path, d.dirMode())); err != nil || shared() {
		return err
	}
	return fmt.Errorf("%s cannot be shared with group %d: %w; add the driver's user to that group", path, d.group, fs.ErrPermission)
}

// Perm returns the permissions for the driver's files.
func (d *Dir) Perm() fs.FileMode {
	if d.group == noGroup {
		return 0o600
	}
	return 0o660
}

// Share gives the group, if there is one, the files at the top of the directory.
func (d *Dir) Share() error {
	if d.group == noGroup {
		return nil
	}
	for _, name := range files {
		if err := unlessMissing(os.Lchown(d.Join(name), -1, d.group)); err != nil {
			return err
		}
	}
	return nil
}

//go:build unix

package driver_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/aeron/aeron/driver"
)

func TestAnotherUsersDirectoryIsRefused(t *testing.T) {
	dir := scratch(t)
	if err := os.Chown(dir, os.Geteuid()+1, -1); err != nil {
		t.Skip("only root can make another user's directory:", err)
	}
	alias := filepath.Join(scratch(t), "alias")
	check(t, os.Symlink(dir, alias))
	for _, path := range []string{dir, alias} {
		if _, err := driver.Launch(patient(t), driver.Config{Dir: path}); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("Launch in %s returned %v", path, err)
		}
	}
}

func TestOnlyTheOwnerAndTheGroupGetIn(t *testing.T) {
	for group, others := range map[string]fs.FileMode{"": 0o077, strconv.Itoa(os.Getegid()): 0o007} {
		dir := scratch(t)
		check(t, os.Chmod(dir, 0o777))
		must(connect(t, launch(t, driver.Config{Dir: dir, Group: group})).AddPublication(patient(t), "aeron:ipc", 1))
		check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			shared := info.Mode()&0o040 != 0 && int(info.Sys().(*syscall.Stat_t).Gid) == os.Getegid()
			if info.Mode()&others != 0 || group != "" && !shared && info.Name() != "driver.lock" {
				t.Errorf("with the group %q, %s has the mode %v", group, path, info.Mode())
			}
			return nil
		}))
	}
}

func TestDriverLeavesAReplacedDirectoryAlone(t *testing.T) {
	first := launch(t, driver.Config{DeleteDirOnShutdown: true})
	check(t, os.RemoveAll(first.Dir()))
	second := launch(t, driver.Config{Dir: first.Dir()})
	check(t, first.Close())
	must(connect(t, second).AddPublication(patient(t), "aeron:ipc", 1))
}

func TestOthersSubdirectoryKeepsItsMode(t *testing.T) {
	for before, after := range map[fs.FileMode]fs.FileMode{0o755: 0o755, 0o777: 0o700} {
		dir := scratch(t)
		images := filepath.Join(dir, "images")
		check(t, errors.Join(os.Mkdir(images, before), os.Chmod(images, before), os.WriteFile(filepath.Join(images, "logo.png"), nil, 0o600)))
		check(t, launch(t, driver.Config{Dir: dir}).Close())
		if mode := must(os.Stat(images)).Mode().Perm(); mode != after {
			t.Errorf("the mode %v became %v, want %v", before, mode, after)
		}
	}
}

func TestOnlyAPreparedDirectoryKeepsItsGroup(t *testing.T) {
	const setgid = fs.ModeSetgid
	for before, after := range map[fs.FileMode]fs.FileMode{
		setgid | 0o770: setgid | 0o770,
		setgid | 0o777: setgid | 0o770,
		setgid | 0o750: 0o700, // left by a driver that was given a group
		0o775:          0o700, // made with a umask of 002
	} {
		dir := scratch(t)
		check(t, errors.Join(os.Chown(dir, -1, os.Getegid()), os.Chmod(dir, before)))
		d := launch(t, driver.Config{Dir: dir, DeleteDirOnShutdown: true})
		if mode := must(os.Stat(dir)).Mode() &^ fs.ModeDir; mode != after {
			t.Errorf("the mode %v became %v, want %v", before, mode, after)
		}
		check(t, d.Close())
		if _, err := os.Stat(dir); (err == nil) != (after != 0o700) {
			t.Errorf("with the mode %v, the stop left %v", before, err)
		}
	}
}

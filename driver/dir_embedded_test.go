package driver_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/shm"
)

func TestOnlyDeadEmbeddedDriversAreReclaimed(t *testing.T) {
	kill := func(t *testing.T, dir string) { check(t, launch(t, driver.Config{Dir: dir}).Abort()) }
	touch := func(t *testing.T, dir, name string) { check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
	age := func(t *testing.T, dir string) { check(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-time.Hour))) }
	for name, c := range map[string]struct {
		prepare   func(t *testing.T, dir string)
		reclaimed bool
	}{
		"killed":                        {kill, true},
		"killed while making cnc.dat":   {func(t *testing.T, dir string) { kill(t, dir); touch(t, dir, "cnc.dat") }, true},
		"killed long ago, at its start": {age, true},
		"live":                          {func(t *testing.T, dir string) { launch(t, driver.Config{Dir: dir}); age(t, dir) }, false},
		"just made":                     {func(*testing.T, string) {}, false},
		"about to lock":                 {func(t *testing.T, dir string) { touch(t, dir, "driver.lock") }, false},
		"stalled at its start": {func(t *testing.T, dir string) {
			lock := must(shm.Lock(filepath.Join(dir, "driver.lock"), 0o600))
			t.Cleanup(func() { lock.Close() })
			age(t, dir)
		}, false},
		"upstream's":          {func(t *testing.T, dir string) { upstreamFile(t, dir); age(t, dir) }, false},
		"upstream's starting": {func(t *testing.T, dir string) { touch(t, dir, "cnc.dat"); age(t, dir) }, false},
		"with other files":    {func(t *testing.T, dir string) { kill(t, dir); touch(t, dir, "notes.txt") }, false},
		"another user's": {func(t *testing.T, dir string) {
			kill(t, dir)
			if err := os.Chown(dir, os.Geteuid()+1, -1); err != nil {
				t.Skip("only root can make another user's directory:", err)
			}
		}, false},
		"a link to a dead driver's": {func(t *testing.T, dir string) {
			target := scratch(t)
			kill(t, target)
			if err := errors.Join(os.Remove(dir), os.Symlink(target, dir)); err != nil {
				t.Skip(err)
			}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			parent := scratch(t)
			dir, named := filepath.Join(parent, "aeron-embedded-1"), filepath.Join(parent, "aeron-embedded-mine")
			check(t, os.Mkdir(dir, 0o700))
			c.prepare(t, dir)
			kill(t, named)
			before := len(must(os.ReadDir(dir)))
			check(t, must(driver.LaunchEmbedded(patient(t), driver.Config{Dir: parent})).Close())
			must(os.Stat(filepath.Join(named, "cnc.dat")))
			left, err := os.ReadDir(dir)
			if name == "with other files" {
				before = 1
			}
			if errors.Is(err, fs.ErrNotExist) != c.reclaimed || !c.reclaimed && len(left) != before {
				t.Fatalf("of %d files, %v are left (%v)", before, left, err)
			}
		})
	}
}

//go:build !linux

package link

import (
	"os"
	"path/filepath"
)

// withShortPath calls use with a short path that leads to dir.
func withShortPath(dir string, use func(short string) error) error {
	temp, err := os.MkdirTemp("", "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	short := filepath.Join(temp, "d")
	if err := os.Symlink(dir, short); err != nil {
		return err
	}
	return use(short)
}

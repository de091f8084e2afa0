package cnc

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
)

// DefaultDir returns the directory that a program uses when it is given none: $AERON_DIR, or else the one where
// upstream's programs of the same user look.
func DefaultDir() string {
	if dir := os.Getenv("AERON_DIR"); dir != "" {
		return dir
	}
	return filepath.Join(defaultParent(), "aeron-"+cmp.Or(userName(), "default"))
}

// defaultParent makes the same choice as upstream's Java, so that both find the same driver.
func defaultParent() string {
	const sharedMemory = "/dev/shm"
	if runtime.GOOS == "linux" {
		if _, err := os.Stat(sharedMemory); err == nil {
			return sharedMemory
		}
	}
	return os.TempDir()
}

func userName() string {
	if name := os.Getenv("USER"); name != "" {
		return name
	}
	if runtime.GOOS == "windows" {
		return os.Getenv("USERNAME")
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}

package testenv

import (
	"os"
	"runtime"
	"testing"
)

// TempDir is tb.TempDir for a directory that clients map files from. On Windows
// those stay mapped, and so cannot be deleted, until the collector has run.
func TempDir(tb testing.TB) string {
	tb.Helper()
	if runtime.GOOS != "windows" {
		return tb.TempDir()
	}
	dir, err := os.MkdirTemp("", "aeron-test-")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

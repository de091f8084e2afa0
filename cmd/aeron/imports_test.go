package main

import (
	"go/build"
	"slices"
	"strings"
	"testing"
)

// Whatever the commands do with a driver, a user's program can do too.
func TestCommandsUseOnlyThePublicAPI(t *testing.T) {
	// Helpers for text and certificates, and the benchmark's harness. None of them touches a driver's files.
	// Nor does the table of settings: it turns flags and properties into the fields of a driver.Config.
	allowed := []string{"units", "suggest", "version", "certs", "settings", "testkit/peer", "testkit/workload"}
	for _, dir := range []string{".", "../aeronmd", "../internal/drivercmd"} {
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			name, internal := strings.CutPrefix(path, "github.com/aeron/aeron/internal/")
			if internal && !slices.Contains(allowed, name) {
				t.Errorf("%s imports %s", dir, path)
			}
		}
	}
}

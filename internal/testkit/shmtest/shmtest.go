// Package shmtest lets a test share mapped memory with copies of itself in other processes.
package shmtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/aeron/aeron/internal/shm"
)

const (
	fileVariable = "AERON_SHMTEST_FILE"
	roleVariable = "AERON_SHMTEST_ROLE"
)

// Map returns n zero bytes of a file, mapped until the test ends.
func Map(t *testing.T, n int) *shm.Mapping {
	t.Helper()
	m, err := shm.Create(filepath.Join(t.TempDir(), "shared"), n, 0o600)
	unmapLater(t, m, err)
	if err := m.Reserve(0, n); err != nil {
		t.Fatal(err)
	}
	return m
}

// Spawn runs the calling top-level test again in a new process, in which Inherited returns m and role. The function
// that it returns waits for the process, and fails the test if that one failed.
func Spawn(t *testing.T, m *shm.Mapping, role int) (wait func()) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), self, "-test.timeout=2m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = append(os.Environ(), fileVariable+"="+m.Path(), roleVariable+"="+strconv.Itoa(role))
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return func() {
		t.Helper()
		if err := cmd.Wait(); err != nil {
			t.Errorf("process %d: %v\n%s", role, err, &output)
		}
	}
}

// Inherited returns the memory and role that Spawn gave this process. It reports false in the first process.
func Inherited(t *testing.T) (memory shm.Buffer, role int, ok bool) {
	t.Helper()
	role, err := strconv.Atoi(os.Getenv(roleVariable))
	if err != nil {
		return nil, 0, false
	}
	m, err := shm.Open(os.Getenv(fileVariable), true)
	unmapLater(t, m, err)
	return m.Bytes(), role, true
}

func unmapLater(t *testing.T, m *shm.Mapping, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Unmap(); err != nil {
			t.Error(err)
		}
	})
}

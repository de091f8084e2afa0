//go:build amd64 && !race && !atomicstores

package shm

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// A sequence lock stores to one word twice with no load between, as counters.Counter.SetReceiver does.
func TestOverwrittenStoreIsKept(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	out, err := exec.CommandContext(t.Context(), "go", "build", "-gcflags=-S", "../counters").CombinedOutput()
	_, code, found := strings.Cut(string(out), "counters.Counter.SetReceiver STEXT")
	if err != nil || !found {
		t.Fatalf("%v\n%.1000s", err, out)
	}
	code, _, _ = strings.Cut(code, " STEXT")
	if n := len(regexp.MustCompile(`store_plain\.go:\d+\)\tMOVQ\t\w+, \S*\(`).FindAllString(code, -1)); n != 5 {
		t.Errorf("%d of its 5 stores are compiled", n)
	}
}

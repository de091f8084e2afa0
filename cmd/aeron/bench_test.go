package main

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/internal/testkit/peer"
)

// The command starts copies of itself, so it has to be a real program.
func TestBench(t *testing.T) {
	program, err := peer.BuildCommand(t.Context(), t.TempDir(), "aeron")
	if err != nil {
		t.Fatal(err)
	}
	bench := func(wantCode int, args ...string) string {
		t.Helper()
		out, err := exec.CommandContext(t.Context(), program, append([]string{"bench", "--duration=20ms"}, args...)...).Output()
		code := 0
		if exit := new(exec.ExitError); errors.As(err, &exit) {
			code, out = exit.ExitCode(), exit.Stderr
		}
		if code != wantCode {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}

	if out := bench(0); !containsAll(out, "32-byte messages on aeron:ipc", "Throughput: ", "99.99%", "█") {
		t.Errorf("got\n%s", out)
	}
	var report benchmark
	out := bench(0, "--json", "--dir", aerontest.Start(t).Dir(), "--channel", aerontest.UDPChannel(t), "--size=4k", "--blocking", "--rate=2000")
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Size != 4096 || report.PerSecond <= 0 || report.Trips != 40 {
		t.Errorf("got %s: %v", out, err)
	}
	for arg, want := range map[string]string{"--size=0": "--size takes", "--rate=-1": "--rate", "--duration=0": "--duration", "--channel=udp": "aeron:"} {
		if out := bench(exitUsage, arg); !strings.Contains(out, want) {
			t.Errorf("%s gave %s", arg, out)
		}
	}
	if out := bench(exitFailure, "--size=1m"); !strings.Contains(out, "term-length") || strings.Contains(out, "worker") {
		t.Errorf("too long a message gave %s", out)
	}
}

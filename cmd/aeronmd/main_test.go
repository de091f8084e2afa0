package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

// TestMain lets the test binary be the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_AERONMD") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestPrecedence(t *testing.T) {
	file := filepath.Join(t.TempDir(), "a.properties")
	if err := os.WriteFile(file, []byte("aeron.mtu.length=4k"), 0o600); err != nil {
		t.Fatal(err)
	}
	o, err := parseArgs([]string{"file://" + file, "-Daeron.mtu.length=2k", "-D", "AERON_IPC_MTU_LENGTH=2k", "-Daeron.term.buffer.length="})
	if err != nil {
		t.Fatal(err)
	}
	l, err := o.load(t.Context(), []string{"AERON_MTU_LENGTH=1k", "AERON_IPC_MTU_LENGTH=1k", "AERON_MAX_RESEND=3", "AERON_TERM_BUFFER_LENGTH=1m"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if c := l.Config; c.MTU != 4096 || c.IPCMTU != 2048 || c.MaxResend != 3 || c.TermLength != 16<<20 {
		t.Errorf("%+v", c)
	}
}

func TestCommandLine(t *testing.T) {
	for arg, want := range map[string]string{
		"-v":                       "major 1 minor 52 patch 2 git ",
		"-h":                       "Usage: aeronmd",
		"-x":                       `unknown flag "-x"`,
		"-Daeron.dir":              "takes name=value",
		"-Daeron.mtu.length=1500":  `-D: aeron.mtu.length is "1500", but takes`,
		"-Daeron.timer.interval=9": "at least 1us",
		"missing.properties":       "missing.properties",
	} {
		var out strings.Builder
		if err := run(t.Context(), []string{arg}, nil, &out, &out); err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("%s: got %q, want %q", arg, &out, want)
		}
	}
}

func TestProcess(t *testing.T) {
	for name, c := range map[string]struct {
		mode   string
		signal os.Signal
		status int
	}{
		"terminate command": {"DEDICATED", nil, 0},
		"invoker":           {"INVOKER", nil, 0},
		"SIGTERM":           {"SHARED", syscall.SIGTERM, 15},
		"SIGINT":            {"INVOKER", os.Interrupt, 2},
	} {
		t.Run(name, func(t *testing.T) {
			if c.signal != nil && runtime.GOOS == "windows" {
				t.Skip("Windows cannot send this signal")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			dir := filepath.Join(testenv.TempDir(t), "aeron")
			var stdout, stderr strings.Builder
			cmd := exec.CommandContext(ctx, os.Args[0], "-Daeron.threading.mode="+c.mode)
			cmd.Env = append(os.Environ(), "RUN_AS_AERONMD=1", "AERON_DIR="+dir, "AERON_DRIVER_TERMINATION_VALIDATOR=allow",
				"AERON_PRINT_CONFIGURATION=true", "AERON_EVENT_LOG=admin", "AERON_NAK_UNICAST_DELAY=0")
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}

			client, err := aeron.Connect(ctx, aeron.Config{Dir: dir, DriverTimeout: time.Minute})
			if err != nil {
				t.Fatal(err)
			}
			if _, err := client.AddPublication(ctx, "aeron:udp?endpoint=127.0.0.1:0", 1); err == nil {
				t.Error("a bad request was accepted")
			}
			client.Close()
			if c.signal != nil {
				err = cmd.Process.Signal(c.signal)
			} else {
				err = driver.RequestStop(dir, nil)
			}
			if err != nil {
				t.Fatal(err)
			}

			_ = cmd.Wait() // the status is checked next
			if status := cmd.ProcessState.ExitCode(); status != c.status || stderr.Len() > 0 ||
				!strings.Contains(stdout.String(), "aeron.ipc.term.buffer.length=64m\n") || !strings.Contains(stdout.String(), "Shutting down driver...\n") {
				t.Errorf("status %d\nstderr: %s\nstdout: %s", status, &stderr, &stdout)
			}
		})
	}
}

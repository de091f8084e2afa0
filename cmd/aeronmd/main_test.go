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
	l, err := o.load(t.Context(), []string{"AERON_MTU_LENGTH=1k", "AERON_IPC_MTU_LENGTH=1k", "AERON_MAX_RESEND=3", "AERON_TERM_BUFFER_LENGTH=1m"}, io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if c := l.Config; c.MTU != 4096 || c.IPCMTU != 2048 || c.MaxResend != 3 || c.TermLength != 16<<20 {
		t.Errorf("%+v", c)
	}
}

func TestCommandLine(t *testing.T) {
	for arg, want := range map[string]string{
		"-v":                               "major 1 minor 52 patch 2 git ",
		"-h":                               "Usage: aeronmd",
		"-x":                               `unknown flag "-x"`,
		"-Daeron.dir":                      "takes name=value",
		"-Daeron.mtu.length=1500":          `-D: aeron.mtu.length is "1500", but takes`,
		"-Daeron.sender.idle.strategy:nap": "takes park, backoff",
		"missing.properties":               "missing.properties",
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

// effective returns the settings that aeronmd prints for these variables, and what it writes besides.
func effective(t *testing.T, environ ...string) (printed, stdout, stderr string) {
	t.Helper()
	var settings, notes, warnings strings.Builder
	loader, err := options{}.load(t.Context(), environ, &notes, &warnings)
	if err == nil {
		err = loader.Write(&settings)
	}
	if err != nil {
		t.Errorf("%s: %v", environ, err)
	}
	return settings.String(), notes.String(), warnings.String()
}

func TestValuesThatCAcceptsInSilence(t *testing.T) {
	for variable, want := range map[string]string{
		"AERON_SENDER_IDLE_STRATEGY=aeron_idle_strategy_busy_spinning":                                "sender.idle.strategy=spin",
		"AERON_SHARED_IDLE_STRATEGY=aeron_idle_strategy_sleeping":                                     "shared.idle.strategy=sleep-ns",
		"AERON_CONGESTIONCONTROL_SUPPLIER=aeron_cubic_congestion_control_strategy_supplier":           "CongestionControl.supplier=cubic",
		"AERON_MULTICAST_FLOWCONTROL_SUPPLIER=aeron_default_multicast_flow_control_strategy_supplier": "multicast.FlowControl.supplier=max",
		"AERON_NAME_RESOLVER_SUPPLIER=aeron_csv_table_name_resolver_supplier":                         "name.resolver.supplier=csv_table",
		"AERON_DRIVER_TERMINATION_VALIDATOR=aeron_driver_termination_validator_default_allow":         "driver.termination.validator=allow",
		"AERON_DEBUG_SEND_DATA_LOSS_RATE=0.25":                                                        "debug.send.data.loss.rate=0.25",
		"AERON_DEBUG_RECEIVE_CONTROL_LOSS_SEED=0":                                                     "debug.receive.control.loss.seed=0",
		"AERON_NAK_UNICAST_DELAY=0":                                                                   "nak.unicast.delay=1us",
	} {
		if printed, stdout, stderr := effective(t, variable); !strings.Contains(printed, "aeron."+want+"\n") || stdout+stderr != "" {
			t.Errorf("%s did not give %s in silence: %q", variable, want, stdout+stderr)
		}
	}
}

func TestValuesThatCMendsAreMendedWithAWarning(t *testing.T) {
	const loss = "AERON_UDP_CHANNEL_INCOMING_INTERCEPTORS=aeron_udp_channel_interceptor_loss_load"
	for variables, want := range map[string]string{
		"AERON_COUNTERS_BUFFER_LENGTH=128k":               "counters.buffer.length=1m",
		"AERON_COUNTERS_BUFFER_LENGTH=2000000;":           "counters.buffer.length=8m",
		"AERON_ERROR_BUFFER_LENGTH=5000001":               "error.buffer.length=5000000",
		"AERON_CONDUCTOR_BUFFER_LENGTH=1m":                "conductor.buffer.length=1049344",
		"AERON_TERM_BUFFER_LENGTH=100k":                   "term.buffer.length=128k",
		"AERON_MTU_LENGTH=8k # jumbo":                     "mtu.length=8k",
		"AERON_IPC_MTU_LENGTH=64k":                        "ipc.mtu.length=65504",
		"AERON_PUBLICATION_LINGER_TIMEOUT=7m":             "publication.linger.timeout=7ms",
		"AERON_IMAGE_LIVENESS_TIMEOUT=forever":            "image.liveness.timeout=10s",
		"AERON_TIMER_INTERVAL=9":                          "timer.interval=1us",
		"AERON_DRIVER_TIMEOUT=2500L":                      "driver.timeout=2500ms",
		"AERON_MAX_RESEND=1000":                           "max.resend=256",
		"AERON_DIR_DELETE_ON_START=true;":                 "dir.delete.on.start=true",
		"AERON_TERM_BUFFER_SPARSE_FILE=maybe":             "term.buffer.sparse.file=true",
		"AERON_THREADING_MODE=MANY":                       "threading.mode=DEDICATED",
		"AERON_RECEIVER_GROUP_CONSIDERATION=no":           "receiver.group.consideration=false",
		"AERON_SENDER_WILDCARD_PORT_RANGE=0 100":          "sender.wildcard.port.range=1 100",
		"AERON_DEBUG_RECEIVE_DATA_LOSS_RATE=2":            "debug.receive.data.loss.rate=1",
		"AERON_SENDER_CPU_AFFINITY=1023":                  "sender.cpu.affinity=",
		"AERON_RCV_INITIAL_WINDOW_LENGTH=256k":            "socket.so_rcvbuf=256k",
		"AERON_PUBLICATION_TERM_WINDOW_LENGTH=1k":         "publication.term.window.length=1408",
		"AERON_PUBLICATION_RESERVED_SESSION_ID_LOW=2000":  "publication.reserved.session.id.high=2000",
		"AERON_SENDER_IDLE_STRATEGY_INIT_ARGS=1-2-5ms-1m": "sender.idle.strategy.init.args=1-2-1ms-1ms",
		loss: "udp.channel.incoming.interceptors=",
		loss + "\nAERON_UDP_CHANNEL_TRANSPORT_BINDINGS_LOSS_ARGS=rate=0.5|recv-msg-mask=10|x=1": "udp.channel.transport.bindings.loss.args=rate=0.5|seed=0|recv-msg-mask=0x10",
	} {
		printed, _, stderr := effective(t, strings.Split(variables, "\n")...)
		if !strings.Contains(printed, "aeron."+want+"\n") || !strings.Contains(stderr, "; using ") {
			t.Errorf("%s did not give %s with a warning: %q", variables, want, stderr)
		}
	}
}

func TestSettingsWithoutEffectAreNoted(t *testing.T) {
	_, stdout, stderr := effective(t, "AERON_THREAD_NAMING=new", "AERON_CLIENT_NAME=a", "AERON_EVENT_LOG_DISABLE=")
	if want := "# AERON_THREAD_NAMING has no effect: this driver does not name its threads\n"; stdout != want || stderr != "" {
		t.Errorf("stdout %q, stderr %q", stdout, stderr)
	}
}

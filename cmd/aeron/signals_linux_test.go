package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/proc"
)

const argsVar = "AERON_TEST_COMMAND"

// TestCommandProcess is not a test: it is the command, in the process that spawn starts.
func TestCommandProcess(t *testing.T) {
	args := os.Getenv(argsVar)
	if args == "" {
		t.Skip("it runs only as a child of other tests")
	}
	os.Args = append([]string{"aeron"}, strings.Split(args, "\n")...)
	main()
}

// spawn runs a command in a process of its own, which can be sent signals.
func (s site) spawn(args ...string) *proc.Process {
	s.Helper()
	cmd := exec.Command(os.Args[0], "-test.run=^TestCommandProcess$")
	cmd.Env = append(os.Environ(), argsVar+"="+strings.Join(append(args, "--dir", s.dir), "\n"))
	p, err := proc.Start(cmd)
	s.check(err)
	s.Cleanup(p.Kill)
	return p
}

func TestSubFailsWithEveryLineWhenPubIsCutShort(t *testing.T) {
	signal := func(sig syscall.Signal) func(*proc.Process) error {
		return func(p *proc.Process) error { return syscall.Kill(p.Pid(), sig) }
	}
	for name, cut := range map[string]func(*proc.Process) error{
		"interrupt": signal(syscall.SIGINT),
		"kill":      signal(syscall.SIGKILL),
		"long line": func(p *proc.Process) error { return p.WriteLine(strings.Repeat("x", longestMessage+1)) },
	} {
		for media, channel := range map[string]string{"IPC": "aeron:ipc", "UDP": aerontest.UDPChannel(t)} {
			t.Run(name+" over "+media, func(t *testing.T) {
				t.Parallel()
				s, _ := launchSite(t, driver.Config{StatusMessageTimeout: 10 * time.Millisecond})
				// The subscriber's output is blocked until the publisher has gone, so it has lines left to read then.
				blocked, stdout := io.Pipe()
				defer blocked.Close()
				sub, pub := s.start(nil, stdout, "sub", "--until-end", "--channel", channel), s.spawn("pub", "--channel", channel)
				const lines, frameLength = 200, 64
				var want strings.Builder
				for i := range lines {
					fmt.Fprintln(&want, i)
					if s.check(pub.WriteLine(fmt.Sprint(i))); i == 0 {
						_, err := io.ReadFull(blocked, make([]byte, 1))
						s.check(err)
					}
				}
				s.until("all is accepted", func() bool {
					streams := s.streams()
					return len(streams) > 0 && streams[0].Position == lines*frameLength
				})
				s.check(cut(pub))
				s.until("pub has exited", func() bool { return pub.Err() != nil })
				var out transcript
				go io.Copy(&out, blocked) //nolint:errcheck // it ends with the pipe
				if code := sub.wait(); code != exitFailure || !strings.Contains(sub.stderr.String(), "cut short") {
					t.Errorf("sub gave %d: %s", code, &sub.stderr)
				}
				s.awaits(&out, want.String()[1:])
			})
		}
	}
}

func TestSuspendedTailHoldsNothingBack(t *testing.T) {
	s, _ := launchSite(t, driver.Config{UntetheredWindowLimitTimeout: time.Hour})
	s.consume(s.subscribe("reader", "aeron:ipc", 1))
	p, tail := s.publish("writer", "aeron:ipc", 1), s.spawn("tail", "--stream=1")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// shows sends word until tail prints it.
	shows := func(word string) {
		s.until(word, func() bool {
			s.send(p, word)
			brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			for {
				if line, err := tail.ReadLine(brief); err != nil || line == word {
					return err == nil
				}
			}
		})
	}
	shows("before")
	s.check(syscall.Kill(tail.Pid(), syscall.SIGSTOP))
	for range 2000 { // ten times the log
		_, err := p.Send(ctx, make([]byte, 992))
		s.check(err)
	}
	s.check(syscall.Kill(tail.Pid(), syscall.SIGCONT))
	shows("after")
	s.until("tail has said what it skipped", func() bool { return strings.Contains(tail.Explain(io.EOF).Error(), "skipped") })
}

func TestSubFailsWhenASessionCameAndWentUnread(t *testing.T) {
	s, d := launchSite(t, driver.Config{})
	sub := s.spawn("sub", "--until-end", "--stream=1")
	s.until("sub has subscribed", func() bool { return strings.Contains(s.run("stat").stdout, "aeron sub") })
	s.check(syscall.Kill(sub.Pid(), syscall.SIGSTOP))
	pub, err := d.Client().AddExclusivePublication(t.Context(), "aeron:ipc", 1)
	s.check(err)
	s.check(pub.WaitConnected(t.Context()))
	s.check(pub.Revoke())
	s.until("the log has gone", func() bool { return len(s.streams()) == 0 })
	s.check(syscall.Kill(sub.Pid(), syscall.SIGCONT))
	s.until("sub has exited", func() bool { return sub.Err() != nil })
	if !containsAll(sub.Err().Error(), "exit status 1", "cut short") {
		t.Error(sub.Err())
	}
}

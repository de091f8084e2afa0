package proc_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/aeron/aeron/internal/testkit/proc"
)

func TestMain(m *testing.M) {
	if os.Getenv("PROC_TEST_CHILD") == "" {
		os.Exit(m.Run())
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan() && in.Text() != "fail"; {
		fmt.Println(strings.ToUpper(in.Text()))
	}
	fmt.Fprintln(os.Stderr, "last words")
	os.Exit(3)
}

func TestLinesTimeoutAndExit(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "PROC_TEST_CHILD=1")
	p, err := proc.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.ReadLine(cancelled); !errors.Is(err, context.Canceled) || p.Err() != nil {
		t.Fatalf("a silent child gave %v and %v", err, p.Err())
	}
	if err := p.WriteLine("hello\nfail"); err != nil {
		t.Fatal(err)
	}
	if line, err := p.ReadLine(t.Context()); line != "HELLO" || err != nil {
		t.Fatalf("read %q, %v", line, err)
	}
	if _, err := p.ReadLine(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "exit status 3\nlast words") {
		t.Fatalf("a failed child gave %v", err)
	}
}

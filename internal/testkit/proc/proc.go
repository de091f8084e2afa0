// Package proc runs a child process that is driven by lines of text.
package proc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// A Process is a running child. On Linux it is killed if its parent dies.
type Process struct {
	cmd    *exec.Cmd
	stdin  io.Writer
	lines  chan string
	stderr tail
	done   chan struct{}
	err    error // set before done is closed
}

// Start starts cmd, whose standard streams must be unset. The caller ends it with [Process.Kill].
func Start(cmd *exec.Cmd) (*Process, error) {
	const unreadLines = 4096 // a child that prints more than this waits for ReadLine
	p := &Process{cmd: cmd, lines: make(chan string, unreadLines), done: make(chan struct{})}
	dieWithParent(cmd)
	cmd.Stderr = &p.stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go p.watch(bufio.NewReader(stdout))
	return p, nil
}

func (p *Process) watch(stdout *bufio.Reader) {
	for {
		line, err := stdout.ReadString('\n')
		if err != nil {
			break
		}
		p.lines <- strings.TrimRight(line, "\r\n")
	}
	p.err = p.cmd.Wait()
	close(p.done)
	close(p.lines)
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// WriteLine writes a line to the child's standard input.
func (p *Process) WriteLine(line string) error {
	if _, err := io.WriteString(p.stdin, line+"\n"); err != nil {
		return p.Explain(err)
	}
	return nil
}

// ReadLine waits for the next line of the child's standard output.
func (p *Process) ReadLine(ctx context.Context) (string, error) {
	select {
	case line, ok := <-p.lines:
		if !ok {
			return "", p.Err()
		}
		return line, nil
	case <-ctx.Done():
		return "", p.Explain(ctx.Err())
	}
}

// Err returns nil while the child runs, and then how it ended.
func (p *Process) Err() error {
	select {
	case <-p.done:
		if p.err == nil {
			return p.Explain(io.EOF)
		}
		return p.Explain(p.err)
	default:
		return nil
	}
}

// Explain adds the program's name and the end of its standard error to err.
func (p *Process) Explain(err error) error {
	return fmt.Errorf("%s: %w%s", filepath.Base(p.cmd.Path), err, strings.TrimRight("\n"+p.stderr.String(), "\n"))
}

// Kill ends the child at once, and waits until it has gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if the child has ended already
	for range p.lines {      // unread output is dropped
	}
}

// A tail keeps the last few kilobytes written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(b []byte) (int, error) {
	const keep = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.text)
}

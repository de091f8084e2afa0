// Package peer starts the programs of an Aeron implementation, ours or upstream's Java or C, for
// tests and benchmarks.
package peer

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/proc"
)

// Environment variables that say where upstream is.
const (
	JarVar    = "UPSTREAM_JAR"     // an aeron-all jar
	OldJarVar = "UPSTREAM_OLD_JAR" // the same, of an older release
	CVar      = "UPSTREAM_C"       // the prefix that the C library and aeronmd are installed under
)

// A Program makes the command that runs it with the given settings. A setting has the form of one
// of upstream's Java properties, such as "aeron.threading.mode=SHARED".
type Program func(settings ...string) *exec.Cmd

// Native returns a program that takes its settings as AERON_ variables, and inherits none.
func Native(path string, args ...string) Program {
	return func(settings ...string) *exec.Cmd {
		cmd := exec.Command(path, args...)
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "AERON_") })
		for _, s := range settings {
			key, value, _ := strings.Cut(s, "=")
			cmd.Env = append(cmd.Env, strings.ToUpper(strings.ReplaceAll(key, ".", "_"))+"="+value)
		}
		return cmd
	}
}

// Start runs the program in a network namespace, or in the caller's if ns is nil.
func (p Program) Start(ns *netns.Namespace, settings ...string) (child *proc.Process, err error) {
	err = ns.Do(func() error {
		child, err = proc.Start(p(settings...))
		return err
	})
	return child, err
}

// A Driver is a media driver in a process of its own.
type Driver struct {
	*proc.Process

	// Dir is the driver's directory.
	Dir string
}

// StartDriver runs the program as a media driver on a new directory, and waits until it is ready.
func (p Program) StartDriver(ctx context.Context, ns *netns.Namespace, settings ...string) (*Driver, error) {
	parent, err := os.MkdirTemp(sharedMemory(), "aeron-peer-")
	if err != nil {
		return nil, err
	}
	d := &Driver{Dir: filepath.Join(parent, "driver")}
	if d.Process, err = p.Start(ns, slices.Concat(settings, []string{"aeron.dir=" + d.Dir})...); err != nil {
		_ = os.Remove(parent)
		return nil, err
	}
	for !d.ready() {
		if err = d.Err(); err == nil && ctx.Err() != nil {
			err = d.Explain(ctx.Err())
		}
		if err != nil {
			d.Close()
			return nil, fmt.Errorf("start a driver: %w", err)
		}
		time.Sleep(2 * time.Millisecond)
	}
	return d, nil
}

// ready reports whether cnc.dat has its version, which a driver writes last.
func (d *Driver) ready() bool {
	f, err := os.Open(filepath.Join(d.Dir, "cnc.dat"))
	if err != nil {
		return false
	}
	defer f.Close()
	var version [4]byte
	_, err = f.Read(version[:])
	return err == nil && version != [4]byte{}
}

// Close kills the driver and removes its directory.
func (d *Driver) Close() {
	d.Kill()
	_ = os.RemoveAll(filepath.Dir(d.Dir))
}

func sharedMemory() string {
	if _, err := os.Stat("/dev/shm"); err == nil {
		return "/dev/shm"
	}
	return os.TempDir()
}

func compile(ctx context.Context, compiler string, args ...string) error {
	if out, err := exec.CommandContext(ctx, compiler, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", compiler, err, out)
	}
	return nil
}

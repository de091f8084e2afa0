package node

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/markfile"
)

const (
	// exitTimeout is how long the JVM has to end by itself. It is above the consensus module's own timeout for a shutdown.
	exitTimeout = 15 * time.Second
	// reportTimeout is how long a service has to report how it ended, once the JVM has.
	reportTimeout = time.Second
)

// consensus is the JVM of a consensus module.
type consensus struct {
	cmd      *exec.Cmd
	markFile string
	started  time.Time
	output   output
	done     chan struct{} // closed when it has ended
}

func startConsensus(ctx context.Context, cfg *Config) (*consensus, error) {
	c := &consensus{markFile: filepath.Join(cfg.Service.Dir, "cluster-mark.dat"), output: output{logger: cfg.Logger}, done: make(chan struct{})}
	// The node's driver and archive are new, so a consensus module that seems active has been killed. Upstream's would refuse to start.
	select {
	case <-time.After(markfile.ActiveFor(c.markFile)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	args := slices.Concat(cfg.Java[1:], []string{
		"--add-opens", "java.base/jdk.internal.misc=ALL-UNNAMED", "--add-opens", "java.base/java.util.zip=ALL-UNNAMED", "-cp", cfg.Jar})
	for _, name := range slices.Sorted(maps.Keys(cfg.Properties)) {
		args = append(args, "-D"+name+"="+cfg.Properties[name])
	}
	c.cmd, c.started = exec.Command(cfg.Java[0], append(args, "io.aeron.cluster.ConsensusModule")...), time.Now()
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = &c.output, &c.output, reportTimeout

	started := make(chan error)
	go func() {
		defer close(c.done)
		runtime.LockOSThread() // for good: the child inherits this thread's settings, and on Linux dies with it
		c.cmd.SysProcAttr = prepareChild()
		err := c.cmd.Start()
		if started <- err; err == nil {
			_ = c.cmd.Wait() // explain reads the outcome
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("the consensus module needs Java 17 or later: %w", err)
	}
	return c, nil
}

// errors returns the distinct errors that the consensus module has logged in this run, oldest first.
func (c *consensus) errors() []errlog.Entry {
	entries, _ := markfile.ReadErrors(c.markFile) // a JVM that is starting has none
	return slices.DeleteFunc(entries, func(e errlog.Entry) bool { return e.LastMs < c.started.UnixMilli() })
}

// watch logs the consensus module's new errors, which it writes only to its mark file, until ctx ends.
// It logs one a second at most, because a module that is stuck can write thousands.
func (c *consensus) watch(ctx context.Context) {
	for seen, tick := 0, time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if all := c.errors(); len(all) > seen {
			headline, _, _ := strings.Cut(all[len(all)-1].Text, "\n")
			c.output.logger.Warn("consensus module: error", "latest", headline, "new", len(all)-seen, "file", c.markFile)
			seen = len(all)
		}
	}
}

// await gives the JVM its time to end.
func (c *consensus) await(ctx context.Context) {
	select {
	case <-c.done:
	case <-ctx.Done():
	case <-time.After(exitTimeout):
	}
}

// stop asks the JVM to end, and kills it if that fails.
func (c *consensus) stop() {
	if c.cmd.Process.Signal(syscall.SIGTERM) == nil {
		c.await(context.Background())
	}
	_ = c.cmd.Process.Kill() // it has usually ended
	<-c.done
}

// outcome returns how a service ends after the JVM has. If that was killed, the driver would not tell the service for many seconds.
func (c *consensus) outcome(ended <-chan error) error {
	select {
	case err := <-ended:
		return err
	case <-time.After(reportTimeout):
		return service.ErrConsensusLost
	}
}

// explain stops a JVM whose consensus module has failed, and returns an error with what that has said.
func (c *consensus) explain() error {
	c.stop()
	text := c.cmd.ProcessState.String()
	said := string(c.output.first)
	if all := c.errors(); len(all) > 0 {
		said = all[len(all)-1].Text
	}
	if said = strings.TrimSpace(said); said != "" {
		text += fmt.Sprintf(": %.1000s", said)
	}
	return fmt.Errorf("%w: %s", service.ErrConsensusLost, text)
}

// output logs what the JVM prints, and keeps the start of it.
type output struct {
	logger *slog.Logger
	first  []byte
}

func (o *output) Write(p []byte) (int, error) {
	const keep = 1000
	o.first = append(o.first, p[:min(len(p), keep-len(o.first))]...)
	if text := bytes.TrimSpace(p); len(text) > 0 {
		o.logger.Debug("consensus module: output", "text", string(text))
	}
	return len(p), nil
}

package survival

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

const (
	ipc      = "aeron:ipc?term-length=64k"
	streamID = 10
	patience = 2 * time.Minute
	roleVar  = "SURVIVAL_ROLE"
)

// role is what a copy of the test binary is to be.
type role struct {
	Name      string
	Dir       string
	Liveness  time.Duration
	Unblock   time.Duration
	Channel   string
	Seed      uint64
	Exclusive bool
	Signal    syscall.Signal // that a flooder sends itself
}

// roles run until their standard input closes, and report on standard output.
var roles = map[string]func(context.Context, role) error{
	"driver":         runDriver,
	"stalled":        runStalledSubscriber,
	"flooder":        runFlooder,
	"claimer":        runClaimer,
	"echo":           runEcho,
	"bare-echo":      withoutBackstop(runEcho),
	"soak-publisher": runSoakPublisher,
	"soak-reader":    runSoakReader,
}

func TestMain(m *testing.M) {
	spec := os.Getenv(roleVar)
	if spec == "" {
		m.Run()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, io.LimitReader(os.Stdin, 1))
		cancel()
	}()
	var r role
	err := json.Unmarshal([]byte(spec), &r)
	if err == nil {
		err = roles[r.Name](ctx, r)
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, r.Name, "failed:", err)
		os.Exit(1)
	}
	fmt.Println("done")
}

func (r role) driverConfig() driver.Config {
	return driver.Config{
		Dir: r.Dir, TimerInterval: 20 * time.Millisecond, DrainTimeout: time.Second,
		ClientLivenessTimeout: r.Liveness, UnblockTimeout: r.Unblock,
		UntetheredWindowLimitTimeout: 100 * time.Millisecond, UntetheredRestingTimeout: 100 * time.Millisecond,
	}
}

func (r role) clientConfig() aeron.Config { return aeron.Config{Dir: r.Dir, DriverTimeout: patience} }

func runDriver(ctx context.Context, r role) error {
	d, err := driver.Launch(ctx, r.driverConfig())
	if err != nil {
		return err
	}
	fmt.Println("ready")
	<-ctx.Done()
	return d.Close()
}

// stage is one test's directory and processes.
type stage struct {
	*testing.T
	role
	ctx context.Context
	// contained gives each child namespaces of its own, so that it shares only files.
	contained bool
}

func newStage(t *testing.T) *stage {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	root, err := os.MkdirTemp("/dev/shm", "aeron-survival-")
	if err != nil {
		testenv.Missing(t, err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	return &stage{T: t, ctx: ctx, role: role{Dir: filepath.Join(root, "aeron"), Liveness: time.Hour, Unblock: 2 * time.Hour, Channel: ipc}}
}

func (s *stage) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stage) fails(err, want error, texts ...string) {
	s.Helper()
	if err == nil || want != nil && !errors.Is(err, want) {
		s.Fatalf("got error %v, want %v", err, want)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			s.Fatalf("error %q lacks %q", err, text)
		}
	}
}

// eventually waits until check finds nothing wrong.
func (s *stage) eventually(check func() error) {
	s.Helper()
	for err := check(); err != nil; err = check() {
		// The end of the context changes what is wrong, so no check follows it.
		if time.Sleep(time.Millisecond); s.ctx.Err() != nil {
			s.Fatal("gave up waiting: ", err)
		}
	}
}

// namespaces returns the attributes of a process in new namespaces, where it is root.
func namespaces(flags uintptr) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  flags | syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
}

func (s *stage) spawn(r role) *proc.Process {
	s.Helper()
	spec, err := json.Marshal(r)
	s.ok(err)
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVar+"="+string(spec))
	if s.contained {
		cmd.SysProcAttr = namespaces(syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWNS)
	}
	p, err := proc.Start(cmd)
	if err != nil && s.contained {
		testenv.Missing(s.T, fmt.Errorf("cannot make namespaces: %w", err))
	}
	s.ok(err)
	s.Cleanup(p.Kill)
	return p
}

// start runs a role and waits until it is ready.
func (s *stage) start(name string) *proc.Process {
	s.Helper()
	r := s.role
	r.Name = name
	p := s.spawn(r)
	s.hear(p, "ready")
	return p
}

func (s *stage) hear(p *proc.Process, want string) {
	s.Helper()
	if line, err := p.ReadLine(s.ctx); err != nil || !strings.Contains(line, want) {
		s.Fatal(p.Explain(fmt.Errorf("said %q (%w), not %q", line, err, want)))
	}
}

func (s *stage) signal(p *proc.Process, sig syscall.Signal) {
	s.Helper()
	if err := syscall.Kill(p.Pid(), sig); err != nil {
		s.Fatal(p.Explain(err))
	}
}

func (s *stage) connect() *aeron.Client {
	s.Helper()
	c, err := aeron.Connect(s.ctx, s.clientConfig())
	s.ok(err)
	s.Cleanup(func() { _ = c.Close() })
	return c
}

func (s *stage) pair(c *aeron.Client, out, in int32) (*aeron.Publication, *aeron.Subscription) {
	s.Helper()
	sub, err := c.AddSubscription(s.ctx, s.Channel, in)
	s.ok(err)
	pub, err := c.AddPublication(s.ctx, s.Channel, out)
	s.ok(err)
	return pub, sub
}

func (s *stage) send(pub *aeron.Publication, msg string) {
	s.Helper()
	_, err := pub.Send(s.ctx, []byte(msg))
	s.ok(err)
}

func (s *stage) expect(sub *aeron.Subscription, want string) {
	s.Helper()
	var m aeron.Message
	if s.ok(sub.Receive(s.ctx, &m)); string(m.Data) != want {
		s.Fatalf("received %.40q, want %.40q", m.Data, want)
	}
}

// holdings describes what a process holds of the directory.
func holdings(pid int, dir string) (logs, descriptors int, err error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return 0, 0, err
	}
	for line := range strings.Lines(string(maps)) {
		if strings.Contains(line, dir) && strings.Contains(line, ".logbuffer") {
			logs++
		}
	}
	fds, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	for _, fd := range fds {
		// A driver keeps each bell open for the next client of that slot.
		if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", pid, fd.Name())); pid == os.Getpid() || !strings.Contains(target, "/bells/") {
			descriptors++
		}
	}
	return logs, descriptors, err
}

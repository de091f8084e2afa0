package survival

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/driver"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/errlog"
)

const (
	descriptorLimit = 96
	namesTheLimit   = "limit of 96 open files"
)

func init() {
	roles["limited-driver"] = limited(runDriver)
	roles["exhausted-driver"] = limited(runExhaustedDriver)
	roles["exhausted-client"] = limited(runExhaustedClient)
}

func limited(run func(context.Context, role) error) func(context.Context, role) error {
	return func(ctx context.Context, r role) error {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptorLimit, Max: descriptorLimit}); err != nil {
			return err
		}
		return run(ctx, r)
	}
}

// takeAllDescriptors returns the descriptors that it has opened.
func takeAllDescriptors() (taken []int) {
	for {
		fd, err := syscall.Dup(0)
		if err != nil {
			return taken
		}
		taken = append(taken, fd)
	}
}

// anyDescriptorClosed also counts a descriptor that a system call has set aside and not yet opened.
func anyDescriptorClosed() bool {
	for fd := range uintptr(descriptorLimit) {
		if _, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err != nil {
			return true
		}
	}
	return false
}

// runExhaustedDriver is a program that embeds a driver, and then leaks descriptors.
func runExhaustedDriver(ctx context.Context, r role) error {
	d, err := driver.Launch(ctx, r.driverConfig())
	if err != nil {
		return err
	}
	// The driver's accept sets a descriptor aside while it runs, and frees it if no client waits.
	for anyDescriptorClosed() {
		takeAllDescriptors()
	}
	fmt.Println("ready")
	<-ctx.Done()
	return d.Abort()
}

// runExhaustedClient gives each operation one more free descriptor at a time, until it succeeds.
func runExhaustedClient(ctx context.Context, r role) error {
	c, err := aeron.Connect(ctx, r.clientConfig())
	if err != nil {
		return err
	}
	for name, try := range map[string]func() error{
		"Connect":        func() error { _, err := aeron.Connect(ctx, r.clientConfig()); return err },
		"AddPublication": func() error { _, err := c.AddPublication(ctx, r.Channel, streamID); return err },
		"Launch":         func() error { _, err := driver.LaunchEmbedded(ctx, driver.Config{Dir: r.Dir}); return err },
	} {
		taken := takeAllDescriptors()
		for err := try(); err != nil; err = try() {
			if !strings.Contains(err.Error(), namesTheLimit) || errors.Is(err, aeron.ErrNoDriver) || len(taken) == 0 {
				return fmt.Errorf("%s: %w", name, err)
			}
			_ = syscall.Close(taken[len(taken)-1])
			taken = taken[:len(taken)-1]
		}
		for _, fd := range taken {
			_ = syscall.Close(fd)
		}
	}
	fmt.Println("ready")
	return c.Err()
}

// hasLogged waits for an entry in the driver's error log.
func (s *stage) hasLogged(text string) {
	s.Helper()
	file, err := cnc.Open(s.Dir, false)
	s.ok(err)
	defer func() { s.ok(file.Mapping.Unmap()) }()
	s.eventually(func() error {
		entries, err := errlog.Read(file.ErrorLog)
		if err == nil && !strings.Contains(fmt.Sprint(entries), text) {
			return fmt.Errorf("the error log holds %v", entries)
		}
		return err
	})
}

func TestClientPastTheDescriptorLimitIsRefused(t *testing.T) {
	s := newStage(t)
	s.start("limited-driver")
	var clients []*aeron.Client
	for range descriptorLimit {
		c, err := aeron.Connect(s.ctx, s.clientConfig())
		if err == nil {
			defer c.Close()
			clients = append(clients, c)
			_, err = c.AddSubscription(s.ctx, s.Channel, streamID+1)
			s.ok(err)
			continue
		}
		if s.fails(err, nil, namesTheLimit); errors.Is(err, aeron.ErrNoDriver) {
			t.Fatal(err)
		}
		break
	}
	s.hasLogged(namesTheLimit)
	pub, sub := s.pair(clients[len(clients)-1], streamID, streamID)
	s.roundTrip(pub, sub, "the driver carries on")
	s.ok(clients[0].Close())
	s.eventually(func() error {
		c, err := aeron.Connect(s.ctx, s.clientConfig())
		if err != nil {
			return err
		}
		return c.Close()
	})
}

func TestSocketPastTheDescriptorLimitIsRefused(t *testing.T) {
	s := newStage(t)
	d := s.start("limited-driver")
	c := s.connect()
	var err error
	for i := 0; err == nil && i < descriptorLimit; i++ {
		_, err = c.AddSubscription(s.ctx, fmt.Sprintf("aeron:udp?endpoint=127.0.0.%d:0", i+1), streamID)
	}
	s.fails(err, nil, namesTheLimit)
	s.hasLogged(namesTheLimit)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.Pid()))
	if s.ok(err); len(open) > descriptorLimit-10 {
		t.Errorf("the driver holds %d descriptors, which leaves it no reserve", len(open))
	}
	pub, sub := s.pair(c, streamID, streamID)
	s.roundTrip(pub, sub, "the driver carries on")
}

func TestDriverWithNoDescriptorLeftStillAnswers(t *testing.T) {
	s := newStage(t)
	d := s.start("exhausted-driver")
	for range 2 {
		_, err := aeron.Connect(s.ctx, s.clientConfig())
		s.fails(err, nil, namesTheLimit)
		// The driver takes its spare descriptor back, or the program could leak that too.
		s.eventually(func() error {
			for fd := range descriptorLimit {
				if _, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", d.Pid(), fd)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	s.hasLogged(namesTheLimit)
}

func TestProgramWithoutDescriptorsIsToldItsLimit(t *testing.T) {
	s := newStage(t)
	s.start("driver")
	s.start("exhausted-client")
}

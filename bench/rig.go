//go:build linux

package main

import (
	"context"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/internal/testkit/workload"
)

const (
	patience = 30 * time.Second // for a side to start, or for a round to end after its time

	// How long a side has for the timers that came due while it was stopped.
	settleTime      = 5 * time.Millisecond
	crowdSettleTime = 150 * time.Millisecond
)

// A rig holds the processes of one side.
type rig struct {
	*lab

	trial     trial
	settle    time.Duration
	network   *netns.Namespace // where programs start; nil for the machine's own loopback
	processes []*proc.Process
	children  []int // the ids of processes that those have started
	inProcess bool  // the work is done by threads of this program
	cleanups  []func()
}

// start opens a side, warms it up and leaves it stopped.
func (r *rig) start(ctx context.Context, s side) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*patience)
	defer cancel()
	if r.trial, err = s.open(ctx, r); err != nil {
		return err
	}
	// Warming up ends once the logs have been gone through, and Java's compiler has had its time.
	const longest = 3 * time.Second
	length := min(r.length, 150*time.Millisecond)
	shortest := 2 * length
	if slices.Contains(s.needs, theirJava) {
		shortest = time.Second
	}
	for start, messages := time.Now(), 0.0; time.Since(start) < shortest || time.Since(start) < longest && messages < r.trial.lap; {
		result, err := r.turn(ctx, length)
		if err != nil {
			return err
		}
		messages += result.figures[rate] * length.Seconds()
	}
	return nil
}

// quietTurn repeats a round during which other programs ran, a few times at most.
func (r *rig) quietTurn(ctx context.Context, length time.Duration) (result, error) {
	const attempts = 3
	for n := 1; ; n++ {
		if result, err := r.turn(ctx, length); err != nil || !result.disturbed || n == attempts {
			return result, err
		}
	}
}

// turn lets the side's processes run for one round.
func (r *rig) turn(ctx context.Context, length time.Duration) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, length+patience)
	defer cancel()
	r.signal(unix.SIGCONT)
	defer r.signal(unix.SIGSTOP)
	if r.trial.prepare != nil {
		if err := r.trial.prepare(ctx); err != nil {
			return result{}, err
		}
	}
	time.Sleep(r.settle)
	pids := r.pids()
	if r.inProcess {
		pids = append(pids, os.Getpid())
	}
	share, own, spare := watchCPU(pids...), watchCPU(append(r.pids(), os.Getpid())...), watchIdle()
	result, err := r.trial.round(ctx, length)
	for _, p := range r.processes {
		if err == nil {
			err = p.Err()
		}
	}
	if err != nil {
		return result, err
	}
	// Programs that end within the round have reported their own time.
	const tolerance = 0.1 // cores
	result.disturbed = float64(workload.Processors.Count())-spare()-own()-result.figures[cpu] > tolerance
	result.figures[cpu] += share()
	if r.trial.tidy != nil {
		err = r.trial.tidy(ctx)
	}
	return result, err
}

func (r *rig) pids() (pids []int) {
	for _, p := range r.processes {
		if p.Err() == nil {
			pids = append(pids, p.Pid())
		}
	}
	return append(pids, r.children...)
}

func (r *rig) signal(s unix.Signal) {
	for _, pid := range r.pids() {
		_ = unix.Kill(pid, s) // the next round reports a process that has died
	}
}

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) own(p *proc.Process, cleanup func()) {
	r.processes, r.cleanups = append(r.processes, p), append(r.cleanups, cleanup)
}

// isolate puts the programs that start from now on into a network of their own.
func (r *rig) isolate() error {
	network, err := netns.New()
	if err != nil {
		return unavailable{err}
	}
	r.network, r.cleanups = network, append(r.cleanups, func() { network.Close() })
	return nil
}

// outlastStops are timeouts that keep a side from falling apart while it waits for its turn.
var outlastStops = []string{
	"aeron.driver.timeout=120000",
	"aeron.client.liveness.timeout=120s",
	"aeron.publication.unblock.timeout=180s",
	"aeron.publication.connection.timeout=120s",
	"aeron.image.liveness.timeout=120s",
}

// driver starts a driver and returns its directory.
func (r *rig) driver(ctx context.Context, implementation string, settings []string) (string, error) {
	d, err := r.implementations[implementation].Driver.StartDriver(ctx, r.network, slices.Concat(outlastStops, settings, r.settings)...)
	if err != nil {
		return "", err
	}
	r.own(d.Process, d.Close)
	return d.Dir, nil
}

func (r *rig) worker(implementation, dir string, settings []string) (workload.Worker, error) {
	p, err := r.implementations[implementation].Worker.Start(r.network, slices.Concat(outlastStops, settings, r.settings, []string{"aeron.dir=" + dir})...)
	if err == nil {
		r.own(p, p.Kill)
	}
	return workload.Worker{Process: p}, err
}

// freePorts returns distinct UDP ports that are free on loopback.
func freePorts(n int) (ports []int, err error) {
	for range n {
		conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		ports = append(ports, conn.LocalAddr().(*net.UDPAddr).Port)
	}
	return ports, nil
}

// spaceUsed returns the bytes that the files under dir occupy.
func spaceUsed(dir string) (bytes float64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			const blockSize = 512
			bytes += float64(info.Sys().(*syscall.Stat_t).Blocks * blockSize)
		}
		return err
	})
	return bytes, err
}

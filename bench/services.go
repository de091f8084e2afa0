//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/workload"
)

// serviceCells compare packages rpc and aeronnet with gRPC, NATS and sockets.
func serviceCells() []cell {
	calls := func(name string, m medium, t traffic, goals ...goal) cell {
		grpc := t.side("gRPC", "grpc", onUnixSocket)
		if m != ipc {
			grpc = t.side("gRPC", "grpc", onTCP)
		}
		return cell{name: "services/" + name, goals: goals, sides: []side{t.side("rpc", "rpc", onAeron(m)), grpc, t.side("NATS", "nats", onNATS)}}
	}
	bulk := func(name string, m medium, size int, other side, g goal) cell {
		return between("services/"+name, traffic{1, 1, size}.side("aeronnet", "aeronnet", onAeron(m)), other, g)
	}
	unix := func(size int) side { return traffic{1, 1, size}.side("Unix socket", "socket", onUnixSocket) }
	const small, page, large = 32, 4 << 10, 512 << 10
	return []cell{
		calls("ipc-call-32", ipc, traffic{1, 1, small}, p50.times(0.1), p99.shown()),
		calls("ipc-call-4k", ipc, traffic{1, 1, page}, p50.times(0.1), p99.shown()),
		calls("ipc-call-512k", ipc, traffic{1, 1, large}, p50.shown()),
		calls("ipc-64-callers-32", ipc, traffic{1, 64, small}, rate.times(5), p99.shown()),
		calls("ipc-64-callers-4k", ipc, traffic{1, 64, page}, rate.shown()),
		calls("ipc-64-connections-32", ipc, traffic{64, 64, small}, rate.shown()),
		calls("udp-call-32", unicast, traffic{1, 1, small}, p50.times(0.5), p99.shown()),
		calls("udp-call-512k", unicast, traffic{1, 1, large}, p50.shown()),
		calls("udp-64-callers-32", unicast, traffic{1, 64, small}, rate.shown()),
		bulk("ipc-bulk-32k", ipc, 32<<10, unix(32<<10), goodput.times(2)),
		bulk("ipc-bulk-1m", ipc, 1<<20, unix(1<<20), goodput.times(2)),
		bulk("udp-bulk-1m", unicast, 1<<20, traffic{1, 1, 1 << 20}.side("TCP", "socket", onTCP), goodput.shown()),
	}
}

// traffic is the load of a services/ cell: callers that share connections, and send requests of one size.
type traffic struct{ connections, callers, size int }

// A meeting is where a server and its callers find each other, and the settings of each.
type meeting struct {
	address         string
	server, callers []string
}

func onUnixSocket(_ context.Context, r *rig) (meeting, error) {
	dir, err := os.MkdirTemp(r.dir, "")
	return meeting{address: filepath.Join(dir, "socket")}, err
}

func onTCP(context.Context, *rig) (meeting, error) {
	address, err := freeTCPAddress()
	return meeting{address: address}, err
}

func onNATS(ctx context.Context, r *rig) (meeting, error) {
	address, err := r.startNATS(ctx)
	return meeting{address: address}, err
}

// onAeron starts a driver, or for UDP one for each end.
func onAeron(m medium) func(context.Context, *rig) (meeting, error) {
	return func(ctx context.Context, r *rig) (meeting, error) {
		dir, err := r.driver(ctx, ours, nil)
		at := meeting{address: "aeron:ipc", server: []string{"aeron.dir=" + dir}, callers: []string{"aeron.dir=" + dir}}
		if err != nil || m == ipc {
			return at, err
		}
		ports, err := freePorts(1)
		if err != nil {
			return at, err
		}
		dir, err = r.driver(ctx, ours, nil)
		at.address, at.callers = fmt.Sprint("aeron:udp?endpoint=127.0.0.1:", ports[0]), []string{"aeron.dir=" + dir}
		return at, err
	}
}

func (t traffic) side(label, kind string, meet func(context.Context, *rig) (meeting, error)) side {
	return side{label: label, needs: []string{services}, open: func(ctx context.Context, r *rig) (trial, error) {
		at, err := meet(ctx, r)
		if err != nil {
			return trial{}, err
		}
		start := func(settings []string, args ...string) (workload.Worker, error) {
			program := func(settings ...string) *exec.Cmd {
				cmd := r.implementations[services].Worker(settings...)
				cmd.Args = append(cmd.Args, args...)
				return cmd
			}
			p, err := peer.Program(program).Start(nil, settings...)
			if err == nil {
				r.own(p, p.Kill)
			}
			return workload.Worker{Process: p}, err
		}
		server, err := start(at.server, "serve", kind, at.address)
		if err == nil {
			_, err = server.ReadLine(ctx)
		}
		if err != nil {
			return trial{}, err
		}
		load, err := start(at.callers, "load", kind, at.address, strconv.Itoa(t.connections), strconv.Itoa(t.callers), strconv.Itoa(t.size))
		return trial{round: func(ctx context.Context, length time.Duration) (result, error) { return t.round(ctx, load, length) }}, err
	}}
}

func (t traffic) round(ctx context.Context, load workload.Worker, length time.Duration) (result, error) {
	answer, err := load.Call(ctx, "%d", length)
	if err != nil {
		return result{}, err
	}
	r := latencyResult(workload.Sorted(answer[2:]))
	r.figures[rate] = float64(answer[0]) / time.Duration(answer[1]).Seconds()
	r.figures[goodput] = r.figures[rate] * float64(8*t.size)
	return r, nil
}

// buildServices builds the worker, which is a module of its own, into dir.
func buildServices(ctx context.Context, dir string) (peer.Implementation, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return peer.Implementation{}, fmt.Errorf("find the module: %w", err)
	}
	path, source := filepath.Join(dir, services), filepath.Join(strings.TrimSpace(string(root)), "bench", "services")
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", source, "-o", path, ".").CombinedOutput(); err != nil {
		return peer.Implementation{}, fmt.Errorf("build %s: %w\n%s", source, err, out)
	}
	return peer.Implementation{Worker: peer.Native(path)}, nil
}

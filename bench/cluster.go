//go:build linux

package main

import (
	"context"
	_ "embed" // for the Java side's source
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/cluster/node"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/internal/testkit/workload"
)

//go:embed echo/Echo.java
var javaEcho []byte

const (
	echoWindow  = 16384 // the messages that a flood keeps under way
	echoLongest = 200
	anyPort     = "aeron:udp?endpoint=127.0.0.1:0"
	echoWarmUp  = time.Second // for each node, since every JVM must compile its code
)

// An echoCluster is a cluster whose service sends every message back, and one client.
type echoCluster struct {
	members, syncLevel, mtu int
	pinging, yielding       bool // yielding lets each side's Java keep the cores busy
	sizes                   []int
}

// A javaMode is how upstream's threads are arranged, and how they wait.
type javaMode struct{ name, threading, driverIdle, otherIdle string }

// On two cores the first two give upstream its best rates, and the others its best round trips when it does and does not keep them busy.
var (
	driverYields = javaMode{"shared", "SHARED", "Yielding", "Backoff"}
	dedicated    = javaMode{"dedicated", "DEDICATED", "Backoff", "Backoff"}
	allYield     = javaMode{"yielding", "SHARED", "Yielding", "Yielding"}
	backsOff     = javaMode{"backing off", "SHARED", "Backoff", "Backoff"}
)

func clusterCells(seed uint64) (all []cell) {
	const usualMTU = 1408
	for _, members := range []int{1, 3} {
		for syncLevel, suffix := range []string{"", "-synced"} {
			name := map[int]string{1: "1-node", 3: "3-nodes"}[members] + suffix
			e := echoCluster{members: members, syncLevel: syncLevel, mtu: usualMTU, sizes: mixedSizes(seed, echoLongest)}
			jumbo, pinging := e, e
			jumbo.mtu, pinging.pinging = 8<<10, true
			yielding := pinging
			yielding.yielding = true
			all = append(all, e.cell("rate-"+name, rate.times(2)), jumbo.cell("rate-"+name+"-mtu-8k", rate.times(1)),
				pinging.cell("round-trip-"+name, p50.times(1), p99.shown()),
				yielding.cell("round-trip-"+name+"-yielding", p50.times(1), p99.shown()))
		}
	}
	return all
}

func (e echoCluster) cell(name string, goals ...goal) cell {
	c := cell{name: "cluster/" + name, goals: goals, stretch: 2}
	c.sides = []side{{label: ours, needs: []string{theirJava}, open: e.openOurs}}
	modes := []javaMode{driverYields, dedicated}
	if e.yielding {
		modes = []javaMode{allYield}
	} else if e.pinging {
		modes = []javaMode{backsOff}
	}
	for _, mode := range modes {
		c.sides = append(c.sides, side{label: theirJava + " " + mode.name, needs: []string{theirJava}, open: func(ctx context.Context, r *rig) (trial, error) {
			return e.openJava(ctx, r, mode)
		}})
	}
	return c
}

// clusterOutlastsStops is outlastStops for consensus modules and archives.
var clusterOutlastsStops = []string{
	"aeron.cluster.session.timeout=120s",
	"aeron.cluster.leader.heartbeat.timeout=120s",
	"aeron.cluster.startup.canvass.timeout=240s",
	"aeron.cluster.message.timeout=60s",
	"aeron.archive.connect.timeout=120s",
	"aeron.archive.message.timeout=120s",
}

// settings returns the properties that both sides get.
func (e echoCluster) settings(r *rig) []string {
	return slices.Concat(outlastStops, clusterOutlastsStops, []string{fmt.Sprint("aeron.mtu.length=", e.mtu)}, r.settings)
}

// prepare returns the nodes' addresses, a directory for their files, and one for their drivers.
func (e echoCluster) prepare(r *rig) (members node.Members, dir, shared string, err error) {
	if err := r.isolate(); err != nil {
		return nil, "", "", err
	}
	for id := range e.members {
		members = append(members, fmt.Sprint("127.0.0.1:", 9000+10*id))
	}
	if dir, err = os.MkdirTemp(r.dir, "cluster-"); err == nil {
		shared, err = os.MkdirTemp("/dev/shm", "aeron-bench-")
	}
	r.cleanups = append(r.cleanups, func() {
		os.RemoveAll(dir)
		os.RemoveAll(shared)
	})
	return members, dir, shared, err
}

func (r *rig) run(program peer.Program, settings ...string) (*proc.Process, error) {
	p, err := program.Start(r.network, settings...)
	if err == nil {
		r.own(p, p.Kill)
	}
	return p, err
}

func (e echoCluster) sizeList() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(e.sizes), "[]"), " ", ",")
}

func (e echoCluster) openOurs(ctx context.Context, r *rig) (trial, error) {
	members, dir, shared, err := e.prepare(r)
	if err != nil {
		return trial{}, err
	}
	echo := filepath.Join(r.dir, "echo")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", echo, "github.com/aeron/aeron/bench/echo").CombinedOutput(); err != nil {
		return trial{}, fmt.Errorf("%w\n%s", err, out)
	}
	run := func(name string, args ...string) (*proc.Process, error) {
		properties := append(e.settings(r), "aeron.dir="+filepath.Join(shared, name))
		if e.yielding {
			properties = append(properties, "aeron.cluster.idle.strategy=org.agrona.concurrent.YieldingIdleStrategy")
		}
		return r.run(peer.Native(echo, append([]string{strings.Join(properties, " ")}, args...)...))
	}
	for id := range members {
		name, sync := strconv.Itoa(id), []string{"none", "data"}[e.syncLevel]
		if _, err := run(name, append([]string{"node", r.jar, filepath.Join(dir, name), sync, name}, members...)...); err != nil {
			return trial{}, err
		}
	}
	client, err := run("client", "client", members.IngressEndpoints(), e.sizeList())
	if err != nil {
		return trial{}, err
	}
	t, err := e.warmUp(ctx, r, client)
	r.children = childrenOf(r.pids())
	return t, err
}

// childrenOf returns the processes that some others have started.
func childrenOf(pids []int) (children []int) {
	for _, pid := range pids {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			text, _ := os.ReadFile(list) // a thread may have just ended
			for field := range strings.FieldsSeq(string(text)) {
				child, _ := strconv.Atoi(field)
				children = append(children, child)
			}
		}
	}
	return children
}

func (e echoCluster) openJava(ctx context.Context, r *rig, mode javaMode) (trial, error) {
	members, dir, shared, err := e.prepare(r)
	if err != nil {
		return trial{}, err
	}
	java, source := r.java(), filepath.Join(r.dir, "Echo.java")
	if err := os.WriteFile(source, javaEcho, 0o600); err != nil {
		return trial{}, err
	}
	if java, err = java.Compile(ctx, r.dir, source); err != nil {
		return trial{}, err
	}
	common := slices.Concat(e.javaSettings(members, mode), e.settings(r))
	for id := range members {
		name := strconv.Itoa(id)
		_, err := r.run(java.Program("Echo", "node"), append(common,
			"aeron.dir="+filepath.Join(shared, name), "aeron.cluster.member.id="+name,
			"aeron.cluster.dir="+filepath.Join(dir, name, "cluster"), "aeron.archive.dir="+filepath.Join(dir, name, "archive"),
			fmt.Sprint("aeron.archive.control.channel=aeron:udp?endpoint=127.0.0.1:", 9000+10*id+node.Ports-1))...)
		if err != nil {
			return trial{}, err
		}
	}
	client, err := r.run(java.Program("Echo", "client", e.sizeList()), append(common,
		"aeron.dir="+filepath.Join(shared, "client"), "aeron.cluster.egress.channel="+anyPort)...)
	if err != nil {
		return trial{}, err
	}
	return e.warmUp(ctx, r, client)
}

// javaSettings give upstream the same logs as ours, and larger buffers and batches than its defaults.
func (e echoCluster) javaSettings(members node.Members, mode javaMode) []string {
	var list []string
	for id := range members {
		member := strconv.Itoa(id)
		for port := range node.Ports {
			member += fmt.Sprint(",127.0.0.1:", 9000+10*id+port)
		}
		list = append(list, member)
	}
	level := strconv.Itoa(e.syncLevel)
	idle := "org.agrona.concurrent." + mode.otherIdle + "IdleStrategy"
	return []string{
		"aeron.cluster.members=" + strings.Join(list, "|"), "aeron.cluster.ingress.endpoints=" + members.IngressEndpoints(),
		"aeron.cluster.ingress.channel=aeron:udp", "aeron.cluster.log.channel=aeron:udp?term-length=16m",
		"aeron.cluster.replication.channel=" + anyPort, "aeron.archive.replication.channel=" + anyPort,
		"aeron.archive.file.sync.level=" + level, "aeron.archive.catalog.file.sync.level=" + level, "aeron.cluster.file.sync.level=" + level,

		"aeron.term.buffer.length=4m", "aeron.ipc.term.buffer.length=4m", "aeron.term.buffer.sparse.file=false", "aeron.pre.touch.mapped.memory=true",
		"aeron.socket.so_sndbuf=2m", "aeron.socket.so_rcvbuf=2m", "aeron.rcv.initial.window.length=2m",
		"aeron.network.publication.max.messages.per.send=16", "aeron.cluster.ingress.fragment.limit=500", "aeron.cluster.log.fragment.limit=500",
		"aeron.threading.mode=" + mode.threading, "aeron.shared.idle.strategy=org.agrona.concurrent." + mode.driverIdle + "IdleStrategy",
		"aeron.archive.threading.mode=SHARED", "aeron.archive.idle.strategy=" + idle, "aeron.cluster.idle.strategy=" + idle, "echo.idle.strategy=" + idle,
	}
}

// warmUp waits for the cluster, floods it so that the JVMs compile their code, and returns the trial.
func (e echoCluster) warmUp(ctx context.Context, r *rig, client *proc.Process) (trial, error) {
	w := workload.Worker{Process: client}
	flood := func(ctx context.Context, length time.Duration) (result, error) {
		answer, err := w.Call(ctx, "flood %d %d", echoWindow, length.Nanoseconds())
		if err != nil {
			return result{}, err
		}
		return rateResult(float64(answer[0]) / time.Duration(answer[1]).Seconds()), nil
	}
	ping := func(ctx context.Context, length time.Duration) (result, error) {
		times, err := w.Call(ctx, "ping %d", length.Nanoseconds())
		if err != nil {
			return result{}, err
		}
		return latencyResult(workload.Sorted(times)), nil
	}
	_, err := flood(ctx, echoWarmUp*time.Duration(e.members+1))
	for _, p := range r.processes {
		if err != nil && p != client {
			err = errors.Join(err, p.Err())
		}
	}
	t := trial{round: flood, prepare: func(context.Context) error { return syncDisk(r.dir) }} // no side pays for another's writes
	if e.pinging {
		t.round = ping
	}
	return t, err
}

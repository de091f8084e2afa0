package nodes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/monitor"
)

// A Node is one member of a [Cluster].
type Node struct {
	ID        int
	Dir       string // holds its archive and [Node.ClusterDir]
	Namespace *netns.Namespace
	// Driver is nil while the node is killed. Each start makes a new one, in a new directory.
	Driver *peer.Driver

	cluster  *Cluster
	parts    []part
	isolated bool
}

// part is something that a node runs: a process, or a goroutine.
type part interface {
	Err() error
	Kill()
}

// The layout that all of upstream's mark files share.
const (
	markActivityOffset = 16
	markHeaderLength   = 8192
)

var driverDefaults = []string{
	"aeron.threading.mode=SHARED",
	"aeron.term.buffer.length=1m",
	"aeron.ipc.term.buffer.length=1m",
	"aeron.client.liveness.timeout=60s",
	"aeron.publication.unblock.timeout=90s",
}

// ClusterDir returns the node's aeron.cluster.dir.
func (n *Node) ClusterDir() string { return filepath.Join(n.Dir, "cluster") }

// Host returns the node's address.
func (n *Node) Host() string { return netns.Host(n.ID + 1) }

func (n *Node) address(port int) string { return fmt.Sprint(n.Host(), ":", port) }

func (n *Node) reachable() bool { return n.Driver != nil && !n.isolated }

// settings returns the properties of every program but the driver.
func (n *Node) settings(services int) []string {
	return slices.Concat([]string{
		"aeron.dir=" + n.Driver.Dir,
		"aeron.driver.timeout=60000",

		"aeron.archive.dir=" + filepath.Join(n.Dir, "archive"),
		"aeron.archive.control.channel=aeron:udp?endpoint=" + n.address(archivePort),
		"aeron.archive.control.response.channel=" + anyPort(n.Host()),
		"aeron.archive.replication.channel=" + anyPort(n.Host()),
		"aeron.archive.segment.file.length=4m",
		"aeron.archive.file.sync.level=0",
		"aeron.archive.catalog.file.sync.level=0",
		"aeron.archive.threading.mode=SHARED",
		"aeron.archive.connect.timeout=60s",
		"aeron.archive.message.timeout=60s",

		"aeron.cluster.dir=" + n.ClusterDir(),
		"aeron.cluster.members=" + n.cluster.members(),
		fmt.Sprint("aeron.cluster.member.id=", n.ID),
		fmt.Sprint("aeron.cluster.service.count=", services),
		"aeron.cluster.ingress.channel=" + IngressChannel,
		"aeron.cluster.log.channel=aeron:udp?term-length=1m",
		"aeron.cluster.replication.channel=" + anyPort(n.Host()),
		"aeron.cluster.max.sessions=100",
		"aeron.cluster.session.timeout=60s",
		"aeron.cluster.leader.heartbeat.timeout=3s",
		"aeron.cluster.startup.canvass.timeout=30s",
		"aeron.cluster.election.status.interval=50ms",
	}, n.cluster.cfg.Settings)
}

// Start starts a node that was killed, from what it has on disk. It does not wait for the node to join.
func (n *Node) Start(ctx context.Context) (err error) {
	cfg := n.cluster.cfg
	if err := errors.Join(os.MkdirAll(n.Dir, 0o700), n.expireMarkFiles()); err != nil {
		return err
	}
	if n.Driver, err = cfg.Driver.StartDriver(ctx, n.Namespace, slices.Concat(driverDefaults, cfg.DriverSettings)...); err != nil {
		return err
	}
	services := cfg.Services(n)
	settings := n.settings(len(services))
	start := func(program peer.Program, more ...string) {
		p, failure := program.Start(n.Namespace, slices.Concat(settings, more)...)
		if err = errors.Join(err, failure); failure == nil {
			n.parts = append(n.parts, p)
		}
	}
	inJVM := []string{"archive", "consensus"}
	if cfg.Archive != nil {
		inJVM = inJVM[1:]
		start(cfg.Archive)
	}
	for id, s := range services {
		switch {
		case s.Run != nil:
			n.parts = append(n.parts, startTask(func(ctx context.Context) error { return s.Run(ctx, int32(id)) }))
		case s.Program != nil:
			start(s.Program, fmt.Sprint("aeron.cluster.service.id=", id))
		default:
			inJVM = append(inJVM, fmt.Sprint(id, "=", s.Class))
		}
	}
	start(cfg.Java.Program("Node", inJVM...))
	return err
}

// Kill ends the node as a power cut would, except that what it has written stays.
func (n *Node) Kill() {
	if n.Driver == nil {
		return
	}
	n.Driver.Kill() // first, so that nobody hears of the rest
	for _, p := range slices.Backward(n.parts) {
		p.Kill()
	}
	n.Driver.Close()
	n.Driver, n.parts = nil, nil
}

// Err returns how any of a started node's programs and services have ended.
func (n *Node) Err() (err error) {
	if n.Driver == nil {
		return nil
	}
	err = n.Driver.Err()
	for _, p := range n.parts {
		err = errors.Join(err, p.Err())
	}
	if err != nil {
		return fmt.Errorf("node %d: %w", n.ID, err)
	}
	return nil
}

// Isolate cuts the node off from the other nodes and from the clients, or joins it again.
func (n *Node) Isolate(isolated bool) error {
	n.isolated = isolated
	var inside, outside []string
	if isolated {
		inside = []string{"iifname " + netns.Device + " meta l4proto udp drop"}
	}
	for _, other := range n.cluster.Nodes {
		if other.isolated {
			outside = append(outside, "iifname "+netns.Device+" ip saddr "+other.Host()+" meta l4proto udp drop")
		}
	}
	err := errors.Join(n.Namespace.Filter(slices.Concat(inside, outside)...), n.cluster.Clients.Filter(outside...))
	for _, other := range n.cluster.Nodes {
		if other != n && !other.isolated {
			err = errors.Join(err, other.Namespace.Filter(outside...))
		}
	}
	return err
}

// State returns what the node's counters say, or the zero value if it has none.
func (n *Node) State() monitor.ClusterNode {
	if n.Driver != nil {
		if nodes, _ := monitor.New(n.Driver.Dir).ClusterNodes(); len(nodes) > 0 {
			return nodes[0]
		}
	}
	return monitor.ClusterNode{}
}

// The orders that a leader takes through its control toggle.
const (
	toggleNeutral  = 1
	ToggleSnapshot = 4
	ToggleShutdown = 5 // a snapshot, and then the end of every node
	ToggleAbort    = 6
)

// Toggle gives a running node an order, as upstream's ClusterTool does. It reports false unless the node is an idle leader.
func (n *Node) Toggle(order int64) bool {
	f, err := cnc.Open(n.Driver.Dir, true)
	if err != nil {
		return false
	}
	defer f.Mapping.Unmap() //nolint:errcheck // nothing is lost if it fails
	for id, typeID := range f.Counters.All() {
		if typeID == counters.TypeClusterToggle {
			toggle, err := f.Counters.Counter(id)
			return err == nil && toggle.CompareAndSwap(toggleNeutral, order)
		}
	}
	return false
}

func (n *Node) markFiles() []string {
	files, _ := filepath.Glob(filepath.Join(n.Dir, "*", "*-mark*.dat")) // fails only for a bad pattern
	return files
}

// expireMarkFiles spares a restart the ten seconds for which a killed program seems to live.
func (n *Node) expireMarkFiles() error {
	for _, name := range n.markFiles() {
		f, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = f.WriteAt(make([]byte, 8), markActivityOffset)
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Errors returns what the node's programs have logged since it started.
func (n *Node) Errors() (list []string) {
	if n.Driver != nil {
		logged, _ := monitor.New(n.Driver.Dir).Errors()
		for _, e := range logged {
			list = append(list, "driver: "+e.Text)
		}
	}
	for _, name := range n.markFiles() {
		if data, _ := os.ReadFile(name); len(data) > markHeaderLength {
			logged, _ := errlog.Read(data[markHeaderLength:])
			for _, e := range logged {
				list = append(list, filepath.Base(name)+": "+e.Text)
			}
		}
	}
	return list
}

// task is a service that runs in this process.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

func startTask(run func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(context.Background())
	t := &task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.err = errors.Join(errors.New("a service has ended"), run(ctx))
	}()
	return t
}

func (t *task) Err() error {
	select {
	case <-t.done:
		return t.err
	default:
		return nil
	}
}

func (t *task) Kill() {
	t.cancel()
	<-t.done
}

// Package nodes runs an Aeron Cluster for tests and benchmarks, and does to it what a bad day would.
//
// A node is a driver, an archive, upstream's consensus module and some services, in a network namespace of
// its own. Whatever of those is Java's shares one JVM. Clients have another namespace, on the same bridge.
package nodes

import (
	"context"
	_ "embed" // for the launcher's source
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aeron/aeron/internal/testkit/netns"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/monitor"
)

//go:embed Node.java
var launcher []byte

// Compile compiles the launcher of a node's JVM and any other sources into dir, for [Config.Java].
func Compile(ctx context.Context, java peer.Java, dir string, sources ...string) (peer.Java, error) {
	source := filepath.Join(dir, "Node.java")
	if err := os.WriteFile(source, launcher, 0o600); err != nil {
		return java, err
	}
	return java.Compile(ctx, dir, append([]string{source}, sources...)...)
}

// Config describes a cluster.
type Config struct {
	// Dir holds the nodes' archives and cluster directories. The caller makes it and removes it.
	Dir string
	// Members is the number of nodes.
	Members int
	// Java comes from [Compile].
	Java peer.Java
	// Driver is each node's driver.
	Driver peer.Program
	// Archive is each node's archive, such as aeron archive serve. If it is nil, upstream's runs in the node's JVM.
	Archive peer.Program
	// Services returns the services of a node, in order of id. It is called at each start of the node.
	Services func(*Node) []Service
	// DriverSettings go to the drivers, and Settings to all other programs. Both override the defaults,
	// which suit a test: small logs, no syncs, and timeouts that a loaded machine does not trip.
	DriverSettings, Settings []string
}

// A Service is one of a node's services. Set one field.
type Service struct {
	// Class names a Java service, to run in the node's JVM.
	Class string
	// Run runs a service in this process until ctx ends.
	Run func(ctx context.Context, serviceID int32) error
	// Program is a service in a process of its own. It is given the node's settings and aeron.cluster.service.id.
	Program peer.Program
}

// A Cluster is a set of nodes. It is for one goroutine at a time.
type Cluster struct {
	Nodes []*Node
	// Clients is the namespace for the clients' driver.
	Clients *netns.Namespace

	cfg Config
}

// The ports of each node, in the order of aeron.cluster.members.
const (
	ingressPort = 20001 + iota
	consensusPort
	logPort
	catchUpPort
	archivePort
)

// IngressChannel is what the nodes listen on by default, with the endpoints of [Cluster.IngressEndpoints].
const IngressChannel = "aeron:udp?term-length=64k"

// EgressChannel is a channel on which a client in [Cluster.Clients] can be answered.
var EgressChannel = anyPort(netns.Host(0))

func anyPort(host string) string { return "aeron:udp?endpoint=" + host + ":0" }

// Start starts a cluster, and does not wait for its election. The caller closes it.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	c := &Cluster{cfg: cfg}
	err := c.connect()
	for _, n := range c.Nodes {
		if err == nil {
			err = n.Start(ctx)
		}
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// connect makes the nodes and their network.
func (c *Cluster) connect() (err error) {
	if c.Clients, err = netns.New(); err != nil {
		return err
	}
	hosts := []*netns.Namespace{c.Clients}
	for id := range c.cfg.Members {
		n := &Node{ID: id, Dir: filepath.Join(c.cfg.Dir, fmt.Sprint("node", id)), cluster: c}
		if n.Namespace, err = netns.New(); err != nil {
			return err
		}
		c.Nodes, hosts = append(c.Nodes, n), append(hosts, n.Namespace)
	}
	return netns.Bridge(hosts...)
}

// Close kills every node.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
		n.Namespace.Close()
	}
	if c.Clients != nil {
		c.Clients.Close()
	}
}

// IngressEndpoints returns the list that clients connect with.
func (c *Cluster) IngressEndpoints() string {
	var list []string
	for _, n := range c.Nodes {
		list = append(list, fmt.Sprint(n.ID, "=", n.address(ingressPort)))
	}
	return strings.Join(list, ",")
}

// members returns the value of aeron.cluster.members.
func (c *Cluster) members() string {
	var list []string
	for _, n := range c.Nodes {
		member := strconv.Itoa(n.ID)
		for port := ingressPort; port <= archivePort; port++ {
			member += "," + n.address(port)
		}
		list = append(list, member)
	}
	return strings.Join(list, "|")
}

// Await waits until a condition holds. It fails, with the state of every node, if ctx ends or a node's program does.
func (c *Cluster) Await(ctx context.Context, what string, holds func() bool) error {
	for ; !holds(); time.Sleep(10 * time.Millisecond) {
		err := ctx.Err()
		for _, n := range c.Nodes {
			err = errors.Join(err, n.Err())
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w\n%v", what, err, c)
		}
	}
	return nil
}

// Leader waits until all nodes that run and are not isolated serve in one term, and returns their leader.
func (c *Cluster) Leader(ctx context.Context) (leader *Node, err error) {
	err = c.Await(ctx, "a leader", func() bool {
		leader, _ = c.settled()
		return leader != nil
	})
	return leader, err
}

// settled returns the leader and its state, or nil if the nodes that can reach it do not all follow it.
func (c *Cluster) settled() (leader *Node, state monitor.ClusterNode) {
	terms := map[int64]bool{}
	for _, n := range c.Nodes {
		if !n.reachable() {
			continue
		}
		s := n.State()
		if terms[s.Term] = true; !s.Serving() || len(terms) > 1 {
			return nil, state
		}
		if s.Role == "leader" {
			leader, state = n, s
		}
	}
	return leader, state
}

// Snapshot has the cluster take a snapshot, and waits until each node that can be reached has done so.
func (c *Cluster) Snapshot(ctx context.Context) error {
	before := map[*Node]int64{}
	for _, n := range c.Nodes {
		before[n] = n.State().Snapshots
	}
	askedInTerm := int64(-1) // an election can lose the request
	return c.Await(ctx, "a snapshot", func() bool {
		done := true
		for _, n := range c.Nodes {
			done = done && (!n.reachable() || n.State().Snapshots > before[n])
		}
		if leader, s := c.settled(); !done && leader != nil && s.Term != askedInTerm && leader.Toggle(ToggleSnapshot) {
			askedInTerm = s.Term
		}
		return done
	})
}

// String describes each node, and the errors that it has logged.
func (c *Cluster) String() string {
	var b strings.Builder
	for _, n := range c.Nodes {
		fmt.Fprintf(&b, "node %d: running %v, isolated %v, %+v\n", n.ID, n.Driver != nil, n.isolated, n.State())
		for _, e := range n.Errors() {
			fmt.Fprintf(&b, "\t%.1000s\n", e)
		}
	}
	return b.String()
}

//go:build interop

package interop

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/internal/testkit/nodes"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

// compiledForCluster is set by the first test that needs it. The tests do not run in parallel.
var compiledForCluster peer.Java

// clusterJava returns upstream's Java with the nodes' launcher and the classes in testdata/cluster.
func clusterJava(t *testing.T) peer.Java {
	t.Helper()
	if compiledForCluster.ClassPath == "" {
		sources := must(filepath.Glob("testdata/cluster/*.java"))(t)
		compiledForCluster = must(nodes.Compile(t.Context(), testenv.Java(t, peer.JarVar), buildDir, sources...))(t)
	}
	return compiledForCluster
}

// startCluster runs a cluster on our drivers until the test ends.
func startCluster(t *testing.T, cfg nodes.Config) *nodes.Cluster {
	t.Helper()
	testenv.Namespace(t) // ends the test where none can be made
	cfg.Dir, cfg.Java, cfg.Driver = t.TempDir(), clusterJava(t), aeronmd
	c := must(nodes.Start(patiently(t), cfg))(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c)
		}
		c.Close()
	})
	return c
}

// archiveServe returns our archive, as a program for a node.
func archiveServe() peer.Program { return peer.Native(aeronCommand, "archive", "serve") }

// javaService gives each node one service of a Java class.
func javaService(class string) func(*nodes.Node) []nodes.Service {
	return func(*nodes.Node) []nodes.Service { return []nodes.Service{{Class: class}} }
}

// goService returns a node's entry for a service that runs in the test's process.
func goService(n *nodes.Node, svc service.Service) nodes.Service {
	cfg := service.Config{Driver: aeron.Config{Dir: n.Driver.Dir, DriverTimeout: time.Minute}, Dir: n.ClusterDir()}
	cfg.Archive.Timeout = time.Minute
	return nodes.Service{Run: func(ctx context.Context, id int32) error {
		cfg.ServiceID = id
		return service.Run(ctx, svc, cfg)
	}}
}

// restartCluster kills every node before it starts any.
func restartCluster(t *testing.T, c *nodes.Cluster) {
	t.Helper()
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		check(t, n.Start(patiently(t)))
	}
}

// clusterClient returns a client of a new driver in the clients' namespace.
func clusterClient(t *testing.T, c *nodes.Cluster, settings ...string) *aeron.Client {
	return connect(t, testenv.Driver(t, aeronmd, c.Clients, settings...), aeron.Config{})
}

// sessionConfig returns the settings of a session from the clients' namespace.
func sessionConfig(c *nodes.Cluster) cluster.Config {
	return cluster.Config{IngressEndpoints: c.IngressEndpoints(), IngressChannel: nodes.IngressChannel, EgressChannel: nodes.EgressChannel, Timeout: time.Minute}
}

// caller makes requests that are safe to repeat. It repeats one only when it is told of a
// loss, and has no timeout, so a loss that went unreported would leave it waiting.
type caller struct {
	client  *aeron.Client
	cfg     cluster.Config
	session *cluster.Session

	changes, losses int // of leader, and of session
}

// call returns the first reply that answers accepts.
func (c *caller) call(ctx context.Context, request []byte, answers func(reply []byte) bool) ([]byte, error) {
	for {
		reply, err := c.try(ctx, request, answers)
		switch _, changed := errors.AsType[*cluster.LeaderChange](err); {
		case changed:
			c.changes++
		case errors.Is(err, cluster.ErrSessionLost):
			c.session, c.losses = nil, c.losses+1
		case !errors.Is(err, cluster.ErrNoReply):
			return reply, err
		}
	}
}

func (c *caller) try(ctx context.Context, request []byte, answers func(reply []byte) bool) (reply []byte, err error) {
	if c.session == nil {
		if c.session, err = cluster.Connect(ctx, c.client, c.cfg); err != nil {
			return nil, err
		}
	}
	for err = c.session.Send(ctx, request); err == nil; {
		if reply, err = c.session.Receive(ctx, reply); err == nil && answers(reply) {
			break
		}
	}
	return reply, err
}

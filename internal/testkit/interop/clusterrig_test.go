//go:build interop

package interop

import (
	"path/filepath"
	"testing"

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

// javaService gives each node one service of a Java class.
func javaService(class string) func(*nodes.Node) []nodes.Service {
	return func(*nodes.Node) []nodes.Service { return []nodes.Service{{Class: class}} }
}

//go:build interop

package interop

import (
	"testing"

	"github.com/aeron/aeron/internal/testkit/nodes"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
)

// javaAdderClient starts the client of Adder.java, and returns a function that has it add up to n and checks the sum.
func javaAdderClient(t *testing.T, c *nodes.Cluster) (addUpTo func(n int64)) {
	p := must(clusterJava(t).Program("Adder").Start(c.Clients,
		"aeron.dir="+testenv.Driver(t, aeronmd, c.Clients).Dir, "aeron.driver.timeout=60000",
		"aeron.cluster.ingress.channel="+nodes.IngressChannel, "aeron.cluster.ingress.endpoints="+c.IngressEndpoints(),
		"aeron.cluster.egress.channel="+nodes.EgressChannel))(t)
	t.Cleanup(p.Kill)
	return func(n int64) {
		t.Helper()
		if sum := must(workload.Worker{Process: p}.Call(patiently(t), "%d", n))(t)[0]; sum != n*(n+1)/2 {
			t.Fatalf("the numbers up to %d make %d", n, sum)
		}
	}
}

func TestClusterSurvivesItsLeader(t *testing.T) {
	c := startCluster(t, nodes.Config{Members: 3, Services: javaService("Adder")})
	addUpTo := javaAdderClient(t, c)
	addUpTo(100)
	must(c.Leader(patiently(t)))(t).Kill()
	// The sum is right only if the new leader holds what the old one had acknowledged.
	addUpTo(200)
}

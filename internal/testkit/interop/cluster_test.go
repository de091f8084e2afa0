//go:build interop

package interop

import (
	"strconv"
	"testing"

	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/proc"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
)

func TestClusterSurvivesItsLeader(t *testing.T) {
	java := testenv.Java(t, peer.JarVar, "testdata/Adder.java")
	ns := testenv.Namespace(t)
	var drivers [3]*peer.Driver
	var members [3]*proc.Process
	for id := range members {
		drivers[id] = testenv.Driver(t, aeronmd, ns)
		members[id] = start(t, java.Program("Adder", strconv.Itoa(id), t.TempDir()), ns, drivers[id])
	}
	client := workload.Worker{Process: start(t, java.Program("Adder"), ns, testenv.Driver(t, aeronmd, ns))}

	addUpTo := func(n int64) (leader int64) {
		reply, err := client.Call(patiently(t), "%d", n)
		if err != nil {
			for _, m := range members {
				t.Log(m.Explain(err))
			}
			t.FailNow()
		}
		if sum := reply[0]; sum != n*(n+1)/2 {
			t.Fatalf("the numbers up to %d make %d", n, sum)
		}
		return reply[1]
	}
	leader := addUpTo(100)
	members[leader].Kill()
	drivers[leader].Kill()
	// The sum is right only if the new leader holds what the old one had acknowledged.
	if next := addUpTo(200); next == leader {
		t.Fatalf("member %d still leads after its death", leader)
	}
}

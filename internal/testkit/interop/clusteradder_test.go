//go:build interop

package interop

import (
	"encoding/binary"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/internal/testkit/nodes"
	"github.com/aeron/aeron/internal/testkit/testenv"
	"github.com/aeron/aeron/internal/testkit/workload"
	"github.com/aeron/aeron/monitor"
)

// adder is the service of Adder.java, with the same messages and the same snapshot.
type adder struct{ last, sum atomic.Int64 }

func words(values ...int64) (data []byte) {
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(data, uint64(v))
	}
	return data
}

func word(data []byte, i int) int64 { return int64(binary.LittleEndian.Uint64(data[8*i:])) }

func (a *adder) OnMessage(_ *service.Cluster, s *service.Session, msg []byte) error {
	if word(msg, 0) == a.last.Load()+1 {
		a.sum.Add(a.last.Add(1))
	}
	s.Reply(words(a.last.Load(), a.sum.Load()))
	return nil
}

func (a *adder) WriteSnapshot(w io.Writer) error {
	_, err := w.Write(words(a.last.Load(), a.sum.Load()))
	return err
}

func (a *adder) ReadSnapshot(r io.Reader) error {
	state := make([]byte, 16)
	_, err := io.ReadFull(r, state)
	a.last.Store(word(state, 0))
	a.sum.Store(word(state, 1))
	return err
}

func sumUpTo(n int64) int64 { return n * (n + 1) / 2 }

// javaSum returns the sum that Adder.java shows on a node, or -1.
func javaSum(n *nodes.Node) int64 {
	list, _ := monitor.New(n.Driver.Dir).Counters()
	if i := slices.IndexFunc(list, func(c monitor.Counter) bool { return c.Label == "sum" }); i >= 0 {
		return list[i].Value
	}
	return -1
}

// javaAdderClient starts the client of Adder.java, and returns a function that has it add up to n and checks the sum.
func javaAdderClient(t *testing.T, c *nodes.Cluster) (addUpTo func(n int64)) {
	p := must(clusterJava(t).Program("Adder").Start(c.Clients,
		"aeron.dir="+testenv.Driver(t, aeronmd, c.Clients).Dir, "aeron.driver.timeout=60000",
		"aeron.cluster.ingress.channel="+nodes.IngressChannel, "aeron.cluster.ingress.endpoints="+c.IngressEndpoints(),
		"aeron.cluster.egress.channel="+nodes.EgressChannel))(t)
	t.Cleanup(p.Kill)
	return func(n int64) {
		t.Helper()
		if sum := must(workload.Worker{Process: p}.Call(patiently(t), "%d", n))(t)[0]; sum != sumUpTo(n) {
			t.Fatalf("the numbers up to %d make %d", n, sum)
		}
	}
}

// add has the service add the numbers of a range, and checks each sum. Padding makes each request that much longer.
func (c *caller) add(t *testing.T, from, to int64, padding int) {
	t.Helper()
	for ctx, n := patiently(t), from; n <= to; n++ {
		repeat := func(reply []byte) bool { return word(reply, 0) == n-1 }
		reply := must(c.call(ctx, append(words(n), make([]byte, padding)...), func(reply []byte) bool { return !repeat(reply) }))(t)
		if word(reply, 0) != n || word(reply, 1) != sumUpTo(n) {
			t.Fatalf("asked to add %d, the service has reached %d and the sum %d", n, word(reply, 0), word(reply, 1))
		}
	}
}

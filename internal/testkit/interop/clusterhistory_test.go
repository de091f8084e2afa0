//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/internal/testkit/nodes"
)

const historyClients, historyKeys = 4, 2

// operation reads a register, or else swaps its value for one that no other operation writes.
type operation struct{ client, sequence, key, value int64 }

const onlyRead = 0

// registerModel is what the cluster must seem to be: one copy of each register.
var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := make([][]porcupine.Operation, historyKeys)
		for _, op := range history {
			key := op.Input.(operation).key
			byKey[key] = append(byKey[key], op)
		}
		return byKey
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		if op := input.(operation); op.value != onlyRead {
			return output == state, op.value
		}
		return output == state, state
	},
}

// registers is the replicated service. It answers a repeated request with the first result.
type registers struct {
	mu       sync.Mutex
	state    registerState
	restored int64 // how many operations its snapshot held
}

type registerState struct {
	Values             [historyKeys]int64
	Sequences, Results [historyClients]int64 // of each client's latest operation
	Operations         int64
	Digest             int64 // of every message, with its session, position and time
}

func (r *registers) OnMessage(c *service.Cluster, session *service.Session, msg []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, op := &r.state, operation{word(msg, 0), word(msg, 1), word(msg, 2), word(msg, 3)}
	for _, v := range []int64{op.client, op.sequence, session.ID(), c.Position(), c.Time().UnixNano()} {
		s.Digest = s.Digest*1_000_003 + v
	}
	if op.sequence > s.Sequences[op.client] {
		s.Sequences[op.client], s.Results[op.client] = op.sequence, s.Values[op.key]
		if s.Operations++; op.value != onlyRead {
			s.Values[op.key] = op.value
		}
	}
	session.Reply(words(s.Sequences[op.client], s.Results[op.client]))
	return nil
}

func (r *registers) WriteSnapshot(w io.Writer) error { return json.NewEncoder(w).Encode(r.read()) }

func (r *registers) ReadSnapshot(from io.Reader) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := json.NewDecoder(from).Decode(&r.state)
	r.restored = r.state.Operations
	return err
}

func (r *registers) read() registerState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// historian is a client that makes one operation after another, and writes down when each began and ended.
type historian struct {
	caller

	done    atomic.Int64
	history []porcupine.Operation
	err     error
}

func (h *historian) run(ctx context.Context, id int, epoch time.Time, finish *atomic.Bool) {
	random := rand.New(rand.NewPCG(1, uint64(id)))
	for ; !finish.Load(); time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond) {
		op := operation{client: int64(id), sequence: h.done.Load() + 1, key: random.Int64N(historyKeys)}
		if random.IntN(3) > 0 {
			op.value = op.sequence*historyClients + op.client
		}
		began := time.Since(epoch)
		reply, err := h.call(ctx, words(op.client, op.sequence, op.key, op.value), func(reply []byte) bool { return word(reply, 0) == op.sequence })
		if h.err = err; err != nil {
			return
		}
		h.history = append(h.history, porcupine.Operation{
			ClientId: id, Input: op, Call: int64(began), Output: word(reply, 1), Return: int64(time.Since(epoch)),
		})
		h.done.Add(1)
	}
}

// historians are the concurrent clients of a cluster.
type historians struct {
	all     [historyClients]historian
	running sync.WaitGroup
	finish  atomic.Bool
	failed  atomic.Bool
}

func startHistorians(t *testing.T, c *nodes.Cluster) *historians {
	// These timeouts are short, since only they tell a client that the whole cluster has restarted.
	client, cfg := clusterClient(t, c, "aeron.image.liveness.timeout=4s"), sessionConfig(c)
	cfg.Timeout = 5 * time.Second
	hs, epoch := new(historians), time.Now()
	for id := range hs.all {
		h := &hs.all[id]
		h.client, h.cfg = client, cfg
		hs.running.Go(func() {
			if h.run(t.Context(), id, epoch, &hs.finish); h.err != nil {
				hs.failed.Store(true)
			}
		})
	}
	t.Cleanup(hs.running.Wait)
	return hs
}

// progress waits until each client has made many more operations.
func (hs *historians) progress(t *testing.T, c *nodes.Cluster, when string) {
	t.Helper()
	start := time.Now()
	var goals [historyClients]int64
	for i := range goals {
		goals[i] = hs.all[i].done.Load() + 100
	}
	for i, goal := range goals {
		check(t, c.Await(patiently(t), "operations "+when, func() bool { return hs.all[i].done.Load() >= goal || hs.failed.Load() }))
	}
	if hs.failed.Load() {
		hs.stop(t)
	}
	t.Logf("the clients carry on %s, in %v", when, time.Since(start).Round(time.Millisecond))
}

// stop lets each client finish its operation, and returns the whole history.
func (hs *historians) stop(t *testing.T) (history []porcupine.Operation) {
	t.Helper()
	hs.finish.Store(true)
	var stopped atomic.Bool
	go func() {
		hs.running.Wait()
		stopped.Store(true)
	}()
	eventually(t, "the last operations", stopped.Load)
	var err error
	for i := range hs.all {
		h := &hs.all[i]
		history, err = append(history, h.history...), errors.Join(err, h.err)
		t.Logf("client %d: %d operations, %d changes of leader, %d lost sessions", i, len(h.history), h.changes, h.losses)
	}
	check(t, err)
	return history
}

// Each node is our driver, our archive, a Go service, and a JVM for the consensus module alone.
func TestClusterStaysLinearizableThroughFaults(t *testing.T) {
	var replicas [3]*registers
	c := startCluster(t, nodes.Config{Members: len(replicas), Archive: archiveServe(), Services: func(n *nodes.Node) []nodes.Service {
		replicas[n.ID] = new(registers)
		return []nodes.Service{goService(n, replicas[n.ID])}
	}})
	leader := func() *nodes.Node { return must(c.Leader(patiently(t)))(t) }
	clients := startHistorians(t, c)
	clients.progress(t, c, "at first")

	victim := leader()
	victim.Kill()
	clients.progress(t, c, "without the first leader")
	check(t, victim.Start(patiently(t)))

	victim = c.Nodes[(leader().ID+1)%len(c.Nodes)]
	victim.Kill()
	clients.progress(t, c, "without a follower")
	check(t, victim.Start(patiently(t)))

	victim = leader()
	check(t, victim.Isolate(true))
	clients.progress(t, c, "while the leader is cut off")
	check(t, victim.Isolate(false))
	leader()

	check(t, c.Snapshot(patiently(t)))
	clients.progress(t, c, "after a snapshot")
	restartCluster(t, c)
	clients.progress(t, c, "after a restart of all")

	history := clients.stop(t)
	check(t, c.Await(patiently(t), "equal replicas", func() bool {
		first := replicas[0].read()
		return first.Operations == int64(len(history)) && !slices.ContainsFunc(replicas[:], func(r *registers) bool { return r.read() != first })
	}))
	for id, r := range replicas {
		if r.restored == 0 || r.restored >= int64(len(history)) {
			t.Errorf("node %d restored %d of %d operations from its snapshot", id, r.restored, len(history))
		}
	}
	if !porcupine.CheckOperations(registerModel, history) {
		t.Fatalf("the history of %d operations is not linearizable", len(history))
	}

	// The check must be able to fail: here a client's first operation sees what its last write will leave.
	for _, op := range clients.all[0].history {
		if value := op.Input.(operation).value; value != onlyRead {
			history[0].Output = value
		}
	}
	if porcupine.CheckOperations(registerModel, history) {
		t.Fatal("a history that was falsified passes too")
	}
}

//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster"
	"github.com/aeron/aeron/internal/testkit/nodes"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/monitor"
)

// Upstream's consensus modules and services run on our drivers and archives, and serve its client and ours.
func TestClusterSurvivesItsLeader(t *testing.T) {
	c := startCluster(t, nodes.Config{Members: 3, Archive: archiveServe(), Services: javaService("Adder")})
	addUpTo := javaAdderClient(t, c)
	addUpTo(100)

	leader := must(c.Leader(patiently(t)))(t)
	follower := c.Nodes[(leader.ID+1)%len(c.Nodes)]
	ours := &caller{client: clusterClient(t, c), cfg: sessionConfig(c)}
	ours.cfg.IngressEndpoints = strings.Split(c.IngressEndpoints(), ",")[follower.ID] // so it must be redirected
	ours.add(t, 101, 150, 0)
	ours.cfg = sessionConfig(c)

	leader = must(c.Leader(patiently(t)))(t)
	leader.Kill()
	// The sum is right only if the new leader holds what the old one had acknowledged.
	ours.add(t, 151, 200, 0)
	if id, _ := ours.session.Leader(); int(id) == leader.ID || ours.changes+ours.losses == 0 {
		t.Fatalf("member %d is dead; our client follows %d, and reported %d changes", leader.ID, id, ours.changes)
	}
	addUpTo(250)

	check(t, leader.Start(patiently(t)))
	check(t, c.Await(patiently(t), "the old leader to catch up", func() bool { return javaSum(leader) == sumUpTo(250) }))
}

func TestClusterClientWithAJavaService(t *testing.T) {
	c := startCluster(t, nodes.Config{Members: 1, Archive: archiveServe(), Services: javaService("Adder"), Settings: []string{
		"aeron.cluster.authenticator.supplier=io.aeron.samples.archive.SampleAuthenticatorSupplier",
		"aeron.cluster.authorisation.service.supplier=ALLOW_ALL",
		"aeron.cluster.ingress.ipc.allowed=true",
		"aeron.cluster.session.timeout=3s",
	}})
	client, cfg := clusterClient(t, c), sessionConfig(c)
	if _, err := cluster.Connect(patiently(t), client, cfg); !errors.Is(err, cluster.ErrUnauthorized) {
		t.Fatalf("without credentials: %v", err)
	}

	cfg.Credentials, cfg.KeepAliveInterval = []byte("admin:adminC"), 100*time.Millisecond
	cfg.OnChallenge = func(_ context.Context, challenge []byte) ([]byte, error) {
		if string(challenge) != "challenge!" {
			t.Errorf("the challenge is %q", challenge)
		}
		return []byte("admin:CSadmin"), nil
	}
	remote := &caller{client: client, cfg: cfg}
	remote.add(t, 1, 50, 5000) // in fragments

	// A stall of the machine can time any session out, so a step that loses the remote one is repeated.
	last := int64(50) // that has been added
	withRemote := func(step func() error) {
		t.Helper()
		for ctx := patiently(t); ; {
			last++
			remote.add(t, last, last, 0)
			if err := step(); ctx.Err() != nil || !errors.Is(err, cluster.ErrSessionLost) && !aeron.Retryable(err) {
				check(t, err)
				return
			}
		}
	}
	withRemote(func() error { return remote.session.Snapshot(patiently(t)) })
	check(t, c.Await(patiently(t), "the snapshot", func() bool { return c.Nodes[0].State().Snapshots > 0 }))

	ipc := connect(t, c.Nodes[0].Driver, aeron.Config{})
	withRemote(func() error {
		local := &caller{client: ipc, cfg: cluster.Config{IngressChannel: "aeron:ipc", Credentials: []byte("admin:admin"), KeepAliveInterval: time.Hour}}
		last++
		local.add(t, last, last, 0)
		if _, err := local.session.Receive(patiently(t), nil); !errors.Is(err, cluster.ErrSessionLost) || !strings.Contains(err.Error(), "TIMEOUT") {
			t.Fatalf("a session without keep-alives: %v", err)
		}

		// The remote session has been idle for longer, and only its keep-alives can have saved it.
		claim, err := remote.session.TryClaim(8)
		if err != nil {
			return err
		}
		copy(claim.Bytes(), words(last+1))
		if err := claim.Commit(); err != nil {
			return err
		}
		reply, err := remote.session.Receive(patiently(t), nil)
		if err == nil && word(reply, 1) != sumUpTo(last+1) {
			t.Fatalf("the sum is %d", word(reply, 1))
		}
		return err
	})
}

func TestClusterJavaClientWithAGoService(t *testing.T) {
	c := startCluster(t, nodes.Config{Members: 1, Archive: archiveServe(), Services: func(n *nodes.Node) []nodes.Service {
		return []nodes.Service{goService(n, new(adder))}
	}})
	javaAdderClient(t, c)(100)

	session := must(cluster.Connect(patiently(t), clusterClient(t, c), sessionConfig(c)))(t)
	if err := session.Snapshot(patiently(t)); !errors.Is(err, cluster.ErrUnauthorized) {
		t.Fatalf("with upstream's default authorization: %v", err)
	}

	dir := "aeron.dir=" + c.Nodes[0].Driver.Dir
	var report struct{ Nodes []monitor.ClusterNode }
	check(t, json.Unmarshal(must(peer.Native(aeronCommand, "cluster", "--json")(dir).Output())(t), &report))
	if n := report.Nodes[0]; n.Role != "leader" || !n.Serving() || n.Term != 0 || n.CommitPosition < 100*64 || len(n.Services) != 1 {
		t.Fatalf("aeron cluster shows %+v", n)
	}
	// The doctor may find other things amiss on a loaded machine, so its exit code is not checked.
	if out, _ := peer.Native(aeronCommand, "doctor")(dir).Output(); !strings.Contains(string(out), "cluster 0: leader in term 0, committed to ") {
		t.Fatalf("aeron doctor shows\n%s", out)
	}
}

// The nodes change language when they restart, so each reads the other's snapshot. Ingress is multicast.
func TestClusterMixesGoAndJavaServices(t *testing.T) {
	const ingress = nodes.IngressChannel + "|endpoint=239.255.0.1:20000|interface=192.0.2.0/24"
	var (
		inJava = []bool{true, false, false}
		adders [3]*adder
	)
	c := startCluster(t, nodes.Config{
		Members: 3, Archive: archiveServe(), Settings: []string{"aeron.cluster.ingress.channel=" + ingress},
		Services: func(n *nodes.Node) []nodes.Service {
			if adders[n.ID] = new(adder); inJava[n.ID] {
				return javaService("Adder")(n)
			}
			return []nodes.Service{goService(n, adders[n.ID])}
		},
	})
	allReach := func(last int64) {
		t.Helper()
		check(t, c.Await(patiently(t), "equal sums", func() bool {
			return !slices.ContainsFunc(c.Nodes, func(n *nodes.Node) bool {
				return n.Driver != nil && max(javaSum(n), adders[n.ID].sum.Load()) != sumUpTo(last)
			})
		}))
	}
	ours := &caller{client: clusterClient(t, c), cfg: sessionConfig(c)}
	ours.cfg.IngressEndpoints, ours.cfg.IngressChannel = "", ingress
	ours.add(t, 1, 50, 0)
	check(t, c.Snapshot(patiently(t)))
	ours.add(t, 51, 100, 0)
	allReach(100)

	must(c.Leader(patiently(t)))(t).Kill()
	ours.add(t, 101, 150, 0)
	allReach(150)

	check(t, ours.session.Close())
	ours.session, inJava = nil, []bool{false, true, true}
	restartCluster(t, c)
	ours.add(t, 151, 200, 0)
	allReach(200)
}

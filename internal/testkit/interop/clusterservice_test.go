//go:build interop

package interop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/service"
	"github.com/aeron/aeron/internal/testkit/nodes"
	"github.com/aeron/aeron/internal/testkit/peer"
	"github.com/aeron/aeron/internal/testkit/testenv"
)

// diary is a service that needs no client. Service 0 keeps a timer going, and sends a message at each tick.
// Every service writes down all that it is told.
type diary struct {
	id int32

	mu        sync.Mutex
	entries   []string
	restored  int   // how many entries came from a snapshot
	failure   error // if set, the next timer returns it
	unwritten bool  // the next snapshot fails
}

const tickTimer, cancelledTimer = 1, 2

func (d *diary) note(c *service.Cluster, format string, args ...any) {
	d.with(func() {
		d.entries = append(d.entries, fmt.Sprintf("%s at %d, %v", fmt.Sprintf(format, args...), c.Position(), c.Time()))
	})
}

func (d *diary) with(fn func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fn()
}

func (d *diary) read() (entries []string) {
	d.with(func() { entries = slices.Clone(d.entries) })
	return entries
}

func (d *diary) OnMessage(*service.Cluster, *service.Session, []byte) error { return nil }

func (d *diary) OnNewTerm(c *service.Cluster, _ int32) error {
	if d.id == 0 && len(d.read()) == 0 {
		c.ScheduleTimer(cancelledTimer, c.Time().Add(time.Hour))
		c.CancelTimer(cancelledTimer)
		c.ScheduleTimer(tickTimer, c.Time())
	}
	d.note(c, "term %d", c.Term())
	return nil
}

func (d *diary) OnTimer(c *service.Cluster, id int64) (err error) {
	d.note(c, "timer %d", id)
	if d.with(func() { err = d.failure }); err != nil || d.id != 0 {
		return err
	}
	c.ScheduleTimer(tickTimer, c.Time().Add(10*time.Millisecond))
	return c.Send(fmt.Appendf(nil, "ping %d", c.Position()))
}

func (d *diary) OnServiceMessage(c *service.Cluster, from int32, msg []byte) error {
	d.note(c, "%.20s of %d bytes from %d", msg, len(msg), from)
	if d.id == 1 && from == 0 {
		return c.Send([]byte("pong" + strings.Repeat(".", 3000))) // in fragments
	}
	return nil
}

func (d *diary) WriteSnapshot(w io.Writer) (err error) {
	d.with(func() {
		if err = json.NewEncoder(w).Encode(d.entries); d.unwritten {
			d.unwritten, err = false, errors.New("out of ink")
		}
	})
	return err
}

func (d *diary) ReadSnapshot(r io.Reader) (err error) {
	d.with(func() { err, d.restored = json.NewDecoder(r).Decode(&d.entries), len(d.entries) })
	return err
}

// diaries holds the latest services of each node, and how each has ended.
type diaries struct {
	of    [3][2]*diary
	ended [3][2]chan error
}

func (all *diaries) services(n *nodes.Node) (list []nodes.Service) {
	cfg := service.Config{Driver: aeron.Config{Dir: n.Driver.Dir, DriverTimeout: time.Minute}, Dir: n.ClusterDir()}
	cfg.Archive.Timeout = time.Minute
	for id := range int32(2) {
		d, ended, cfg := &diary{id: id}, make(chan error, 1), cfg
		all.of[n.ID][id], all.ended[n.ID][id], cfg.ServiceID = d, ended, id
		list = append(list, nodes.Service{Run: func(ctx context.Context, _ int32) error {
			err := service.Run(ctx, d, cfg)
			ended <- err
			return err
		}})
	}
	return list
}

// agree waits until every service has gone some way past where the furthest is now, and compares them.
func (all *diaries) agree(t *testing.T, c *nodes.Cluster) []string {
	t.Helper()
	must(c.Leader(patiently(t)))(t)
	var list []*diary
	length := 0
	for _, n := range c.Nodes {
		if n.Driver != nil {
			list = append(list, all.of[n.ID][:]...)
			length = max(length, len(all.of[n.ID][0].read())+30)
		}
	}
	check(t, c.Await(patiently(t), "more entries", func() bool {
		return !slices.ContainsFunc(list, func(d *diary) bool { return len(d.read()) < length })
	}))
	first := list[0].read()[:length]
	for _, d := range list {
		if got := d.read()[:length]; !slices.Equal(got, first) {
			t.Fatalf("services differ:\n%q\n%q", first, got)
		}
	}
	return first
}

func (all *diaries) end(t *testing.T, node, id int) error {
	t.Helper()
	select {
	case err := <-all.ended[node][id]:
		return err
	case <-patiently(t).Done():
		t.Fatalf("service %d of node %d goes on", id, node)
		return nil
	}
}

// checkExchanges requires one ping for each timer, and one pong for each ping, but for those under way.
func checkExchanges(t *testing.T, entries []string) {
	t.Helper()
	var timers []string // their positions
	pings, pongs := 0, 0
	for _, e := range entries {
		switch words := strings.Fields(e); {
		case words[0] == "term":
		case strings.HasPrefix(e, "timer 1 "):
			timers = append(timers, strings.TrimSuffix(words[3], ","))
		case pings < len(timers) && strings.HasPrefix(e, "ping "+timers[pings]+" ") && strings.Contains(e, " from 0 "):
			pings++
		case pongs < pings && words[0][:4] == "pong" && strings.Contains(e, " of 3004 bytes from 1 "):
			pongs++
		default:
			t.Fatalf("%q is out of turn in %q", e, entries)
		}
	}
	if pongs == 0 {
		t.Fatalf("no exchange is complete in %q", entries)
	}
}

func TestClusterServicesShareTimersAndMessages(t *testing.T) {
	var all diaries
	c := startCluster(t, nodes.Config{Members: 3, Services: all.services})
	all.agree(t, c)
	check(t, c.Snapshot(patiently(t)))
	all.agree(t, c)

	// A service that fails stops its consensus module, and that the other service.
	leader, failure := must(c.Leader(patiently(t)))(t), errors.New("out of paper")
	d := all.of[leader.ID][1]
	d.with(func() { d.failure = failure })
	if err := all.end(t, leader.ID, 1); !errors.Is(err, failure) {
		t.Fatalf("the service that failed ends with %v", err)
	}
	if err := all.end(t, leader.ID, 0); !errors.Is(err, service.ErrConsensusLost) {
		t.Fatalf("the other service ends with %v", err)
	}
	leader.Kill()
	all.agree(t, c)

	check(t, leader.Start(patiently(t)))
	checkExchanges(t, all.agree(t, c))
	d = all.of[leader.ID][0]
	d.with(func() {
		if d.restored == 0 {
			t.Error("the restarted node read no snapshot")
		}
	})
}

func TestClusterServiceOutlivesAFailedSnapshotAndShutsDown(t *testing.T) {
	var all diaries
	c := startCluster(t, nodes.Config{Members: 1, Services: all.services})
	n := must(c.Leader(patiently(t)))(t)
	d := all.of[0][1]
	d.with(func() { d.unwritten = true })
	check(t, c.Await(patiently(t), "the toggle", func() bool { return n.Toggle(nodes.ToggleSnapshot) }))
	check(t, c.Await(patiently(t), "the snapshot's error", func() bool { return strings.Contains(strings.Join(n.Errors(), ""), "out of ink") }))
	all.agree(t, c)

	eventually(t, "the toggle", func() bool { return n.Toggle(nodes.ToggleShutdown) })
	check(t, errors.Join(all.end(t, 0, 0), all.end(t, 0, 1)))
	before := all.of[0][0].read()
	eventually(t, "the consensus module's end", func() bool { return strings.Contains(n.Err().Error(), "java") })
	n.Kill()

	check(t, n.Start(patiently(t)))
	after := all.agree(t, c)
	checkExchanges(t, after)
	d = all.of[0][0]
	d.with(func() {
		if d.restored == 0 || len(after) < d.restored || !slices.Equal(after[:d.restored], before[:d.restored]) {
			t.Errorf("restored %d of %d entries", d.restored, len(before))
		}
	})
}

// TestClusterExample runs the key-value store, and so package node on our driver and archive.
func TestClusterExample(t *testing.T) {
	jar, kv, tmp := testenv.Java(t, peer.JarVar).ClassPath, filepath.Join(t.TempDir(), "kv"), t.TempDir()
	if out, err := exec.Command("go", "build", "-o", kv, "github.com/aeron/aeron/examples/kv").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Setenv("TMPDIR", tmp)
	p := must(peer.Native(kv, "-jar", jar).Start(testenv.Namespace(t)))(t)
	t.Cleanup(p.Kill)
	ask := func(command, want string) {
		t.Helper()
		check(t, p.WriteLine(command))
		for line := ""; line != want; {
			line = strings.TrimPrefix(must(p.ReadLine(patiently(t)))(t), "> ")
			if strings.HasPrefix(line, "error") && strings.HasPrefix(command, "get") {
				check(t, p.WriteLine(command)) // a leader that has just started closes every session
			} else if strings.HasPrefix(line, "error") || line == "not found" {
				t.Fatal(p.Explain(fmt.Errorf("%q is answered %q", command, line)))
			}
		}
	}
	ask("put a first", "ok")
	ask("stop 0", "ok")
	ask("get a", "first")
	ask("put b second", "ok")
	ask("start 0", "ok")
	ask("stop 1", "ok")
	ask("get b", "second") // only if node 0 has caught up

	check(t, must(os.FindProcess(p.Pid()))(t).Signal(os.Interrupt))
	eventually(t, "the example's end", func() bool { return p.Err() != nil })
	if left := must(os.ReadDir(tmp))(t); !errors.Is(p.Err(), io.EOF) || len(left) > 0 {
		t.Errorf("the example ends with %v, and leaves %v", p.Err(), left)
	}
}

package service

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/markfile"
	"github.com/aeron/aeron/internal/sbe"
	"github.com/aeron/aeron/internal/version"
)

const (
	markVersion     = 3 << 8
	markOffMemberID = 64

	slowCycle, slowSnapshot = 100 * time.Millisecond, time.Second
)

// longWait is how long the service may be held up before that is logged. It is a variable for tests.
var longWait = 10 * time.Second

// monitor shows operators how the service fares, in the logger, the mark file and upstream's counters.
type monitor struct {
	cfg               *Config
	mark              *markfile.File
	errors            *aeron.Counter
	cycles, snapshots durations

	epoch     time.Time
	busySince atomic.Int64 // the start of the current cycle, since epoch, or 0 outside one
	wait      atomic.Pointer[wait]
}

// wait is something that holds the service up.
type wait struct {
	what  string
	since time.Duration
}

// durations counts how long something has taken at most, and how often it was slow.
type durations struct {
	longest, slow *aeron.Counter
	threshold     time.Duration
}

func (d *durations) add(took time.Duration) {
	if int64(took) > d.longest.Get() {
		d.longest.Set(int64(took))
	}
	if took > d.threshold {
		d.slow.Add(1)
	}
}

func newMonitor(ctx context.Context, cfg *Config, client *aeron.Client) (_ *monitor, err error) {
	m := &monitor{cfg: cfg, epoch: time.Now(), cycles: durations{threshold: slowCycle}, snapshots: durations{threshold: slowSnapshot}}
	key := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(cfg.ClusterID)), uint32(cfg.ServiceID))
	ids := fmt.Sprintf(" - clusterId=%d serviceId=%d", cfg.ClusterID, cfg.ServiceID)
	for _, c := range []struct {
		counter **aeron.Counter
		typeID  int32
		label   string
	}{
		{&m.errors, counters.TypeClusterServiceErrors, "Cluster Container Errors" + ids + " " + version.Label()},
		{&m.cycles.longest, counters.TypeClusterServiceMaxCycle, "Cluster container max cycle time in ns" + ids},
		{&m.cycles.slow, counters.TypeClusterServiceSlowCycles, "Cluster container work cycle time exceeded count: threshold=" + slowCycle.String() + ids},
		{&m.snapshots.longest, counters.TypeClusterServiceMaxSnapshot, "Clustered service max snapshot duration in ns" + ids},
		{&m.snapshots.slow, counters.TypeClusterServiceSlowSnapshots, "Clustered service max snapshot duration exceeded count: threshold=" + slowSnapshot.String() + ids},
	} {
		if *c.counter, err = client.AddCounter(ctx, c.typeID, key, c.label); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(cfg.Dir, 0o755); err != nil {
		return nil, err
	}
	path := filepath.Join(cfg.Dir, fmt.Sprintf("cluster-mark-service-%d.dat", cfg.ServiceID))
	if m.mark, err = markfile.Create(path, markHeader(cfg, client.Dir()), markVersion); err != nil {
		return nil, err
	}
	return m, nil
}

func markHeader(cfg *Config, driverDir string) []byte {
	var (
		later, container, none  = int32(0), int32(2), int32(codec.None)
		headerLength, logLength = int32(markfile.HeaderLength), int32(markfile.ErrorLogLength)
		unset, noTerm           = int64(0), int64(codec.None)
		empty                   string
	)
	c := sbe.Schema{ID: 110, Version: 2}.Encoder(nil, 200)
	c.I32(&later, &container)
	c.I64(&unset, &unset, &unset, &noTerm)
	c.I32(new(cmp.Or(cfg.Archive.RequestStreamID, 10)), &cfg.ServiceStreamID, &cfg.ConsensusStreamID, &none, &none, &cfg.ServiceID)
	c.I32(&headerLength, &logLength, &cfg.ClusterID)
	for range 13 { // the block has 128 bytes
		c.I32(&later)
	}
	c.Text(&driverDir, &cfg.ControlChannel, &empty, &cfg.Name, &empty, &empty)
	return c.Encoded(true)
}

func (m *monitor) close() { m.mark.Close() }

func (m *monitor) setMemberID(id int32) { m.mark.SetInt32(markOffMemberID, id) }

// record adds an error to the mark file's log.
func (m *monitor) record(err error) {
	m.errors.Add(1)
	m.mark.Record(err.Error())
}

// warn reports an error that the service outlives.
func (m *monitor) warn(err error) {
	m.record(err)
	m.cfg.Logger.Warn("cluster service: error", "service", m.cfg.Name, "error", err)
}

func (m *monitor) beginCycle() time.Duration {
	now := time.Since(m.epoch)
	m.busySince.Store(int64(now))
	return now
}

func (m *monitor) endCycle(start time.Duration) {
	m.busySince.Store(0)
	m.cycles.add(time.Since(m.epoch) - start)
}

// waitFor says what the service is waiting for, until done is called.
func (m *monitor) waitFor(what string) (done func()) {
	outer := m.wait.Swap(&wait{what, time.Since(m.epoch)})
	return func() { m.wait.Store(outer) }
}

// watch keeps the mark file fresh, and logs what has held the service up for long.
func (m *monitor) watch(ctx context.Context) {
	ticker := time.NewTicker(min(time.Second, longWait))
	defer ticker.Stop()
	for logged := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			m.mark.Touch(now)
		}
		w := m.wait.Load()
		if since := m.busySince.Load(); w == nil && since != 0 {
			w = &wait{"the service's handler to return", time.Duration(since)}
		}
		if now := time.Since(m.epoch); w != nil && now-max(w.since, logged) >= longWait {
			logged = now
			m.cfg.Logger.Warn("cluster service: still waiting", "service", m.cfg.Name, "for", w.what, "waited", (now - w.since).Round(time.Second))
		}
	}
}

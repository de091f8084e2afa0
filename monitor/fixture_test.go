package monitor

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/shm"
)

const (
	termLength = 64 << 10
	window     = termLength / 2
)

// fixture is a driver's directory that a test puts in any state, with no driver to move it on.
type fixture struct {
	testing.TB
	*cnc.Owned
	dir    string
	nextID int64
}

func newFixture(tb testing.TB, dir string) *fixture {
	f := &fixture{TB: tb, dir: dir, nextID: 100}
	var err error
	f.Owned, err = cnc.Create(dir, cnc.Params{
		ToDriverLength: 1024 + 768, ToClientsLength: 1024 + 128, CounterValuesLength: 1 << 20, ErrorLogLength: 4096, Perm: 0o600,
	}, time.Now().UnixMilli())
	f.check(err)
	tb.Cleanup(func() { _ = f.Mapping.Unmap() })
	f.check(os.WriteFile(filepath.Join(dir, lossreport.FileName), make([]byte, 4096), 0o600))
	f.beat(0)
	return f
}

// beat stores a heartbeat of the given age. One of 0 stays fresh however slowly the test runs.
func (f *fixture) beat(age time.Duration) {
	if age == 0 {
		age = -time.Hour
	}
	f.Ready(time.Now().Add(-age).UnixMilli())
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) counter(spec counters.Spec, value int64) counters.Counter {
	spec.Value = value
	c, err := f.Allocator.Allocate(clock.Now{}, spec)
	f.check(err)
	return c
}

func (f *fixture) client(name string, pid int) int64 {
	f.nextID++
	spec := counters.HeartbeatSpec(f.nextID, 0)
	spec.Label += counters.ClientInfo{Name: name, PID: pid}.LabelSuffix()
	f.counter(spec, time.Now().UnixMilli())
	return f.nextID
}

type fixtureLog struct {
	counters.Stream
	*logbuf.Log
}

func (f *fixture) log(folder, channel string, initialTermID int32, position int64) fixtureLog {
	f.nextID++
	f.check(os.MkdirAll(filepath.Join(f.dir, folder), 0o700))
	m, err := shm.Create(filepath.Join(f.dir, folder, strconv.FormatInt(f.nextID, 10)+".logbuffer"), logbuf.FileLength(termLength, 4096), 0o600)
	f.check(err)
	f.Cleanup(func() { _ = m.Unmap() })
	l, err := logbuf.Init(m.Bytes(), m, logbuf.Params{
		RegistrationID: f.nextID, SessionID: 5, StreamID: 10, InitialTermID: initialTermID, Position: position,
		TermLength: termLength, MTU: 1408, PageSize: 4096, Window: window,
	})
	f.check(err)
	return fixtureLog{counters.Stream{RegistrationID: f.nextID, SessionID: 5, StreamID: 10, Channel: channel}, l}
}

// publication leaves its pub-pos counter stale, as a sleeping driver does.
func (f *fixture) publication(channel string, position, limit int64) fixtureLog {
	l, owner := f.log("publications", channel, 1, position), f.client("writer", 1)
	l.SetConnected(true)
	f.counter(l.PublisherPosition(owner, false), 0)
	f.counter(l.Spec(counters.TypePublisherLimit, owner), limit)
	return l
}

// send makes l a UDP publication, and returns its sender's limit.
func (f *fixture) send(l fixtureLog, position, limit int64) counters.Counter {
	f.counter(l.Spec(counters.TypeSenderPosition, 0), position)
	return f.counter(l.Spec(counters.TypeSenderLimit, 0), limit)
}

func (f *fixture) image(channel string, initialTermID int32, position int64) fixtureLog {
	l := f.log("images", channel, initialTermID, 0)
	f.counter(l.Spec(counters.TypeReceiverHWM, 0), position)
	f.counter(l.Spec(counters.TypeReceiverPosition, 0), position)
	return l
}

func (f *fixture) subscriber(l fixtureLog, name string, position int64) {
	owner, s := f.client(name, 2), l.Stream
	s.RegistrationID, s.Channel = owner+1000, "spelled differently"
	f.counter(s.SubscriberPosition(owner, l.Stream.RegistrationID, 0), position)
}

func (f *fixture) snapshot() *Snapshot {
	f.Helper()
	s, err := New(f.dir).Snapshot()
	f.check(err)
	return s
}

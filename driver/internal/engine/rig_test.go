package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/home"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/broadcast"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
)

// rig steps a driver on a fake clock, and plays upstream clients by writing
// their commands and reading the events.
type rig struct {
	testing.TB
	engine  *Engine
	clock   clock.Fake
	network quietNetwork
	hosts   map[string]string
	file    *cnc.File
	inbox   *broadcast.Receiver
	events  []command.Event
	beating map[int64]bool // the clients that keep their heartbeat going
	client  int64          // the one that sends a command which names none
}

const tick = 100 * time.Millisecond

func newRig(tb testing.TB, cfg settings.Config) *rig {
	tb.Helper()
	cfg.ThreadingMode, cfg.DeleteDirOnShutdown, cfg.TimerInterval = settings.Invoker, true, tick
	cfg.TermLength, cfg.IPCTermLength = logbuf.MinTermLength, logbuf.MinTermLength
	r := &rig{
		TB: tb, network: quietNetwork{bound: map[uint16]*quietSocket{}}, beating: map[int64]bool{},
		hosts: map[string]string{"localhost": "127.0.0.1"},
	}
	cfg.LookupHost = func(_ context.Context, host string) ([]netip.Addr, error) {
		addr, err := netip.ParseAddr(r.hosts[host])
		return []netip.Addr{addr}, err
	}
	s, err := settings.Resolve(cfg)
	r.check(err)
	dir, err := os.MkdirTemp(filepath.Dir(cnc.DefaultDir()), "aeron-test-")
	r.check(err)
	r.engine, err = Start(context.Background(), dir, s, World{Clock: &r.clock, Network: &r.network, Seed: 1, Inline: true})
	r.check(err)
	r.file, err = cnc.Open(dir, true)
	r.check(err)
	tb.Cleanup(func() {
		r.check(errors.Join(r.engine.Abort(), r.file.Mapping.Unmap(), os.RemoveAll(dir)))
		if len(r.network.bound) > 0 {
			tb.Errorf("%d sockets stay open", len(r.network.bound))
		}
	})
	r.inbox, err = broadcast.NewReceiver(r.file.ToClients)
	r.check(err)
	r.client = r.newClient()
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newClient() int64 {
	id := r.file.ToDriver.NextCorrelationID()
	r.beating[id] = true
	return id
}

// post writes a command without letting the driver run, and returns its correlation id.
func (r *rig) post(c command.Command) int64 {
	r.Helper()
	c.ClientID, c.CorrelationID = cmp.Or(c.ClientID, r.client), cmp.Or(c.CorrelationID, r.file.ToDriver.NextCorrelationID())
	r.check(r.file.ToDriver.Write(int32(c.Type), c.Append(nil)))
	return c.CorrelationID
}

// settle steps the driver until it has nothing to do, and collects its events.
func (r *rig) settle() {
	r.Helper()
	for idle := 0; idle < 2; idle++ {
		work, err := r.engine.DoWork()
		r.check(err)
		if work > 0 {
			idle = -1
		}
		_, err = r.inbox.Receive(func(typeID int32, payload []byte) {
			e, err := command.DecodeEvent(typeID, payload)
			r.check(err)
			r.events = append(r.events, e)
		}, 1<<30)
		r.check(err)
	}
}

// pass lets time go by, a tick at a time.
func (r *rig) pass(d time.Duration) {
	r.Helper()
	for ; d > 0; d -= tick {
		r.clock.Advance(min(d, tick))
		for id := range r.beating {
			if heartbeat, ok := r.file.Counters.Find(counters.TypeClientHeartbeat, id); ok {
				heartbeat.Set(r.clock.Now().WallMs)
			}
		}
		r.settle()
	}
}

// reply returns the answer to a command.
func (r *rig) reply(id int64) command.Event {
	r.Helper()
	r.settle()
	for _, e := range slices.Backward(r.events) {
		if e.CorrelationID == id {
			return e
		}
	}
	r.Fatalf("command %d has no answer", id)
	return command.Event{}
}

// do carries out a command that must succeed.
func (r *rig) do(c command.Command) command.Event {
	r.Helper()
	e := r.reply(r.post(c))
	if e.Type == command.OnError {
		r.Fatalf("command %#x on %q failed: %s", c.Type, c.Channel, e.Message)
	}
	return e
}

// refuses checks that a command fails with code and a message holding text.
func (r *rig) refuses(c command.Command, code command.ErrorCode, text string) {
	r.Helper()
	if e := r.reply(r.post(c)); e.Type != command.OnError || e.Code != code || !strings.Contains(e.Message, text) {
		r.Errorf("command %#x on %q gave event %#x, code %d, %q; want code %d and %q", c.Type, c.Channel, e.Type, e.Code, e.Message, code, text)
	}
}

func pub(channel string, streamID int32) command.Command {
	return command.Command{Type: command.AddPublication, Channel: channel, StreamID: streamID}
}

func exclusive(channel string, streamID int32) command.Command {
	return command.Command{Type: command.AddExclusivePublication, Channel: channel, StreamID: streamID}
}

func sub(channel string, streamID int32) command.Command {
	return command.Command{Type: command.AddSubscription, Channel: channel, StreamID: streamID}
}

// on returns a command about the resource that an earlier command added.
func on(added command.Event, t command.Type, channel string) command.Command {
	return command.Command{Type: t, RegistrationID: added.CorrelationID, Channel: channel}
}

// expect checks the types of the events since its last call, and returns them.
func (r *rig) expect(want ...command.EventType) []command.Event {
	r.Helper()
	events := r.take()
	got := make([]command.EventType, len(events))
	for i, e := range events {
		got[i] = e.Type
	}
	if !slices.Equal(got, want) {
		r.Fatalf("got the events %#x, want %#x", got, want)
	}
	return events
}

func (r *rig) take() []command.Event {
	r.settle()
	events := r.events
	r.events = nil
	return events
}

// images returns the image events of one type since the last take.
func (r *rig) images(t command.EventType) []command.Event {
	return slices.DeleteFunc(r.take(), func(e command.Event) bool { return e.Type != t })
}

func (r *rig) counter(id int32) counters.Counter {
	r.Helper()
	c, err := r.file.Counters.Counter(id)
	r.check(err)
	return c
}

func (r *rig) system(id counters.SystemID) int64 { return r.counter(int32(id)).Get() }

func (r *rig) open(path string) *logbuf.Log {
	r.Helper()
	log, err := logbuf.Open(path, true)
	r.check(err)
	r.Cleanup(func() { r.check(log.Mapping().Unmap()) })
	return log
}

// reserve moves a log's tail on, within its first term, as a publisher does
// before it writes.
func reserve(log *logbuf.Log, bytes int64) {
	b := log.Mapping().Bytes()
	b.AddInt64(len(b)-logbuf.MetadataLength, bytes)
}

func (r *rig) errorLog() []errlog.Entry {
	r.Helper()
	entries, err := errlog.Read(r.file.ErrorLog)
	r.check(err)
	return entries
}

// leftovers lists the logs, sockets and counters that the driver holds for clients.
func (r *rig) leftovers() (all []string) {
	for id := range r.file.Counters.All() {
		if r.counter(id).OwnerID() != counters.NoOwner {
			all = append(all, r.file.Counters.Label(id))
		}
	}
	for _, dir := range []string{home.Publications, home.Images} {
		logs, err := filepath.Glob(filepath.Join(r.engine.Dir(), dir, "*"))
		r.check(err)
		all = append(all, logs...)
	}
	for port := range r.network.bound {
		all = append(all, fmt.Sprint("port ", port))
	}
	return all
}

// checkFreed lets every client fall silent, and checks that nothing outlives them.
func (r *rig) checkFreed() {
	r.Helper()
	clear(r.beating)
	for range 60 {
		if r.pass(time.Second); len(r.leftovers()) == 0 {
			return
		}
	}
	r.Fatalf("the driver still holds %q", r.leftovers())
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// quietNetwork has sockets that send nowhere, and hear only what a test gives them.
type quietNetwork struct {
	bound map[uint16]*quietSocket
	next  uint16
}

func (n *quietNetwork) Open(o udp.Options) (udp.Socket, error) {
	port := o.Bind.Port()
	for port == 0 || o.Bind.Port() == 0 && n.bound[port] != nil {
		n.next++
		port = 1<<15 | n.next
	}
	if n.bound[port] != nil {
		return nil, errors.New("bind: Address already in use")
	}
	n.bound[port] = &quietSocket{network: n, addr: netip.AddrPortFrom(o.Bind.Addr(), port)}
	return n.bound[port], nil
}

type quietSocket struct {
	network *quietNetwork
	addr    netip.AddrPort
	poller  *agent.Poller
	handler agent.Handler
	waiting []udp.Datagram
	sentTo  map[netip.AddrPort]bool
}

func (s *quietSocket) LocalAddr() netip.AddrPort { return s.addr }

func (s *quietSocket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	if s.sentTo == nil {
		s.sentTo = map[netip.AddrPort]bool{}
	}
	s.sentTo[to] = true
	return len(datagrams), nil
}

func (s *quietSocket) Receive(*udp.Batch) []udp.Datagram {
	datagrams := s.waiting
	s.waiting = nil
	return datagrams
}

func (s *quietSocket) Watch(p *agent.Poller, h agent.Handler) error {
	s.poller, s.handler = p, h
	return nil
}

func (s *quietSocket) Close() error {
	delete(s.network.bound, s.addr.Port())
	return nil
}

func (s *quietSocket) hear(frame []byte) {
	s.waiting = append(s.waiting, udp.Datagram{Data: frame, From: netip.MustParseAddrPort("127.0.0.1:9")})
	s.poller.Post(s.handler)
}

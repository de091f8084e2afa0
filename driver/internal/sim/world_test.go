package sim

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/engine"
	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/broadcast"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/cnc"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/errlog"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
)

const (
	streamID = 10

	// silence is how long a peer may go unheard. It is shorter than the default, to keep runs short.
	silence = 2 * time.Second

	// The clock moves by a step that doubles while nothing happens.
	minStep = 20 * time.Microsecond
	maxStep = 20 * time.Millisecond
)

// quickSettings have short timeouts and small windows, and defaultSettings those that users get.
var (
	quickSettings = resolveOnce(settings.Config{
		TimerInterval: 50 * time.Millisecond, StatusMessageTimeout: 50 * time.Millisecond,
		ImageLivenessTimeout: silence, ConnectionTimeout: silence, FlowControlReceiverTimeout: silence,
		PublicationLinger: silence, ReceiverWindow: 64 << 10,
	})
	defaultSettings = resolveOnce(settings.Config{})
)

func resolveOnce(c settings.Config) func() *settings.Resolved {
	return sync.OnceValue(func() *settings.Resolved {
		c.ThreadingMode, c.ClientLivenessTimeout, c.UnblockTimeout = settings.Invoker, time.Hour, 2*time.Hour
		c.SkipStorageChecks, c.SocketRcvBuf, c.SocketSndBuf = true, settings.Zero, settings.Zero
		s := must(settings.Resolve(c))
		// These are below what users may set, and make a driver cheap to start.
		s.CommandBufferLength, s.BroadcastBufferLength = 4<<10+768, 16<<10+128
		s.CountersBufferLength, s.ErrorBufferLength, s.LossReportLength = 16<<10, 4<<10, 4<<10
		return s
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// world is some hosts, the network between them, and the time.
type world struct {
	*testing.T
	settings *settings.Resolved
	rand     *rand.Rand
	clock    clock.Fake
	network  *simnet.Network
	hosts    []*host
	dir      string
	step     time.Duration

	security map[counters.SecurityID]int64 // summed over the drivers that have stopped

	applications func() int // runs in every step, and reports its work
}

func newWorld(t *testing.T, seed uint64, hosts int, s *settings.Resolved) *world {
	w := &world{T: t, settings: s, rand: rand.New(rand.NewPCG(seed, 0)), step: minStep, applications: func() int { return 0 }}
	w.network = simnet.New(&w.clock, w.rand)
	w.dir = must(os.MkdirTemp(filepath.Dir(cnc.DefaultDir()), "aeron-sim-"))
	t.Cleanup(func() {
		for _, h := range w.hosts {
			h.kill()
		}
		os.RemoveAll(w.dir)
	})
	for i := range hosts {
		w.hosts = append(w.hosts, &host{world: w, addr: netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 1)})})
		w.hosts[i].start()
	}
	return w
}

func (w *world) now() clock.Mono { return w.clock.Now().Mono }

func (w *world) tick() {
	work := w.network.Deliver()
	for _, h := range w.hosts {
		if h.engine != nil {
			must(h.engine.DoWork())
			work += must(h.events.Receive(h.onEvent, 100))
		}
	}
	if busy := w.applications() > 0; busy {
		w.step = minStep
	} else if work == 0 {
		w.step = min(2*w.step, maxStep)
	}
	w.clock.Advance(max(min(w.step, w.network.Next().Sub(w.now())), minStep))
}

func (w *world) run(d time.Duration) {
	for end := w.now().Add(d); w.now() < end; {
		w.tick()
	}
}

// await runs until done, which must come within a simulated minute.
func (w *world) await(what string, done func() bool) {
	w.Helper()
	for end := w.now().Add(time.Minute); !done(); w.tick() {
		if w.now() > end {
			for _, h := range w.hosts {
				if h.engine != nil {
					w.Log(h.describe())
				}
			}
			w.Fatalf("timed out waiting until %s", what)
		}
	}
}

// host is a driver and its one client. The client speaks the control protocol itself, because the
// real one keeps goroutines and real timers.
type host struct {
	*world
	addr       netip.Addr
	engine     *engine.Engine // nil while the driver is stopped
	file       *cnc.File
	events     *broadcast.Receiver
	clientID   int64
	replies    map[int64]command.Event
	onImage    map[int64]func(command.Event) // by subscription
	mappings   []*shm.Mapping
	onDatagram func(udp.Datagram) // if not nil, sees all that the driver receives
	old        bool               // its receiver knows nothing of slices
	logged     strings.Builder
}

// tap shows a host the datagrams that its driver receives.
type tap struct {
	udp.Network
	host *host
}

func (t tap) Open(o udp.Options) (udp.Socket, error) {
	s, err := t.Network.Open(o)
	return tappedSocket{oldSocket{s, t.host}, t.host}, err
}

type tappedSocket struct {
	udp.Socket
	host *host
}

func (s tappedSocket) Unwrap() udp.Socket { return s.Socket }

func (s tappedSocket) Receive(b *udp.Batch) []udp.Datagram {
	datagrams := s.Socket.Receive(b)
	if see := s.host.onDatagram; see != nil {
		for _, d := range datagrams {
			see(d)
		}
	}
	return datagrams
}

func (h *host) start() {
	dir := must(os.MkdirTemp(h.dir, "driver-"))
	s := *h.settings
	h.logged.Reset()
	s.Logger = slog.New(slog.NewTextHandler(&h.logged, nil))
	surroundings := engine.World{
		Clock: &h.clock, Network: h.network.Host(h.addr), Seed: h.rand.Uint64(), Inline: true,
		Tap: func(n udp.Network) udp.Network { return tap{n, h} },
	}
	if s.Secure() {
		h.secure(&s, &surroundings)
	}
	h.engine = must(engine.Start(h.Context(), dir, &s, surroundings))
	h.file = must(cnc.Open(dir, true))
	h.events, h.clientID = must(broadcast.NewReceiver(h.file.ToClients)), h.file.ToDriver.NextCorrelationID()
	h.replies, h.onImage = map[int64]command.Event{}, map[int64]func(command.Event){}
	h.mappings = []*shm.Mapping{h.file.Mapping}
}

func (h *host) kill() {
	if h.engine == nil {
		return
	}
	if err := h.engine.Abort(); err != nil {
		h.Error(err)
	}
	h.release()
}

// release checks what a driver that has stopped left behind, and unmaps it.
func (h *host) release() {
	if entries := must(errlog.Read(h.file.ErrorLog)); len(entries) > 0 {
		h.Errorf("%s logged %+v", h.addr, entries)
	}
	if n := h.count(counters.InvalidPackets); n > 0 {
		h.Errorf("%s got %d invalid packets", h.addr, n)
	}
	h.tallySecurity()
	for _, m := range h.mappings {
		if err := m.Unmap(); err != nil {
			h.Error(err)
		}
	}
	h.engine = nil
}

// shutdown stops the driver without a wait, and returns what it reported.
func (h *host) shutdown() error {
	ctx, cancel := context.WithCancel(h.Context())
	cancel()
	err := h.engine.Shutdown(ctx)
	h.release()
	return err
}

func (h *host) count(id counters.SystemID) int64 {
	n, _ := h.file.Counters.SystemValue(id)
	return n
}

func (h *host) onEvent(typeID int32, payload []byte) {
	switch e := must(command.DecodeEvent(typeID, payload)); e.Type {
	case command.OnAvailableImage, command.OnUnavailableImage:
		if handle := h.onImage[e.SubscriptionID]; handle != nil {
			handle(e)
		}
	case command.OnError:
		h.Fatalf("%s refused a command: %s", h.addr, e.Message)
	default:
		h.replies[e.CorrelationID] = e
	}
}

// post sends a command and returns its id.
func (h *host) post(c command.Command) int64 {
	c.ClientID, c.CorrelationID, c.StreamID = h.clientID, h.file.ToDriver.NextCorrelationID(), streamID
	if err := h.file.ToDriver.Write(int32(c.Type), c.Append(nil)); err != nil {
		h.Fatal(err)
	}
	h.step = minStep
	return c.CorrelationID
}

func (h *host) reply(id int64) command.Event {
	h.await("the driver replies", func() bool { return h.replies[id].Type != 0 })
	return h.replies[id]
}

func (h *host) open(path string) (*logbuf.Log, logbuf.Counters) {
	log := must(logbuf.Open(path, true))
	h.mappings = append(h.mappings, log.Mapping())
	return log, logbuf.Counters{Values: h.file.Counters.Values(), Mapping: h.file.Mapping}
}

func (h *host) newReader(e command.Event) *logbuf.Reader {
	log, values := h.open(e.LogPath)
	return must(logbuf.NewReader(log, values, e.CounterID, bell.Silent{}))
}

// idle reports whether the driver has freed the counters of every stream.
func (h *host) idle() bool { return h.idleBut() }

// idleBut is idle, but allows counters of the given types.
func (h *host) idleBut(except ...int32) bool {
	if h.engine == nil {
		return true
	}
	for _, typeID := range h.file.Counters.All() {
		if typeID != counters.TypeSystem && typeID != counters.TypeSecurity && typeID != counters.TypeClientHeartbeat &&
			!slices.Contains(except, typeID) {
			return false
		}
	}
	return true
}

// checkNoLogs checks that an idle driver has deleted its logs.
func (h *host) checkNoLogs() {
	if h.engine == nil {
		return
	}
	for _, folder := range []string{"publications", "images"} {
		if left := must(os.ReadDir(filepath.Join(h.engine.Dir(), folder))); len(left) > 0 {
			h.Fatalf("%s has kept %v", h.addr, left)
		}
	}
}

func (h *host) describe() string {
	text := h.addr.String()
	for id, typeID := range h.file.Counters.All() {
		if value := must(h.file.Counters.Counter(id)).Get(); value != 0 || typeID != counters.TypeSystem {
			text += fmt.Sprintf("\n%14d %.70s", value, h.file.Counters.Label(id))
		}
	}
	return text
}

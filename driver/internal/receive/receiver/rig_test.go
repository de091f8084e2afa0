package receiver

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/congestion"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/wire"
)

const (
	termLength = 64 << 10
	window     = termLength / 2
	endpointID = 1
	moment     = 10 * time.Microsecond
)

var (
	here, there = netip.MustParseAddrPort("10.0.0.1:4000"), netip.MustParseAddrPort("10.0.0.2:5000")
	ours        = wire.Stream{SessionID: 7, StreamID: 8}
	setup       = wire.Setup{Stream: ours, InitialTermID: 100, TermID: 100, TermLength: termLength, MTU: 1408}
	geometry    = logbuf.NewGeometry(setup.InitialTermID, termLength)
	defaults    = sync.OnceValues(func() (*settings.Resolved, error) { return settings.Resolve(settings.Config{}) })
)

// rig is a receiver between a mock sender and a mock conductor, with one subscriber.
type rig struct {
	testing.TB
	*Receiver
	clock   clock.Fake
	network *simnet.Network
	table   *counters.Allocator
	peer    udp.Socket
	events  []Event
	errors  []error

	log    *logbuf.Log
	reader *logbuf.Reader
	losses shm.Buffer
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRig(tb testing.TB) *rig {
	r := &rig{TB: tb, table: counters.NewHeap(64, 0), losses: shm.Heap(1024)}
	random, poller := rand.New(rand.NewPCG(1, 1)), must(agent.NewPoller())
	tb.Cleanup(func() { poller.Close() })
	r.network = simnet.New(&r.clock, random)
	r.peer = r.socket(there)
	r.Receiver = must(New(Config{
		Poller: poller, Settings: must(defaults()), System: must(r.table.AllocateSystem()), Ringer: bell.Silent{}, Rand: random,
		Emit:  func(e Event) { r.events = append(r.events, e) },
		Error: func(err error) { r.errors = append(r.errors, err) },
	}))
	r.Do(OpenEndpoint{ID: endpointID})
	r.Do(AddTransport{Endpoint: endpointID, ID: 1, Socket: r.socket(here)})
	r.Do(Subscribe{Endpoint: endpointID, StreamID: ours.StreamID})
	r.run(moment)
	return r
}

func (r *rig) socket(at netip.AddrPort) udp.Socket {
	return must(r.network.Host(at.Addr()).Open(udp.Options{Bind: at}))
}

func (r *rig) run(d time.Duration) { r.network.Run(&r.clock, r.config.Poller, r.Receiver, d) }

func (r *rig) send(datagrams ...[]byte) {
	must(r.peer.Send(here, datagrams))
	r.run(moment)
}

func (r *rig) counter() counters.Counter {
	return must(r.table.Allocate(r.clock.Now(), counters.Spec{}))
}

func (r *rig) count(id counters.SystemID) int64 { return r.config.System[id].Get() }

// connect sets up an image, and returns r.
func (r *rig) connect(options ...func(*netimage.Config)) *rig {
	r.send(setup.Append(nil))
	if len(r.events) != 1 {
		r.Fatalf("a setup caused %v", r.events)
	}
	r.events = nil
	r.log = must(logbuf.Init(shm.Heap(logbuf.FileLength(termLength, 4096)), nil, logbuf.Params{
		Kind: logbuf.KindImage, SessionID: ours.SessionID, StreamID: ours.StreamID,
		InitialTermID: setup.InitialTermID, TermLength: termLength, MTU: 1408, PageSize: 4096,
	}))
	c := netimage.Config{
		ID: 2, Setup: setup, Log: r.log, Subscribers: r.log.Consumers(r.table.Values()),
		Counters:   netimage.Counters{HighWaterMark: r.counter(), Position: r.counter(), NAKsSent: r.counter()},
		Loss:       lossreport.NewWriter(r.losses).Recorder(lossreport.Stream{}),
		Congestion: congestion.Config{MaxWindow: window}, NAKDelay: time.Microsecond, Reliable: true, Rejoin: true,
	}
	for _, option := range options {
		option(&c)
	}
	position := r.counter().ID()
	c.Subscribers.Join(position, 0)
	r.reader = must(logbuf.NewReader(r.log, logbuf.Counters{Values: r.table.Values()}, position, bell.Silent{}))
	r.Do(AddImage{Endpoint: endpointID, Config: c})
	r.run(moment)
	return r
}

// read returns the position that each waiting message says it was sent at, or -1 for a loss.
func (r *rig) read() (positions []int64) {
	for {
		var m logbuf.Message
		switch ok, lost, err := r.reader.Take(&m); {
		case err != nil:
			r.Fatal(err)
		case lost > 0:
			positions = append(positions, -1)
		case !ok:
			return positions
		default:
			positions = append(positions, int64(binary.LittleEndian.Uint64(append(m.Data, make([]byte, 8)...))))
		}
	}
}

// heard returns the frames of one kind that the mock sender has received, and drops the rest.
func heard[F any](s udp.Socket, parse func([]byte) (F, bool)) (frames []F) {
	for _, d := range s.Receive(nil) {
		if f, ok := parse(d.Data); ok {
			frames = append(frames, f)
		}
	}
	return frames
}

func dataAt(position int64) wire.Data {
	return wire.Data{Stream: ours, TermID: geometry.TermID(position), TermOffset: int32(geometry.TermOffset(position))}
}

func heartbeat(position int64) []byte { return dataAt(position).AppendHeartbeat(nil) }

// frames returns a datagram of messages with the given frame lengths. Each holds its own position.
func frames(position int64, lengths ...int) (b []byte) {
	for _, length := range lengths {
		frame := binary.LittleEndian.AppendUint64(heartbeat(position), uint64(position))
		binary.LittleEndian.PutUint32(frame, uint32(length))
		b = append(append(b, frame...), make([]byte, length-len(frame))...)
		position += int64(length)
	}
	return b
}

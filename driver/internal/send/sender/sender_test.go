package sender

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/driver/internal/send/netpub"
	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/wire"
)

const (
	termLength = 64 << 10
	window     = termLength / 2
	endpointID = 1
	pubID      = 2
	moment     = 10 * time.Microsecond
)

var (
	here, there = netip.MustParseAddrPort("10.0.0.1:4000"), netip.MustParseAddrPort("10.0.0.2:5000")
	elsewhere   = netip.MustParseAddrPort("10.0.0.3:5000")
	ours        = wire.Stream{SessionID: 7, StreamID: 8}
	unpaced     = settings.Config{NoPacing: true} // the mock receiver answers no probes
	defaults    = sync.OnceValues(func() (*settings.Resolved, error) { return settings.Resolve(unpaced) })
)

// rig is a sender between a mock receiver and a mock conductor, with one publisher.
type rig struct {
	*Sender
	clock   clock.Fake
	network *simnet.Network
	peer    udp.Socket
	events  []Event
	errors  []error

	counters netpub.Counters
	log      *logbuf.Log
	flow     *logbuf.Flow
	writer   *logbuf.Writer
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func newRig(t *testing.T, mode Mode) *rig {
	r, table, poller := &rig{}, counters.NewHeap(64, 0), must(agent.NewPoller())
	t.Cleanup(func() { poller.Close() })
	r.network = simnet.New(&r.clock, rand.New(rand.NewPCG(1, 1)))
	r.peer = r.socket(there)
	r.Sender = must(New(Config{
		Poller: poller, Settings: must(defaults()), System: must(table.AllocateSystem()), Ringer: bell.Silent{},
		Emit:  func(e Event) { r.events = append(r.events, e) },
		Error: func(err error) { r.errors = append(r.errors, err) },
	}))
	counter := func() counters.Counter { return must(table.Allocate(r.clock.Now(), counters.Spec{})) }
	r.counters = netpub.Counters{
		PublisherPosition: counter(), PublisherLimit: counter(), SenderPosition: counter(), SenderLimit: counter(),
		BackPressure: counter(), NAKsReceived: counter(),
	}
	r.log = must(logbuf.Init(shm.Heap(logbuf.FileLength(termLength, 4096)), nil, logbuf.Params{
		SessionID: ours.SessionID, StreamID: ours.StreamID, TermLength: termLength, MTU: 1408, PageSize: 4096,
		Window: window, Network: true,
	}))
	limit := r.counters.PublisherLimit.ID()
	r.flow = r.log.Flow(table.Values(), limit, logbuf.DriverTag, bell.Silent{})
	r.flow.Join(r.counters.SenderPosition.ID(), 0)
	r.writer = logbuf.NewWriter(logbuf.WriterConfig{
		Log: r.log, Counters: logbuf.Counters{Values: table.Values()}, LimitID: limit, Tag: logbuf.TagOf(1), RunsFlow: true, Ringer: bell.Silent{},
	})
	r.Do(OpenEndpoint{ID: endpointID, Socket: r.socket(here), Mode: mode, Remote: there})
	r.Do(AddPublication{Endpoint: endpointID, Config: netpub.Config{
		ID: pubID, Stream: ours, Log: r.log, Flow: r.flow, Counters: r.counters, Group: mode == Manual || mode == Dynamic,
		FlowControl: flow.Config{ResendWindows: 16}, MaxResend: 16, Linger: 5 * time.Second, SignalEndOfStream: true,
	}})
	r.run(moment)
	return r
}

func (r *rig) socket(at netip.AddrPort) udp.Socket {
	return must(r.network.Host(at.Addr()).Open(udp.Options{Bind: at}))
}

func (r *rig) run(d time.Duration) { r.network.Run(&r.clock, r.config.Poller, r.Sender, d) }

func (r *rig) send(datagrams ...[]byte) {
	must(r.peer.Send(here, datagrams))
	r.run(moment)
}

func (r *rig) count(id counters.SystemID) int64 { return r.config.System[id].Get() }

func status(position int64, window int32) wire.Status {
	return wire.Status{
		Stream: ours, TermID: int32(position / termLength), TermOffset: int32(position % termLength),
		Window: window, ReceiverID: wire.ExactReceiverID(0),
	}
}

func (r *rig) connect() *rig {
	r.send(status(0, window).Append(nil))
	return r
}

// offer publishes messages that make frames of the given lengths.
func (r *rig) offer(lengths ...int) {
	for _, length := range lengths {
		must(r.writer.Offer(make([]byte, length-wire.DataHeaderLength)))
	}
	r.run(moment)
}

// piece is a data datagram or, with a length of 0, a heartbeat.
type piece struct{ offset, length int32 }

func heard(s udp.Socket) (pieces []piece, last wire.Data) {
	for _, d := range s.Receive(nil) {
		var data wire.Data
		if kind, _ := wire.TypeOf(d.Data); kind <= wire.TypeData && wire.ParseData(d.Data, &data) {
			pieces, last = append(pieces, piece{data.TermOffset, min(data.Span, int32(len(d.Data)))}), data
		}
	}
	return pieces, last
}

func (r *rig) pieces() []piece {
	pieces, _ := heard(r.peer)
	return pieces
}

func TestSetupRepeatsUntilAnswered(t *testing.T) {
	r := newRig(t, Fixed)
	r.run(time.Second)
	all := r.peer.Receive(nil)
	for _, d := range all {
		setup, _ := wire.ParseSetup(d.Data)
		expect(t, "setup", setup, wire.Setup{Stream: ours, TermLength: termLength, MTU: 1408, Extended: true})
	}
	if len(all) < 10 || len(all) > 15 {
		t.Fatalf("%d setups in a second", len(all))
	}
	expect(t, "reason", r.log.Reason(), logbuf.ReasonSetupUnanswered)

	r.connect().run(150 * time.Millisecond)
	expect(t, "connected", r.log.Connected(), true)
	expect(t, "frames", len(r.peer.Receive(nil)), 1)
	addr, _, _ := r.counters.SenderLimit.Receiver()
	expect(t, "limiter", addr, there)

	r.run(6 * time.Second)
	expect(t, "reason", r.log.Reason(), logbuf.ReasonReceiverLost)
	expect(t, "limit", r.writer.Limit(), 0)
	expect(t, "event", r.events[0], Event(Silent{Endpoint: endpointID}))
}

func TestDatagramsKeepToFramesAndTheWindow(t *testing.T) {
	r := newRig(t, Fixed)
	r.send(status(0, 3000).Append(nil))
	r.offer(1024, 384, 64, 1408, 1408)
	expect(t, "sent", r.pieces(), []piece{{0, 1408}, {1408, 64}, {1472, 1408}})
	expect(t, "back pressure", r.counters.BackPressure.Get(), 1)
	r.send(status(2880, 3000).Append(nil))
	expect(t, "with room", r.pieces(), []piece{{2880, 1408}})

	claim := must(r.writer.TryClaim(1000))
	expect(t, "abort", claim.Finish(false), nil)
	r.offer(64)
	expect(t, "padding", r.pieces(), []piece{{4288, 32}, {5344, 64}})
}

func TestHeartbeatsAreQuickUntilAllIsDelivered(t *testing.T) {
	r := newRig(t, Fixed).connect()
	r.offer(64)
	r.run(5 * time.Millisecond)
	expect(t, "sent", r.pieces(), []piece{{0, 64}, {64, 0}, {64, 0}})
	expect(t, "delivered", r.flow.Delivered(), 0)
	r.send(status(64, window).Append(nil))
	expect(t, "delivered", r.flow.Delivered(), 64)
	r.run(90 * time.Millisecond)
	expect(t, "afterwards", r.pieces(), nil)
}

func nak(offset, length int32) []byte {
	return wire.NAK{Stream: ours, TermOffset: offset, Length: length}.Append(nil)
}

func TestOnlySoundNAKsAreServed(t *testing.T) {
	r := newRig(t, Fixed).connect()
	r.offer(1024, 1024, 1024)
	r.pieces()
	r.send(nak(1024, 1<<31-1), nak(2048, 1024))
	expect(t, "repair", r.pieces(), []piece{{1024, 1024}, {2048, 1024}})

	bad := [][]byte{nak(0, -1), nak(-32, 64), nak(8, 64), nak(termLength, 64), nak(0, 64)[:20], status(0, -1).Append(nil), {9}}
	r.send(bad...)
	r.send(nak(32, 1024), nak(4096, 64), nak(0, 0), wire.NAK{Stream: ours, TermID: -1, Length: 64}.Append(nil))
	r.send(status(termLength, window).Append(nil))
	expect(t, "repair", r.pieces(), nil)
	expect(t, "counts", []int64{r.count(counters.InvalidPackets), r.count(counters.StatusMessagesRejected), r.count(counters.RetransmitsSent)},
		[]int64{int64(len(bad)), 1, 1})
}

func TestShortSendsLoseNothing(t *testing.T) {
	r := newRig(t, Fixed).connect()
	r.network.ShortSend = 0.5
	var want []piece
	for i := range int32(20) {
		must(r.writer.Offer(make([]byte, 1376)))
		want = append(want, piece{i * 1408, 1408})
	}
	r.run(10 * time.Millisecond)
	expect(t, "sent", r.pieces()[:20], want)
}

func TestFailingDestinationHoldsNobodyUp(t *testing.T) {
	r := newRig(t, Manual)
	expect(t, "reason", r.log.Reason(), logbuf.ReasonNoDestination)
	r.network.Refuse = func(to netip.AddrPort) error {
		if to == elsewhere {
			return errors.New("unreachable")
		}
		return nil
	}
	r.Do(AddDestination{Endpoint: endpointID, ID: 5, Addr: elsewhere})
	r.Do(AddDestination{Endpoint: endpointID, ID: 6, Addr: there})
	r.connect().offer(1408, 1408)
	r.offer(1408, 64)
	expect(t, "sent", r.pieces(), []piece{{0, 1408}, {1408, 1408}, {2816, 1408}, {4224, 64}})
	expect(t, "errors", len(r.errors), 1)

	rejection := wire.Error{Stream: ours, ReceiverID: wire.ExactReceiverID(0), Text: []byte("no")}
	r.send(rejection.Append(nil), rejection.Append(nil))
	expect(t, "events", r.events, []Event{Rejected{ID: pubID, Destination: 6, Source: there, Frame: rejection}})
	expect(t, "reason", r.log.Reason(), logbuf.ReasonRejected)
}

func TestDynamicDestinationsComeAndGo(t *testing.T) {
	r := newRig(t, Dynamic)
	other := r.socket(elsewhere)
	must(other.Send(here, [][]byte{wire.Status{WantsSetup: true, ReceiverID: 9}.Append(nil)}))
	r.connect().offer(64)
	pieces, _ := heard(other)
	expect(t, "sent", pieces, []piece{{0, 64}})
	for range 7 {
		r.connect().run(time.Second)
	}
	heard(other)
	r.pieces()
	r.offer(64)
	expect(t, "to the silent one", len(other.Receive(nil)), 0)
	expect(t, "to the other", r.pieces(), []piece{{64, 64}})
}

func TestResponsePublicationWaitsToBeAsked(t *testing.T) {
	r := newRig(t, Response)
	r.run(time.Second)
	expect(t, "frames", len(r.peer.Receive(nil)), 0)
	r.send(wire.Status{Stream: ours, WantsSetup: true}.Append(nil))
	r.run(10 * time.Millisecond)
	_, ok := wire.ParseSetup(r.peer.Receive(nil)[0].Data)
	expect(t, "setup", ok, true)
	r.connect().connect()
	expect(t, "events", r.events, []Event{ResponseConnected{ID: pubID}})
}

func TestAnotherAddressCannotTakeAResponseStreamThatIsAnswered(t *testing.T) {
	r, request := newRig(t, Response), wire.Status{Stream: ours, WantsSetup: true}.Append(nil)
	r.send(request)
	r.connect()
	other := r.socket(elsewhere)
	must(other.Send(here, [][]byte{request}))
	r.run(moment)
	r.offer(64)
	expect(t, "to the requester", r.pieces(), []piece{{0, 64}})
	expect(t, "to the other address", len(other.Receive(nil)), 0)

	r.run(time.Second)
	must(other.Send(here, [][]byte{request}))
	r.run(moment)
	other.Receive(nil)
	r.offer(64)
	moved, _ := heard(other)
	expect(t, "once the requester is silent", moved, []piece{{64, 64}})
}

// The receiver is like upstream's, on a long path that drops all data.
func TestFutileRepairsAreOneDatagramWhenPaced(t *testing.T) {
	r := newRig(t, Fixed)
	r.env.Settings = must(settings.Resolve(settings.Config{}))
	// ask asks for the first datagram for a while, answers probes, and returns the data that came.
	ask := func(d time.Duration) (offsets []int32) {
		const rtt = 20 * time.Millisecond
		for ; d > 0; d -= rtt {
			datagrams := r.peer.Receive(nil)
			replies := [][]byte{status(0, 16*1024).Append(nil), nak(0, 1024)}
			for _, d := range datagrams {
				var data wire.Data
				if kind, _ := wire.TypeOf(d.Data); kind == wire.TypeRTT {
					probe, _ := wire.ParseRTT(d.Data)
					replies = append(replies, wire.RTT{Stream: ours, Timestamp: probe.Timestamp, ReceiverID: status(0, 0).ReceiverID}.Append(nil))
				} else if wire.ParseData(d.Data, &data) && data.Span > 0 {
					offsets = append(offsets, data.TermOffset)
				}
			}
			r.run(rtt)
			r.send(replies...)
		}
		return offsets
	}
	r.send(status(0, 16*1024).Append(nil))
	r.offer(slices.Repeat([]int{1024}, 20)...)
	ask(3 * time.Second)
	expect(t, "the offsets that are repaired", slices.Compact(ask(time.Second)), []int32{0})
}

func TestPublicationDrainsAndLingers(t *testing.T) {
	r := newRig(t, Fixed)
	r.send(status(0, 1024).Append(nil))
	r.offer(1024, 1024)
	r.Do(Drain{ID: pubID})
	r.run(time.Second)
	_, last := heard(r.peer)
	expect(t, "ended with data unsent", last.EndOfStream || r.events != nil, false)

	r.send(status(1024, 1024).Append(nil))
	r.run(time.Second)
	_, last = heard(r.peer)
	expect(t, "heartbeat", last, wire.Data{Stream: ours, TermOffset: 2048, EndOfStream: true})
	r.send(nak(1024, 1024))
	expect(t, "repair", r.pieces(), []piece{{1024, 1024}})
	expect(t, "events", r.events, []Event{Drained{ID: pubID}})

	farewell := status(2048, 1024)
	farewell.EndOfStream = true
	r.send(farewell.Append(nil))
	expect(t, "events", r.events, []Event{Drained{ID: pubID}, Settled{ID: pubID}, Done{ID: pubID}})
	expect(t, "delivered", r.flow.Delivered(), 2048)
}

func TestRevokeDoesNotDrain(t *testing.T) {
	r := newRig(t, Fixed)
	r.send(status(0, 1024).Append(nil))
	r.offer(1024, 1024)
	r.Do(Revoke{ID: pubID})
	r.run(moment)
	_, last := heard(r.peer)
	expect(t, "heartbeat", last, wire.Data{Stream: ours, TermOffset: 1024, EndOfStream: true, Revoked: true})
	expect(t, "connected", r.log.Connected(), false)
}

// FuzzControlFrames sends any datagrams, each after a one-byte length, to a live publication. It
// must answer with nothing but well-formed frames.
func FuzzControlFrames(f *testing.F) {
	var script []byte
	for _, d := range [][]byte{
		nak(1024, 4096), status(1024, 9999).Append(nil), wire.RTT{Stream: ours, WantsReply: true}.Append(nil),
		wire.Error{Stream: ours}.Append(nil), wire.ResponseSetup{Stream: ours}.Append(nil),
	} {
		script = append(append(script, byte(len(d))), d...)
	}
	f.Add(script)
	f.Fuzz(func(t *testing.T, script []byte) {
		r := newRig(t, Dynamic).connect()
		r.offer(1024, 64, 1408, 96)
		for len(script) > 0 {
			n := min(int(script[0]), len(script)-1)
			r.send(script[1 : 1+n])
			script = script[1+n:]
		}
		r.run(20 * time.Millisecond)
		for _, d := range r.peer.Receive(nil) {
			kind, ok := wire.TypeOf(d.Data)
			if kind <= wire.TypeData {
				ok = wire.ParseData(d.Data, new(wire.Data))
			}
			if !ok || int(binary.LittleEndian.Uint32(d.Data)) > len(d.Data) {
				t.Fatalf("sent %x", d.Data)
			}
		}
	})
}

func TestLossBehindTheLongestPaddingIsRepaired(t *testing.T) {
	const (
		longest = termLength/8 + wire.DataHeaderLength
		padding = termLength/8 + 128 // less than the fragments of the longest message take
		lost    = termLength - padding + 64 - window
	)
	r := newRig(t, Fixed).connect()
	for position := 0; position < termLength-padding; position += 64 {
		r.offer(64)
		r.send(status(int64(min(position, lost)), window).Append(nil))
	}
	r.offer(longest)
	expect(t, "position", r.counters.SenderPosition.Get(), termLength)
	r.pieces()
	r.send(nak(lost, 128), status(lost, window).Append(nil))
	expect(t, "status messages rejected", r.count(counters.StatusMessagesRejected), 0)
	expect(t, "repair", r.pieces(), []piece{{lost, 128}})
}

package receiver

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/lossreport"
	"github.com/aeron/aeron/internal/wire"
)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func nak(position int64, length int32) wire.NAK {
	d := dataAt(position)
	return wire.NAK{Stream: ours, TermID: d.TermID, TermOffset: d.TermOffset, Length: length}
}

func (r *rig) lastStatus() (position, edge int64, s wire.Status) {
	r.Helper()
	all := heard(r.peer, wire.ParseStatus)
	if all == nil {
		r.Fatal("no status message")
	}
	s = all[len(all)-1]
	position = geometry.Position(s.TermID, s.TermOffset)
	return position, position + int64(s.Window), s
}

func TestLateJoinerAsksForASetupOnceASecond(t *testing.T) {
	r := newRig(t)
	r.send(frames(0, 64), heartbeat(64), wire.Data{Stream: wire.Stream{StreamID: 99}}.AppendHeartbeat(nil))
	asked := heard(r.peer, wire.ParseStatus)
	if len(asked) != 1 || !asked[0].WantsSetup || asked[0].Stream != ours {
		t.Fatalf("got %+v", asked)
	}
	r.run(holdTime)
	r.send(heartbeat(64))
	expect(t, "after a second", heard(r.peer, wire.ParseStatus), asked)
}

func TestWindowFollowsTheSubscriberAndPositionTheData(t *testing.T) {
	r := newRig(t).connect()
	position, edge, _ := r.lastStatus()
	expect(t, "at first", []int64{position, edge}, []int64{0, window})

	r.send(frames(0, 1024))
	r.run(5 * time.Millisecond)
	position, edge, _ = r.lastStatus()
	expect(t, "with data unread", []int64{position, edge}, []int64{1024, window})

	for p := int64(1024); p <= window; p += 1024 {
		r.send(frames(p, 1024))
	}
	expect(t, "overruns", r.count(counters.FlowControlOverRuns), 1)
	expect(t, "messages", len(r.read()), window/1024)
	r.run(time.Millisecond)
	position, edge, _ = r.lastStatus()
	expect(t, "with data read", []int64{position, edge}, []int64{window, 2 * window})
}

func TestNoEarlierLapShowsThroughAGap(t *testing.T) {
	r := newRig(t).connect()
	for p := int64(0); p < 10*termLength; p += 2048 {
		r.send(frames(p+1024, 512, 512))
		expect(t, "behind a gap", r.read(), nil)
		r.send(frames(p, 512))
		expect(t, "with half of it filled", r.read(), []int64{p})
		r.send(frames(p, 512, 512, 512)) // cut differently, so only its middle is new
		expect(t, "with all of it filled", r.read(), []int64{p + 512, p + 1024, p + 1536})
	}
}

func TestAllGapsAreAskedForAndTheRestOfOneAgain(t *testing.T) {
	r := newRig(t).connect()
	r.send(frames(256, 256), frames(1024, 256), heartbeat(2048))
	expect(t, "NAKs", heard(r.peer, wire.ParseNAK), []wire.NAK{nak(0, 256), nak(512, 512), nak(1280, 768)})

	r.send(frames(0, 256), frames(512, 256), frames(1280, 768))
	r.run(250 * time.Millisecond)
	expect(t, "repeats", heard(r.peer, wire.ParseNAK), slices.Repeat([]wire.NAK{nak(768, 256)}, 2))
	r.send(frames(768, 256))
	expect(t, "messages", r.read(), []int64{0, 256, 512, 768, 1024, 1280})
	report := must(lossreport.Read(r.losses))[0]
	expect(t, "loss report", []int64{report.Count, report.Bytes}, []int64{3, 256 + 512 + 768})
}

func TestNAKsRepeatAfterTheMeasuredRoundTrip(t *testing.T) {
	r := newRig(t).connect()
	r.send(heartbeat(64))
	r.send(heard(r.peer, wire.ParseRTT)[0].Reply().Append(nil))
	r.run(300 * time.Microsecond)
	expect(t, "NAKs", heard(r.peer, wire.ParseNAK), []wire.NAK{nak(0, 64)})
}

func TestUnreliableImageDropsABrokenMessageWhole(t *testing.T) {
	r := newRig(t).connect(func(c *netimage.Config) { c.Reliable = false })
	first, last := frames(0, 1408), frames(2816, 1280)
	first[5], last[5] = logbuf.FlagBegin, logbuf.FlagEnd
	r.send(first, last, frames(4096, 64))
	r.send(frames(1408, 1408))
	expect(t, "messages", r.read(), []int64{-1, 4096})
	expect(t, "NAKs", heard(r.peer, wire.ParseNAK), nil)
	expect(t, "fills", r.count(counters.LossGapFills), 1)
}

func badDatagrams() [][]byte {
	change := func(b []byte, at int, v uint32) []byte {
		binary.LittleEndian.PutUint32(b[at:], v)
		return b
	}
	badSetup := setup
	badSetup.SessionID, badSetup.TermLength = 1, 12345
	return [][]byte{
		{}, {1, 2, 3}, frames(0, 128)[:96], frames(0, 64, 64)[:100], append(frames(0, 64), make([]byte, 32)...),
		change(frames(0, 64), 0, 16), change(frames(0, 64), 0, 4096), change(frames(0, 64, 64), 64, 1<<31),
		change(frames(0, 64), 4, 0x0001C009), change(frames(0, 64), 4, 0x00630000),
		change(frames(0, 64), 8, termLength), change(frames(0, 64), 8, termLength-32), change(frames(0, 64), 8, 4),
		badSetup.Append(nil), setup.Append(nil)[:30], wire.RTT{Stream: ours}.Append(nil)[:20],
	}
}

func TestBadDatagramsAreCountedAndHarmless(t *testing.T) {
	r := newRig(t).connect()
	bad := badDatagrams()
	r.send(bad...)
	r.send(frames(0, 96, 64))
	expect(t, "invalid", r.count(counters.InvalidPackets), int64(len(bad)))
	expect(t, "messages", r.read(), []int64{0, 96})
	expect(t, "events", r.events, nil)
}

func TestEndlessSessionsAreRefusedAndOthersCarryOn(t *testing.T) {
	r := newRig(t).connect()
	for session := range int32(2 * maxUnknownSessions) {
		s := setup
		s.SessionID = 1000 + session
		r.send(s.Append(nil), wire.Data{Stream: wire.Stream{SessionID: -session, StreamID: ours.StreamID}}.AppendHeartbeat(nil))
	}
	e := r.endpoints[endpointID]
	expect(t, "held", []int{len(r.events), len(e.holds), len(r.errors)}, []int{maxUnknownSessions, maxUnknownSessions, 2 * maxUnknownSessions})
	r.send(frames(0, 64))
	expect(t, "messages", r.read(), []int64{0})

	for _, event := range r.events {
		r.Do(RefuseImage{Endpoint: endpointID, Stream: event.(ImageWanted).Setup.Stream, Reason: "no room"})
	}
	r.run(3 * holdTime)
	expect(t, "refusals sent", []int64{r.config.System[counters.ErrorFramesSent].Get()}, []int64{maxRefusalsPerSecond})
	expect(t, "left", []int{r.wanted, len(e.pending), len(e.holds)}, []int{0, 0, 0})
}

func endOfStream(position int64) []byte {
	d := dataAt(position)
	d.EndOfStream = true
	return d.AppendHeartbeat(nil)
}

func TestImageEndsOnceRepairedAndRead(t *testing.T) {
	r := newRig(t).connect()
	r.send(endOfStream(64))
	if _, _, s := r.lastStatus(); s.EndOfStream || r.log.EndOfStream() != 64 {
		t.Fatalf("status %+v, end at %d", s, r.log.EndOfStream())
	}
	r.send(frames(0, 64))
	if position, _, s := r.lastStatus(); !s.EndOfStream || position != 64 {
		t.Fatalf("status %+v", s)
	}
	r.run(time.Minute)
	expect(t, "while unread", r.events, nil)
	r.read()
	r.run(time.Second)
	expect(t, "once read", r.events, []Event{ImageEnded{ID: 2}})
}

func TestSilentSessionRejoinsOnlyIfAllowed(t *testing.T) {
	for _, rejoin := range []bool{true, false} {
		r := newRig(t).connect(func(c *netimage.Config) { c.Rejoin = rejoin })
		r.run(12 * time.Second)
		expect(t, "events", r.events, []Event{ImageEnded{ID: 2}})
		expect(t, "reason", r.log.Reason(), logbuf.ReasonTimedOut)
		r.send(setup.Append(nil))
		expect(t, "wanted again", len(r.events) == 2, rejoin)
	}
}

func TestImageBeyondRepairEndsAtOnce(t *testing.T) {
	r := newRig(t).connect()
	for range 20 {
		r.send(heartbeat(0), heartbeat(termLength))
		r.run(100 * time.Millisecond)
	}
	expect(t, "while the sender is also heard within reach", r.events, nil)
	r.run(time.Second)
	r.send(heartbeat(termLength))
	expect(t, "events", r.events, []Event{ImageEnded{ID: 2}})
	r.peer.Receive(nil)
	r.send(heartbeat(termLength))
	expect(t, "asks for a setup", heard(r.peer, wire.ParseStatus)[0].WantsSetup, true)
}

func TestOnlyTheLatestSessionsStayBarred(t *testing.T) {
	r := newRig(t).connect(func(c *netimage.Config) { c.Rejoin = false })
	r.run(12 * time.Second)
	s := r.endpoints[endpointID].streams[ours.StreamID]
	for i := range int32(maxBarred) {
		expect(t, "wanted", r.endpoints[endpointID].wants(ours), false)
		s.bar(ours.SessionID + 1 + i)
	}
	expect(t, "barred", len(s.barred), maxBarred)
	r.send(setup.Append(nil))
	expect(t, "wanted again", len(r.events), 2)
}

func TestRejectedImageSendsErrorsAndIgnoresData(t *testing.T) {
	r := newRig(t).connect()
	r.Do(Reject{ID: 2, Reason: "no thanks"})
	r.run(moment)
	r.send(frames(0, 64))
	r.run(300 * time.Millisecond)
	errs := heard(r.peer, wire.ParseError)
	if len(errs) != 2 || string(errs[0].Text) != "no thanks" || errs[0].Code != 13 {
		t.Fatalf("got %+v", errs)
	}
	expect(t, "messages", r.read(), nil)
}

func TestTwoPathsFeedOneImage(t *testing.T) {
	r := newRig(t).connect()
	second, peer := netip.AddrPortFrom(here.Addr(), 4001), r.socket(netip.AddrPortFrom(there.Addr(), 5001))
	r.Do(AddTransport{Endpoint: endpointID, ID: 2, Socket: r.socket(second)})
	must(peer.Send(second, [][]byte{frames(64, 64), frames(192, 64)}))
	r.send(frames(0, 64, 64), endOfStream(256))
	expect(t, "paths", r.log.ActiveTransports(), 2)
	expect(t, "first path", heard(r.peer, wire.ParseNAK), []wire.NAK{nak(128, 64)})
	expect(t, "second path", heard(peer, wire.ParseNAK), []wire.NAK{nak(128, 64)})
	expect(t, "end while a path is open", r.log.EndOfStream(), logbuf.NoEndOfStream)
	r.Do(RemoveTransport{Endpoint: endpointID, ID: 2})
	r.run(moment)
	expect(t, "end", r.log.EndOfStream(), 256)
}

func TestControlAddressIsContactedAndItsSilenceReported(t *testing.T) {
	r := newRig(t)
	r.Do(AddTransport{Endpoint: endpointID, ID: 2, Socket: r.socket(netip.AddrPortFrom(here.Addr(), 4001)), Control: there})
	r.run(silenceTimeout + time.Second/2)
	contacts := heard(r.peer, wire.ParseStatus)
	if len(contacts) != 6 || !contacts[0].WantsSetup || contacts[0].Stream != (wire.Stream{}) {
		t.Fatalf("got %+v", contacts)
	}
	r.run(time.Second)
	expect(t, "events", r.events, []Event{Silent{Endpoint: endpointID, Transport: 2}})
}

// FuzzDatagrams sends any datagrams, each after a two-byte length, to a live image. Whatever the
// subscriber then finds must be a chain of whole frames that ends at the rebuilt position.
func FuzzDatagrams(f *testing.F) {
	pad := frames(128, 64)[:32]
	pad[1], pad[6] = 4, byte(wire.TypePad)
	for _, datagrams := range [][][]byte{
		badDatagrams(),
		{frames(64, 64), frames(0, 128), frames(0, 64, 64), pad, heartbeat(4096), endOfStream(4096)},
	} {
		var script []byte
		for _, d := range datagrams {
			script = append(binary.LittleEndian.AppendUint16(script, uint16(len(d))), d...)
		}
		f.Add(script, true)
		f.Add(script, false)
	}
	f.Fuzz(func(t *testing.T, script []byte, reliable bool) {
		var rebuilt counters.Counter
		r := newRig(t).connect(func(c *netimage.Config) { c.Reliable, rebuilt = reliable, c.Counters.Position })
		for len(script) >= 2 {
			n := min(int(binary.LittleEndian.Uint16(script)), len(script)-2)
			r.send(script[2 : 2+n])
			script = script[2+n:]
			for must(r.reader.BlockPoll(func([]byte, int32, int32) {}, termLength)) > 0 {
				continue
			}
			expect(t, "position", r.reader.Position(), rebuilt.Get())
		}
		r.run(time.Second)
	})
}

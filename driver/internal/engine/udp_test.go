package engine

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/wire"
)

const (
	unicast = "aeron:udp?endpoint=localhost:5000"
	manual  = "aeron:udp?control-mode=manual"
)

func (r *rig) addresses(added command.Event) string {
	all := r.file.Counters.LocalAddresses(added.StatusCounterID)
	slices.Sort(all)
	return strings.Join(all, " ")
}

// hearSetup has a remote session of a stream announce itself on port 5000.
func (r *rig) hearSetup(streamID, sessionID, termLength int32) {
	setup := wire.Setup{Stream: wire.Stream{SessionID: sessionID, StreamID: streamID}, TermLength: termLength, MTU: 1408}
	r.network.bound[5000].hear(setup.Append(nil))
	r.settle()
}

func TestChannelsThatClash(t *testing.T) {
	const dynamic = "aeron:udp?control=localhost:5001|control-mode=dynamic"
	for _, c := range []struct {
		first, second command.Command
		code          command.ErrorCode
		text          string
	}{
		{sub(unicast, 1), sub(unicast+"|reliable=false", 1), 11, "option conflicts with existing subscription: reliable=false"},
		{sub(unicast, 1), sub(unicast+"|rejoin=false", 1), 11, "rejoin=false"},
		{sub(unicast, 1), sub(unicast+"|control-mode=response", 1), 11, "isResponse=true existingChannel=" + unicast + " channel="},
		{sub(unicast, 1), sub(unicast+"|channel-rcv-ts-offset=0", 2), 11, "channel-rcv-ts-offset"},
		{sub(unicast, 1), sub(unicast+"|media-rcv-ts-offset=0", 2), 11, "media-rcv-ts-offset"},
		{sub(unicast+"|so-rcvbuf=64k", 1), sub(unicast+"|so-rcvbuf=32k", 2), 11, "so-rcvbuf"},
		{sub(unicast+"|so-rcvbuf=64k", 1), sub(unicast+"|rcv-wnd=128k", 2), 11, "SO_RCVBUF"},
		{sub(unicast, 1), sub("aeron:udp?endpoint=127.0.0.1:5000", 1), 11, "Address already in use: channel=aeron:udp?endpoint=127.0.0.1:5000"},
		{sub(unicast+"|tags=1", 1), sub(unicast+"|tags=2", 1), 11, "Address already in use"},
		{sub(unicast+"|tags=1", 1), sub("aeron:udp?endpoint=localhost:5001|tags=1", 1), 11, "has mismatched endpoint or control"},
		{pub(dynamic+"|tags=1", 1), pub(manual+"|tags=1", 1), 11, "has mismatched control-mode"},
		{pub(unicast, 1), pub(unicast+"|ssc=true", 1), 11, "ssc"},
		{pub(unicast, 1), pub(unicast+"|channel-snd-ts-offset=0", 2), 11, "channel-snd-ts-offset"},
		{pub(unicast+"|so-sndbuf=2k", 1), pub(unicast+"|so-sndbuf=4k", 2), 11, "so-sndbuf"},
		{pub(unicast+"|so-sndbuf=2k", 1), pub(unicast+"|mtu=4k", 2), 11, "SO_SNDBUF"},
		{pub(unicast+"|session-id=3", 1), exclusive(unicast+"|session-id=3", 1), 1, "clashing sessionId=3"},
		{pub(unicast, 1), pub("aeron:udp?tags=1", 1), 11, "needs endpoint"},
		{pub(unicast, 1), pub("aeron:udp?endpoint=nowhere:5000", 1), 9, "endpoint=nowhere"},
		{pub(unicast, 1), pub(unicast+"|interface={no_such_one}", 1), 11, "unknown interface no_such_one"},
		{pub(unicast, 1), pub(unicast+"|response-correlation-id=999", 1), 11, "unable to find response subscription"},
		{pub(unicast, 1), pub("aeron:udp?control=localhost:5001|control-mode=response", 1), 11, "no response-correlation-id set"},
		{pub(unicast, 1), pub("aeron:udp?control=localhost:5001|control-mode=response|response-correlation-id=999", 1), 11, "image.correlationId=999 not found"},
	} {
		r := newRig(t, settings.Config{})
		r.do(c.first)
		r.refuses(c.second, c.code, c.text)
		r.checkFreed()
	}
}

func TestChannelsThatShare(t *testing.T) {
	r := newRig(t, settings.Config{})
	for _, c := range []struct {
		first, second command.Command
		shared        bool
	}{
		{sub(unicast, 1), sub(unicast+"|reliable=false|tags=9", 2), true},
		{sub("aeron:udp?endpoint=localhost:0", 1), sub("aeron:udp?endpoint=localhost:0", 1), false},
		{sub("aeron:udp?endpoint=localhost:0|tags=1", 1), sub("aeron:udp?tags=1", 2), true},
		{sub(manual, 1), sub(manual, 1), false},
		{pub(unicast+"|tags=1", 1), pub("aeron:udp?endpoint=127.0.0.1:5000|tags=1", 2), true},
		{pub(unicast+"|tags=1", 1), pub(unicast+"|tags=2", 1), false},
	} {
		if got := r.do(c.first).StatusCounterID == r.do(c.second).StatusCounterID; got != c.shared {
			t.Errorf("%s and %s share an endpoint: %v", c.first.Channel, c.second.Channel, got)
		}
	}
	r.checkFreed()
}

func TestPortIsFreeForTheVeryNextCommand(t *testing.T) {
	r := newRig(t, settings.Config{ReceiverPorts: settings.PortRange{Low: 6000, High: 6001}})
	const anyPort = "aeron:udp?endpoint=127.0.0.1:0"
	r.do(sub("aeron:udp?endpoint=127.0.0.1:6000", 1))
	s := r.do(sub(anyPort, 1))
	equal(t, "the address", r.addresses(s), "127.0.0.1:6001")
	r.refuses(sub(anyPort, 1), command.CodeGeneric, "no available ports in range 6000 6001")
	for _, channel := range []string{anyPort, "aeron:udp?endpoint=localhost:6001"} {
		r.post(on(s, command.RemoveSubscription, ""))
		s = r.do(sub(channel, 1))
		equal(t, "the address", r.addresses(s), "127.0.0.1:6001")
	}
}

func TestRemovalDoesNotOvertakeAnAddThatShares(t *testing.T) {
	for _, settled := range []bool{true, false} {
		r := newRig(t, settings.Config{})
		first := r.post(sub("aeron:udp?endpoint=localhost:0|tags=1", 1))
		if settled {
			r.settle()
		}
		second := r.post(sub("aeron:udp?tags=1", 1))
		r.do(command.Command{Type: command.RemoveSubscription, RegistrationID: first})
		equal(t, "the endpoint", r.reply(second).StatusCounterID, r.reply(first).StatusCounterID)
	}
}

func TestSpiesMatch(t *testing.T) {
	r := newRig(t, settings.Config{})
	p := r.do(pub("aeron:udp?endpoint=127.0.0.1:5000|tags=7|session-id=3", 1))
	for channel, want := range map[string]int{
		unicast: 1, unicast + "|tags=7": 1, unicast + "|session-id=3": 1, "aeron:udp?tags=7": 1,
		unicast + "|session-id=4": 0, "aeron:udp?endpoint=localhost:5001": 0, "aeron:udp?tags=8": 0, manual: 0,
	} {
		r.do(sub("aeron-spy:"+channel, 1))
		equal(t, "the images of a spy on "+channel, len(r.images(command.OnAvailableImage)), want)
	}
	r.do(on(p, command.RemovePublication, ""))
	r.pass(time.Second)
	equal(t, "the images lost", len(r.images(command.OnUnavailableImage)), 4)
	r.checkFreed()
}

func TestSendDestinations(t *testing.T) {
	r := newRig(t, settings.Config{})
	const channel = manual + "|control=localhost:5001"
	p, sharer := r.do(pub(channel, 1)), r.do(pub(channel, 1))
	count, _ := r.file.Counters.Find(counters.TypeDestinations, p.CorrelationID)
	r.do(on(p, command.AddDestination, unicast))
	second := r.do(on(sharer, command.AddDestination, "aeron:udp?endpoint=localhost:5002"))
	r.pass(time.Second)
	equal(t, "the count", count.Get(), 2)
	equal(t, "sent", r.network.bound[5001].sentTo[netip.MustParseAddrPort("127.0.0.1:5002")], true)
	r.do(on(p, command.RemoveDestination, "aeron:udp?endpoint=127.0.0.1:5000"))
	r.do(command.Command{Type: command.RemoveDestinationByID, RegistrationID: p.CorrelationID, DestinationID: second.CorrelationID})
	equal(t, "the count", count.Get(), 0)

	r.refuses(on(p, command.AddDestination, "aeron:udp?endpoint=[::1]:5000"), command.CodeGeneric, "family")
	r.refuses(on(second, command.AddDestination, unicast), command.CodeUnknownPublication, "unknown publication")
	r.refuses(on(r.do(pub(unicast, 1)), command.AddDestination, unicast), command.CodeGeneric, "control-mode=manual")
	r.checkFreed()
}

func TestReceiveDestinations(t *testing.T) {
	r := newRig(t, settings.Config{})
	r.do(pub("aeron:ipc", 1))
	r.do(pub("aeron:udp?endpoint=localhost:5009", 1))
	s := r.do(sub(manual, 1))
	local := []string{"aeron:ipc", "aeron-spy:aeron:udp?endpoint=localhost:5009"}
	for _, channel := range append(local, unicast, "aeron:udp?endpoint=localhost:5001") {
		r.do(on(s, command.AddRcvDestination, channel))
	}
	r.refuses(on(s, command.AddRcvDestination, unicast), command.CodeGeneric, "Address already in use")
	r.hearSetup(1, 1, logbuf.MinTermLength)
	equal(t, "the images", len(r.images(command.OnAvailableImage)), 3)
	equal(t, "the addresses", r.addresses(s), "127.0.0.1:5000 127.0.0.1:5001")
	for _, channel := range append(local, "aeron:udp?endpoint=127.0.0.1:5001") {
		r.do(on(s, command.RemoveRcvDestination, channel))
	}
	equal(t, "the images lost", len(r.images(command.OnUnavailableImage)), 2)
	equal(t, "the addresses", r.addresses(s), "127.0.0.1:5000")
	r.refuses(on(r.do(sub("aeron:ipc", 2)), command.AddRcvDestination, unicast), command.CodeInvalidChannel, "manual")
	r.checkFreed()
}

func TestTrafficFollowsANameThatMoves(t *testing.T) {
	r := newRig(t, settings.Config{})
	r.hosts["peer"] = "127.0.0.1"
	log := r.open(r.do(pub("aeron:udp?endpoint=peer:9|control=localhost:5000", 1)).LogPath)
	r.do(on(r.do(pub(manual+"|control=localhost:5001", 1)), command.AddDestination, "aeron:udp?endpoint=peer:9"))
	r.do(sub("aeron:udp?endpoint=localhost:5002|control=peer:9", 1))
	for i, addr := range []string{"127.0.0.2", "127.0.0.1"} {
		r.hosts["peer"] = addr
		r.do(pub("aeron:udp?endpoint=peer:9|control=localhost:5000", int32(2+i)))
		r.pass(8 * time.Second)
		for _, socket := range r.network.bound {
			socket.sentTo = nil
		}
		r.pass(2 * time.Second)
		for port, socket := range r.network.bound {
			if len(socket.sentTo) != 1 || !socket.sentTo[netip.MustParseAddrPort(addr+":9")] {
				t.Fatalf("after the move to %s, port %d sends to %v", addr, port, socket.sentTo)
			}
		}
	}
	equal(t, "the count of changes", r.system(counters.ResolutionChanges), 6)

	delete(r.hosts, "peer")
	r.pass(8 * time.Second)
	equal(t, "the reason", log.Reason(), logbuf.ReasonUnresolved)
	r.hosts["peer"] = "127.0.0.1"
	r.pass(8 * time.Second)
	equal(t, "the reason", log.Reason(), logbuf.ReasonSetupUnanswered)
}

func TestImageCountersNameTheirSubscription(t *testing.T) {
	r := newRig(t, settings.Config{})
	r.do(sub(unicast+"|alias=first", 1))
	r.do(sub(unicast+"|alias=second", 2))
	r.hearSetup(2, 1, logbuf.MinTermLength)
	image := r.images(command.OnAvailableImage)[0]
	equal(t, "the source", image.Source, "127.0.0.1:9")
	mark, _ := r.file.Counters.Find(counters.TypeReceiverHWM, image.RegistrationID)
	equal(t, "the label", r.file.Counters.Label(mark.ID()), fmt.Sprintf("rcv-hwm: %d 1 2 %s|alias=second", image.RegistrationID, unicast))
	equal(t, "the owner", mark.OwnerID(), r.client)
}

func TestRemoteSendersAreLimited(t *testing.T) {
	const small, sessions = logbuf.MinTermLength, 50
	for _, c := range []struct {
		cfg        settings.Config
		params     string
		termLength int32
		admitted   int
		text       string
	}{
		{settings.Config{StreamSessionLimit: 3}, "", small, 3, "session limit"},
		{settings.Config{MaxImages: 4}, "", small, 4, "4 images"},
		{settings.Config{MaxImageMemory: 1 << 20}, "", small, 5, "1048576 bytes"},
		{settings.Config{MaxImageTermLength: small}, "", 1 << 30, 0, "term length of 1073741824"},
		{settings.Config{}, "|rcv-wnd=1376", small, 0, "mtuLength=1408 > initialWindowLength=1376"},
	} {
		r := newRig(t, c.cfg)
		r.do(sub(unicast+c.params, 1))
		for round := range int32(2) { // the first round's images time out, and make room
			for session := range int32(sessions) {
				r.hearSetup(1, round*sessions+session, c.termLength)
			}
			equal(t, "the images under "+c.text, len(r.images(command.OnAvailableImage)), c.admitted)
			r.pass(25 * time.Second)
		}
		if log := r.errorLog(); len(log) != 1 || !strings.Contains(log[0].Text, c.text) || int(log[0].Count) != 2*(sessions-c.admitted) {
			t.Errorf("the error log under %q is %v", c.text, log)
		}
		r.checkFreed()
	}
}

func TestEndlessRejectionsStarveNobody(t *testing.T) {
	const rejections = 3000 // their events would fill the broadcast buffer three times
	r := newRig(t, settings.Config{})
	p := r.do(pub(manual+"|control=localhost:5000|init-term-id=0|term-id=0|term-offset=0", 1))
	stream := wire.Stream{SessionID: p.SessionID, StreamID: 1}
	for i := range rejections {
		r.network.bound[5000].hear(wire.Status{Stream: stream, ReceiverID: 1, Window: 4096}.Append(nil))
		r.network.bound[5000].hear(wire.Error{Stream: stream, ReceiverID: 1, Code: int32(100 + i), Text: fmt.Appendf(nil, "%1000d", i)}.Append(nil))
		refusal := wire.Error{Stream: stream, ReceiverID: 2, Code: int32(command.CodeTemporarilyUnavailable), Text: fmt.Appendf(nil, "%1000d", i)}
		r.network.bound[5000].hear(refusal.Append(nil))
		r.settle()
	}
	equal(t, "the count of errors", r.system(counters.Errors), rejections+1) // only the first refusal is logged
	equal(t, "the entries in the log", len(r.errorLog()), 18)
	r.pass(tick)
	r.do(sub("aeron:ipc", 1))
}

func TestRemoteSendersLeaveCountersForLocalClients(t *testing.T) {
	const capacity = 8192
	r := newRig(t, settings.Config{CountersBufferLength: capacity * counters.ValueLength})
	for range 100 { // each image then takes over 100 counters
		r.do(sub(unicast, 1))
	}
	for session := range int32(capacity / 100) {
		r.hearSetup(1, session, logbuf.MinTermLength)
		r.pass(tick)
	}
	r.do(pub("aeron:ipc", 1))
	r.do(sub("aeron:ipc", 1))
	if log := r.errorLog(); len(log) != 1 || !strings.Contains(log[0].Text, "aeron.counters.buffer.length") {
		t.Errorf("the error log is %v", log)
	}
}

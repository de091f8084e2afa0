package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
)

const (
	plainChannel = "aeron:udp?endpoint=10.0.0.2:4000"
	castChannel  = "aeron:udp?endpoint=0.0.0.0:0|control=10.0.0.1:5000"

	// frame is the space that one message of newDefaultCase takes in the log.
	frame = 1056
)

// newDefaultCase returns a connected story with the default timeouts and messages of 1,000 bytes.
func newDefaultCase(t *testing.T, shape topology, hosts int, options, subscription string) *story {
	s := connect(newWorld(t, 1, hosts, defaultSettings()), shape, options, subscription)
	s.publisher.size = func() int { return 1000 }
	return s
}

// sendAndClose closes the publication as soon as it has accepted more messages.
func (s *story) sendAndClose(messages int) {
	p := s.publisher
	p.quota = messages
	s.await("the last messages are accepted", func() bool { return p.quota == 0 })
	s.publisher = nil
	p.reply(p.post(command.Command{Type: command.RemovePublication, RegistrationID: p.id}))
}

// cut drops all traffic to and from h for the given time.
func (s *story) cut(h *host, d time.Duration) {
	until := s.now().Add(d)
	s.network.Drop = func(p simnet.Packet) bool {
		return s.now() < until && (p.From.Addr() == h.addr || p.To.Addr() == h.addr)
	}
}

// expectUndelivered checks that the publisher's driver has logged a loss, and that its shutdown lists it.
func (s *story) expectUndelivered(bytes int64) {
	s.Helper()
	h := s.hosts[0]
	s.await("the publication is freed", h.idle)
	want, logged := fmt.Sprintf(" %d bytes of stream", bytes), h.logged.String()
	if err := h.shutdown(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(logged, want) {
		s.Fatalf("want%s; the shutdown returned %v, and the log has %q", want, err, logged)
	}
}

func TestCloseWithoutFlushDeliversOverASlowLink(t *testing.T) {
	for _, queue := range []int{16 << 10, 256 << 10} {
		s := newDefaultCase(t, unicast, 2, "", plainChannel+"|so-rcvbuf=2m")
		s.network.Shape(s.hosts[0].addr, s.hosts[1].addr, linkmodel.Config{Rate: 2 * linkmodel.Mbit, Delay: 10 * time.Millisecond, Queue: queue})
		p, sub := s.publisher, s.subscribers[1]
		m := sub.images[0]
		s.sendAndClose(1900)
		s.await("the image ends", func() bool { return len(sub.images) == 0 })
		if m.from != p.end() {
			t.Errorf("with a queue of %d bytes, %d of 1900 messages arrived", queue, m.from/frame)
		}
		if logged, err := p.logged.String(), p.shutdown(); err != nil || logged != "" {
			t.Errorf("the shutdown returned %v, and the log has %q", err, logged)
		}
	}
}

func TestPublicationThatGivesUpSaysSo(t *testing.T) {
	s := newDefaultCase(t, unicast, 2, "|term-length=1m", plainChannel)
	s.cut(s.hosts[1], time.Hour)
	s.sendAndClose(10)
	s.expectUndelivered(10 * frame)
}

func TestGroupMemberThatWasCutOffRejoinsAtOnce(t *testing.T) {
	for shape, subscription := range map[topology]string{
		multicast: "aeron:udp?endpoint=239.1.1.1:4000|interface=127.0.0.1", dynamicCast: castChannel,
	} {
		s := newDefaultCase(t, shape, 3, "|term-length=64k", subscription)
		p, member := s.publisher, s.subscribers[2]
		publishFor := func(d time.Duration) {
			for end := s.now().Add(d); s.now() < end; s.run(20 * time.Millisecond) {
				p.quota = 2
			}
		}
		publishFor(time.Second)
		s.catchUp()
		s.run(10 * time.Millisecond)
		left := p.end()
		s.cut(member.host, 7*time.Second)
		publishFor(7 * time.Second)
		if p.writer.Log().Missed() == 0 {
			t.Error("the stream went on without a member, and nothing counts as missed")
		}
		// A dynamic destination that was dropped announces itself again within a second.
		publishFor(map[topology]time.Duration{multicast: 100 * time.Millisecond, dynamicCast: 1100 * time.Millisecond}[shape])
		if member.joins != 2 {
			t.Fatalf("the member has joined %d times", member.joins)
		}
		s.catchUp()
		if gap, missed := member.images[0].joined-left, p.writer.Log().Missed(); gap <= 0 || missed != gap {
			t.Errorf("the member missed %d bytes, and the sender counts %d", gap, missed)
		}
	}
}

func TestLastSubscriberClosesWithMessagesUnread(t *testing.T) {
	for _, unread := range []int64{0, 100} {
		s := newDefaultCase(t, unicast, 2, "|term-length=1m", plainChannel)
		p, sub := s.publisher, s.subscribers[1]
		p.quota = 5
		s.catchUp()
		sub.pausedUntil, p.quota = s.now().Add(time.Hour), int(unread)
		s.await("the receiver has all", func() bool { return p.quota == 0 && p.consumers.Delivered() == p.end() })
		sub.close()
		s.run(10 * time.Millisecond)
		if missed := p.writer.Log().Missed(); missed != unread*frame {
			t.Errorf("with %d messages unread, %d bytes count as missed", unread, missed)
		}
		if err := p.shutdown(); (err != nil) != (unread > 0) {
			t.Errorf("with %d messages unread, the shutdown returned %v", unread, err)
		}
	}
}

func TestGapIsReportedAfterTheLastReceiverHasLeft(t *testing.T) {
	s := newDefaultCase(t, unicast, 2, "|term-length=1m", plainChannel)
	p, h := s.publisher, s.hosts[1]
	h.kill()
	h.start()
	s.subscribers[1], p.quota = nil, 3
	s.run(10 * time.Millisecond)
	s.subscribers[1] = s.ledger.subscribe(h, plainChannel)
	s.await("the sender is done", func() bool { return p.consumers.Delivered() == p.end() })
	s.subscribers[1].close()
	s.run(10 * time.Millisecond)
	s.sendAndClose(0)
	s.expectUndelivered(3 * frame)
}

func TestSubscriberThatRestartsLeavesAGap(t *testing.T) {
	for _, farewellLost := range []bool{false, true} {
		s := newDefaultCase(t, unicast, 2, "|term-length=1m", plainChannel)
		p, h := s.publisher, s.hosts[1]
		// A subscription to another session keeps the socket, and so the receiver's id.
		s.ledger.subscribe(h, plainChannel+"|session-id=0")
		s.network.Drop = func(p simnet.Packet) bool { return farewellLost || p.To.Addr() == h.addr }
		p.quota = 3
		s.run(time.Millisecond)
		s.subscribers[1].close()
		s.subscribers[1] = s.ledger.subscribe(h, plainChannel)
		s.network.Drop = nil
		s.await("the sender is done", func() bool { return p.consumers.Delivered() == p.end() })
		if missed := p.writer.Log().Missed(); missed != 3*frame {
			t.Errorf("with farewellLost=%t, %d bytes count as missed", farewellLost, missed)
		}
	}
}

func TestWhatAnUnreliableSubscriberSkipsCountsAsMissed(t *testing.T) {
	s := newDefaultCase(t, unicast, 2, "|term-length=1m", plainChannel+"|reliable=false")
	p, seen := s.publisher, 0
	s.subscribers[1].lossy = true
	s.network.Drop = func(p simnet.Packet) bool {
		if len(p.Data) == frame {
			seen++
			return seen == 2
		}
		return false
	}
	p.quota = 3
	s.await("the sender is done", func() bool { return p.quota == 0 && p.consumers.Delivered() == p.end() })
	if missed := p.writer.Log().Missed(); missed != frame {
		t.Errorf("%d bytes count as missed", missed)
	}
}

func TestRemovedDestinationIsNoLoss(t *testing.T) {
	w := newWorld(t, 1, 3, quickSettings())
	s := &story{world: w, ledger: ledger{}, topology: manualCast, options: "|term-length=64k", subscribers: make([]*subscriber, 3)}
	s.applications = s.work
	s.subscribe(1)
	s.subscribe(2)
	s.publish()
	s.catchUp()
	s.run(10 * time.Millisecond)
	p := s.publisher
	p.reply(p.post(command.Command{Type: command.RemoveDestination, RegistrationID: p.id, Channel: s.destinations(s.hosts[2])[0]}))
	p.quota = 3
	s.await("the sender is done", func() bool { return p.quota == 0 && p.consumers.Delivered() == p.end() })
	if err := p.shutdown(); err != nil {
		t.Error(err)
	}
}

func TestMessageSplitBetweenTwoImagesCountsAsMissed(t *testing.T) {
	s := newDefaultCase(t, unicast, 2, "|term-length=64k", plainChannel+"|rcv-wnd=4k")
	p, h := s.publisher, s.hosts[1]
	s.subscribers[1].pausedUntil = s.now().Add(time.Hour)
	p.size, p.quota = func() int { return 3 * p.writer.MaxPayload() }, 1
	s.await("two of three fragments are confirmed", func() bool { return p.consumers.Delivered() == 2*1408 })
	h.kill()
	h.start()
	s.subscribers[1] = s.ledger.subscribe(h, plainChannel)
	s.await("the sender is done", func() bool { return p.consumers.Delivered() == p.end() })
	if missed := p.writer.Log().Missed(); missed != 1408 {
		t.Errorf("%d bytes count as missed", missed)
	}
}

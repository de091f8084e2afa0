package sim

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math"
	"net/netip"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/aeron/aeron/driver/internal/network/simnet"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/settings"
	"github.com/aeron/aeron/internal/testkit/linkmodel"
	"github.com/aeron/aeron/internal/wire"
)

var (
	firstSeed = flag.Uint64("first", 0, "the first seed")
	seedCount = flag.Uint64("seeds", 200, "how many seeds to run")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pastFailures are seeds that have found a fault.
var pastFailures = []uint64{57, 239, 2788, 5033, 5793, 24467, 27120, 85301}

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the live heap is tiny, so collections would be constant
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { play(t, seed) })
	}
}

func TestPastFailures(t *testing.T) {
	for _, seed := range pastFailures {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { play(t, seed) })
	}
}

func TestASeedRepeatsItself(t *testing.T) {
	for seed := range uint64(10) {
		if a, b := play(t, seed), play(t, seed); a != b {
			t.Errorf("seed %d sent different packets the second time", seed)
		}
	}
}

type topology int

const (
	unicast topology = iota
	multicast
	manualCast
	dynamicCast
	twoPaths // a manual cast to both destinations of each subscription
	topologies
)

// story is one run: a publisher on the first host, and subscribers to it.
type story struct {
	*world
	ledger   ledger
	topology topology
	options  string // of the publication

	publisher   *publisher
	subscribers []*subscriber // by host; on the first, a spy or nil
	cutUntil    map[netip.Addr]clock.Mono

	formerImages []*image // of the remote subscribers that have gone

	disasters          bool // this run may have them
	lossless           bool // nothing has happened that excuses a loss
	farewellUnsure     bool // a subscriber has closed, and its driver's farewell may not have arrived
	confirmationUnsure bool // a receiver that has everything may fail to send each of its last status messages
}

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

// play runs the story of a seed, and returns a digest of its packets.
func play(t *testing.T, seed uint64) (digest uint32) {
	_, digest = playWith(t, seed, quickSettings())
	return digest
}

func playWith(t *testing.T, seed uint64, config *settings.Resolved) (_ *world, digest uint32) {
	repeatable := 32 // the leading bytes of a packet that the seed decides
	if config.Secure() {
		repeatable = wire.EnvelopeLength
	}
	s := &story{ledger: ledger{}, topology: topology(seed % uint64(topologies)), lossless: true, cutUntil: map[netip.Addr]clock.Mono{}}
	hosts := 2
	if s.topology != unicast {
		hosts += int(seed / uint64(topologies) % 3)
	}
	s.world = newWorld(t, seed, hosts, config)
	s.applications = s.work
	for i, h := range s.hosts {
		h.old = (seed/uint64(3*topologies)+uint64(i))%5 == 0
	}
	s.network.Drop = func(p simnet.Packet) bool {
		digest = crc32.Update(digest+uint32(s.now()), castagnoli, p.Data[:min(len(p.Data), repeatable)])
		return s.now() < max(s.cutUntil[p.From.Addr()], s.cutUntil[p.To.Addr()])
	}
	s.hosts[0].onDatagram = s.noteStatus
	s.begin()
	s.suffer()
	if s.rand.IntN(2) == 0 {
		s.heal()
	}
	s.end()
	return s.world, digest
}

func (s *story) work() (n int) {
	if s.publisher != nil {
		s.noteFlush(s.publisher)
		n += s.publisher.work()
	}
	for _, sub := range s.subscribers {
		if sub != nil {
			n += sub.work()
		}
	}
	return n
}

func (s *story) everyone(is func(*subscriber) bool) bool {
	return !slices.ContainsFunc(s.subscribers, func(sub *subscriber) bool { return sub != nil && !is(sub) })
}

func (s *story) channel() string {
	return "aeron:udp?" + [...]string{
		unicast: "endpoint=10.0.0.2:4000", multicast: "endpoint=239.1.1.1:4000|interface=127.0.0.1",
		manualCast: "control=10.0.0.1:5000|control-mode=manual", dynamicCast: "control=10.0.0.1:5000|control-mode=dynamic",
		twoPaths: "control=10.0.0.1:5000|control-mode=manual",
	}[s.topology]
}

// destinations returns the addresses that a manual publication sends to on h.
func (s *story) destinations(h *host) []string {
	both := []string{fmt.Sprintf("aeron:udp?endpoint=%s:4000", h.addr), fmt.Sprintf("aeron:udp?endpoint=%s:4001", h.addr)}
	return map[topology][]string{manualCast: both[:1], twoPaths: both}[s.topology]
}

func (s *story) publish() {
	var destinations []string
	for _, h := range s.hosts[1:] {
		destinations = append(destinations, s.destinations(h)...)
	}
	p := s.ledger.publish(s.hosts[0], pick(s.world, true, false), s.channel()+s.options, destinations...)
	longest := pick(s.world, 0, 100, 2000, p.writer.Log().MaxMessage())
	longest = min(longest, 10*p.writer.MaxPayload())
	p.size = pick(s.world, func() int { return longest }, func() int { return s.rand.IntN(longest + 1) })
	s.publisher = p
}

func (s *story) subscribe(i int) {
	h, channel := s.hosts[i], s.channel()
	var destinations []string
	switch {
	case i == 0:
		channel = "aeron-spy:" + channel
	case s.topology == manualCast:
		channel = s.destinations(h)[0]
	case s.topology == dynamicCast:
		channel = fmt.Sprintf("aeron:udp?endpoint=%s:0|control=10.0.0.1:5000", h.addr)
	case s.topology == twoPaths:
		channel, destinations = "aeron:udp?control-mode=manual", s.destinations(h)
	}
	lossy := i > 0 && s.rand.IntN(10) == 0
	channel += fmt.Sprintf("|reliable=%t|sparse=%t|cc=%s|rcv-wnd=%s",
		!lossy, s.rand.IntN(4) == 0, pick(s.world, "static", "static", "cubic"), pick(s.world, "8k", "20k", "64k", "64k"))
	s.Log(h.addr, "subscribes to", channel)
	sub := s.ledger.subscribe(h, channel, destinations...)
	sub.lossy, s.subscribers[i], s.lossless = lossy, sub, s.lossless && !lossy
}

func (s *story) begin() {
	initial := pick(s.world, 0, math.MaxInt32-1, -2, int32(s.rand.Uint32()))
	s.options = fmt.Sprintf("|term-length=%s|mtu=%d|sparse=%t|init-term-id=%d|term-id=%d|term-offset=%d",
		pick(s.world, "64k", "64k", "64k", "128k"), pick(s.world, 64, 256, 1408, 1408, 4096), s.rand.IntN(4) == 0,
		initial, initial+s.rand.Int32N(3), 32*s.rand.IntN(2049))
	if s.topology != unicast && s.rand.IntN(4) == 0 {
		s.options, s.lossless = s.options+"|fc=max", false
	}
	s.Log("publishing to", s.channel()+s.options)
	s.network.Delay = pick(s.world, 0, 100*time.Microsecond, 2*time.Millisecond, 20*time.Millisecond)
	for _, h := range s.hosts[1:] {
		if s.rand.IntN(3) == 0 {
			link := linkmodel.Config{Rate: pick[int64](s.world, 2, 10, 100) * linkmodel.Mbit, Queue: pick(s.world, 5<<10, 16<<10, 32<<10)}
			s.Logf("link to %s: %+v", h.addr, link)
			s.network.Shape(s.hosts[0].addr, h.addr, link)
		}
	}
	s.subscribers = make([]*subscriber, len(s.hosts))
	for i := pick(s.world, 0, 1, 1); i < len(s.hosts); i++ {
		s.subscribe(i)
	}
	s.publish()
	s.await("all have joined", func() bool { return s.everyone(func(sub *subscriber) bool { return sub.has(s.publisher) }) })
	s.run(4*s.network.Delay + 5*time.Millisecond) // until the sender has heard from all
	if s.topology != unicast && s.rand.IntN(4) > 0 {
		s.run(2 * s.settings.StatusMessageTimeout) // until it expects no more to join, and may send slices
	}
}

// suffer publishes in bursts while things go wrong.
func (s *story) suffer() {
	rate := func() float64 { return pick(s.world, 0, 0.01, 0.1, 0.3) }
	s.network.Faults = simnet.Faults{
		Loss: rate(), Duplicate: rate(), ShortSend: rate(), Reorder: rate(),
		Delay: s.network.Delay, Jitter: pick(s.world, 100*time.Microsecond, 5*time.Millisecond, 50*time.Millisecond),
	}
	s.Logf("faults: %+v", s.network.Faults)
	s.disasters = s.rand.IntN(2) == 0
	for range 4 + s.rand.IntN(8) {
		s.publisher.quota += s.rand.IntN(pick(s.world, 3, 30, 100))
		i := s.rand.IntN(len(s.hosts))
		switch event, span := s.rand.IntN(8), time.Duration(s.rand.Int64N(int64(silence/16))); {
		case event == 0:
			s.cutUntil[s.hosts[i].addr] = s.now().Add(span / 2)
		case event == 1 && s.subscribers[i] != nil:
			s.subscribers[i].pausedUntil = s.now().Add(pick(s.world, span, 32*span))
		case event == 2 && s.disasters:
			s.disaster(i)
		}
		s.run(time.Duration(s.rand.Int64N(int64(pick(s.world, time.Millisecond, 50*time.Millisecond)))))
	}
}

// disaster cuts a host off, or restarts its driver, or closes its subscriber.
func (s *story) disaster(i int) {
	h, sub := s.hosts[i], s.subscribers[i]
	kind := s.rand.IntN(4)
	s.lossless = false
	switch {
	case kind <= 1:
		s.Log(h.addr, "is cut off")
		s.cutUntil[h.addr], s.farewellUnsure = s.now().Add(time.Duration(s.rand.Int64N(int64(2*silence)))), true
		if s.publisher != nil {
			s.publisher.quota += pick(s.world, 0, 10, 300) // enough, at times, to leave a member beyond repair
		}
		s.run(s.cutUntil[h.addr].Sub(s.now()))
		return
	case kind == 2 && (i > 0 || s.publisher != nil):
		s.Log(h.addr, "restarts")
		if sub != nil { // the sender cannot know what a dead subscriber had yet to read
			sub.pausedUntil = 0
			sub.work()
		}
		h.kill()
		h.old = !h.old // an upgrade, or its undoing
		h.start()
		s.subscribers[i] = nil
		if i == 0 {
			s.publisher = nil
			s.publish()
		}
	case sub != nil:
		s.Log(h.addr, "closes its subscription")
		// A publication that has closed may have gone before its subscribers finish reading.
		faulty := s.network.Loss > 0 || s.network.ShortSend > 0 || len(s.cutUntil) > 0
		s.farewellUnsure = s.farewellUnsure || faulty || s.publisher == nil
		sub.close()
		s.subscribers[i] = nil
	}
	if sub != nil && i > 0 {
		s.formerImages = append(s.formerImages, sub.history...)
	}
	if sub != nil && s.rand.IntN(4) > 0 {
		s.subscribe(i)
	}
}

// heal is the liveness property: on a sound network everybody catches up.
func (s *story) heal() {
	s.network.Faults = simnet.Faults{Delay: s.network.Delay}
	if !s.anyRemote() {
		s.subscribe(1)
	}
	p := s.publisher
	p.quota = min(p.quota, 20) // a long backlog would only take time, on a slow link more than await allows
	s.await("all is delivered", func() bool {
		return p.quota == 0 && p.consumers.Delivered() == p.end() && s.everyone(func(sub *subscriber) bool { return sub.has(p) })
	})
	if s.lossless && !s.everyone(func(sub *subscriber) bool { return sub.joins == 1 }) {
		s.Fatal("a subscriber had to join again, though nobody was away for long")
	}
	if missed := p.writer.Log().Missed(); s.lossless && missed > 0 {
		s.Fatalf("%d bytes count as missed, though nobody was away for long", missed)
	}
}

func (s *story) anyRemote() bool {
	return slices.ContainsFunc(s.subscribers[1:], func(sub *subscriber) bool { return sub != nil })
}

// end closes the publication without a flush, just after a last burst, and checks the delivery rule.
// Then it closes the rest, and checks that all is freed.
func (s *story) end() {
	p := s.publisher
	p.quota = pick(s.world, 0, 3, 100)
	p.work()
	s.Logf("closing with %d bytes undelivered", p.end()-p.consumers.Delivered())
	s.sendAndClose(0)
	if s.network.Loss > 0 {
		s.lossless = false // the linger can run out between two repairs
	}
	s.confirmationUnsure = s.network.ShortSend > 0
	if s.disasters && s.rand.IntN(3) == 0 {
		s.disaster(1 + s.rand.IntN(len(s.hosts)-1))
	}
	healAt := s.now().Add(silence)
	s.await("the stream ends", func() bool {
		if s.now() >= healAt {
			s.network.Faults = simnet.Faults{Delay: s.network.Delay}
		}
		return s.everyone(func(sub *subscriber) bool { return len(sub.images) == 0 }) && p.idleBut(counters.TypeUnmatched)
	})
	if spy := s.subscribers[0]; spy != nil {
		spy.close()
	}
	for _, sub := range s.subscribers[1:] {
		if sub != nil && s.lossless && sub.history[0].reader.Log().EndOfStream() != p.end() {
			s.Fatalf("%s did not see the end of the stream at %d", sub.addr, p.end())
		}
	}
	p.checkNoLogs()
	s.judge(p)
	for _, sub := range s.subscribers[1:] {
		if sub != nil {
			sub.close()
		}
	}
	s.await("all is freed", func() bool {
		return s.network.Sockets() == 0 && !slices.ContainsFunc(s.hosts, func(h *host) bool { return !h.idle() })
	})
	for _, h := range s.hosts {
		h.checkNoLogs()
	}
}

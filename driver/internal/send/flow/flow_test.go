package flow

import (
	"net/netip"
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

const (
	window  = 1000
	timeout = 5 * time.Second
)

// story feeds a Control, and keeps the time.
type story struct {
	*testing.T
	*Control
	now  clock.Mono
	sent int64
}

func newStory(t *testing.T, c Config) *story {
	c.ReceiverTimeout = timeout
	return &story{T: t, Control: New(c, Stream{LiveTimeout: timeout, NextMessage: func(p int64) int64 { return p }}), now: clock.Mono(time.Hour), sent: 1 << 20}
}

func (s *story) hear(id, position int64, options ...func(*wire.Status)) {
	status := wire.Status{ReceiverID: id, Window: window}
	for _, option := range options {
		option(&status)
	}
	s.OnStatus(status, position, s.sent, netip.AddrPortFrom(netip.IPv6Loopback(), uint16(id)), s.now)
}

func (s *story) pass(d time.Duration) {
	s.now = s.now.Add(d)
	s.Expire(s.now)
}

func (s *story) expect(limit int64, connected bool) {
	s.Helper()
	if s.Limit() != limit || s.Connected() != connected {
		s.Fatalf("limit %d, connected %v; want %d, %v", s.Limit(), s.Connected(), limit, connected)
	}
}

func leaving(s *wire.Status) { s.EndOfStream = true }
func tagged(s *wire.Status)  { s.GroupTag = wire.GroupTag{Value: 7, Set: true} }

func TestMaxFollowsTheFastest(t *testing.T) {
	s := newStory(t, Config{})
	s.expect(0, false)
	s.hear(1, 500)
	s.hear(2, 100)
	s.expect(1500, true)
	if s.Delivered() != 500 || s.Limiter().Addr.Port() != 1 {
		t.Fatalf("delivered %d, paced by %v", s.Delivered(), s.Limiter().Addr)
	}
	s.hear(1, 900, leaving)
	s.expect(1500, true)
	s.pass(timeout)
	s.expect(1500, false)
}

func TestMinFollowsTheSlowest(t *testing.T) {
	s := newStory(t, Config{Strategy: Min, MinGroupSize: 2})
	s.hear(1, 0)
	s.expect(0, false)
	s.hear(2, 0)
	s.hear(1, 900)
	s.hear(2, 300)
	s.hear(2, 200) // overtaken
	s.expect(1300, true)
	if s.Delivered() != 300 || s.Limiter().Consumed() != 300 {
		t.Fatalf("delivered %d, consumed %d", s.Delivered(), s.Limiter().Consumed())
	}
	s.hear(2, 400, leaving)
	s.hear(1, 1200)
	s.expect(1400, false)
}

func TestMinDropsTheSilentAndWaitsForLateComers(t *testing.T) {
	s := newStory(t, Config{Strategy: Min})
	s.hear(1, 0)
	s.hear(2, 0)
	s.pass(timeout - 1)
	s.hear(1, 5000)
	s.expect(1000, true)
	s.pass(1)
	s.expect(6000, true)
	s.hear(3, 3000)
	s.expect(4000, true)
}

func TestTaggedFollowsOnlyItsGroup(t *testing.T) {
	s := newStory(t, Config{Strategy: Tagged, GroupTag: 7})
	s.hear(1, 100)
	s.expect(1100, true) // as Max, while nobody has the tag
	s.hear(2, 200, tagged)
	s.hear(1, 900)
	s.expect(1200, true)
	if s.Tracked() != 1 {
		t.Fatalf("%d tracked", s.Tracked())
	}
}

func TestLimitWaitsForAJoiner(t *testing.T) {
	s := newStory(t, Config{Strategy: Min})
	s.hear(1, 0)
	s.OnJoinRequest(wire.Status{ReceiverID: 2}, s.now)
	s.hear(1, 800)
	s.expect(1000, true)
	s.hear(2, 900)
	s.expect(1800, true)

	s.OnJoinRequest(wire.Status{ReceiverID: 3}, s.now)
	s.pass(timeout / 2)
	s.hear(1, 1500)
	s.hear(2, 1500)
	s.expect(1800, true)
	s.pass(timeout / 2)
	s.expect(2500, true)
}

func TestDeliveryOfTheLastQuarterWindow(t *testing.T) {
	for name, c := range map[string]struct {
		id, reported, want int64
		nak, deaf          bool
	}{
		"upstream":           {id: 1, reported: 800, want: 1000},
		"upstream, too far":  {id: 1, reported: 700, want: 700},
		"upstream, lacking":  {id: 1, reported: 800, want: 800, nak: true},
		"upstream, deaf":     {id: 1, reported: 800, want: 800, deaf: true},
		"ours says it truly": {id: wire.ExactReceiverID(1), reported: 800, want: 800},
	} {
		s := newStory(t, Config{})
		s.sent = 1000
		for i := range 10 {
			if i%2 == 0 {
				s.hear(c.id, c.reported)
			}
			if s.WantsProbe() && !c.deaf {
				s.OnProbeAnswer(wire.RTT{ReceiverID: c.id, Timestamp: int64(s.now)}, s.now)
			}
			if s.pass(ProbeInterval); c.nak {
				s.OnNAK(s.now)
			}
		}
		if s.Delivered() != c.want {
			t.Errorf("%s: delivered %d, want %d", name, s.Delivered(), c.want)
		}
		if s.WantsProbe() != (c.nak || c.deaf) {
			t.Errorf("%s: WantsProbe is %t", name, s.WantsProbe())
		}
	}
}

func TestUpstreamFarewellConfirmsOnlyAnEndThatItHeard(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*story)
		want int64
	}{
		"before the end":         {func(*story) {}, 800},
		"promptly":               {func(s *story) { s.OnEnd(s.sent, s.now) }, 1000},
		"late, on a broken path": {func(s *story) { s.OnEnd(s.sent, s.now); s.pass(time.Second) }, 800},
		"late, on an open path": {func(s *story) {
			s.OnEnd(s.sent, s.now)
			s.OnProbeAnswer(wire.RTT{ReceiverID: 1, Timestamp: int64(s.now)}, s.now)
			s.pass(time.Second)
		}, 1000},
	} {
		s := newStory(t, Config{})
		s.sent = 1000
		s.hear(1, 800)
		c.play(s)
		if s.hear(1, 800, leaving); s.Delivered() != c.want {
			t.Errorf("%s: delivered %d, want %d", name, s.Delivered(), c.want)
		}
	}
}

func TestReceiversAreBounded(t *testing.T) {
	s := newStory(t, Config{Strategy: Min})
	for id := range int64(2 * MaxReceivers) {
		s.hear(id, 0)
	}
	if s.Tracked() != MaxReceivers {
		t.Fatalf("%d tracked", s.Tracked())
	}
}

func TestReceiverThatCannotJoinHoldsTheGroupOnce(t *testing.T) {
	s := newStory(t, Config{Strategy: Min})
	position := int64(0)
	second := func(askers ...int64) {
		for _, id := range askers {
			s.OnJoinRequest(wire.Status{ReceiverID: id}, s.now)
		}
		position += 100
		s.hear(1, position)
	}
	second()
	for range 12 {
		second(2, 3)
		s.pass(time.Second)
	}
	second(2, 3)
	s.expect(position+window, true)

	second(4)
	s.expect(position-100+window, true)
}

func TestDataBetweenImagesIsMissed(t *testing.T) {
	const first, second = 1, 2
	join := func(s *story, id int64) {
		s.OnJoinRequest(wire.Status{ReceiverID: id}, s.now)
		s.OnSetup(500)
		s.hear(id, 700)
	}
	for name, c := range map[string]struct {
		play func(*story)
		want int64
	}{
		"slow restart":           {func(s *story) { s.pass(timeout); join(s, second) }, 400},
		"quick restart":          {func(s *story) { s.pass(timeout / 2); join(s, second); s.pass(timeout / 2) }, 400},
		"rejoin":                 {func(s *story) { s.pass(time.Second); join(s, first) }, 400},
		"stray request":          {func(s *story) { join(s, first) }, 0},
		"image that lasted":      {func(s *story) { s.pass(timeout); s.hear(first, 700) }, 0},
		"latecomer":              {func(s *story) { join(s, second); s.hear(first, 700) }, 0},
		"relay":                  {func(s *story) { join(s, second); s.hear(first, 500); s.Remove(first) }, 0},
		"farewell":               {func(s *story) { s.hear(first, 100, leaving); join(s, second) }, 400},
		"spied after a farewell": {func(s *story) { s.hear(first, 100, leaving); s.Skip(500); join(s, second) }, 0},
		"spied during a silence": {func(s *story) { s.pass(timeout); s.Skip(500); join(s, second) }, 400},
	} {
		for _, strategy := range []Strategy{Max, Min} {
			s := newStory(t, Config{Strategy: strategy})
			s.hear(first, 100)
			if c.play(s); s.Delivered() != 700 || s.Missed() != c.want {
				t.Errorf("%s, strategy %d: delivered %d and missed %d, want 700 and %d", name, strategy, s.Delivered(), s.Missed(), c.want)
			}
		}
	}
}

func image(id, start int64) func(*wire.Status) {
	return func(s *wire.Status) { s.Image = wire.ImageReport{ID: id, Start: start} }
}

func TestWhatOneMemberMissesIsCounted(t *testing.T) {
	steady, member := wire.ExactReceiverID(1<<32), wire.ExactReceiverID(2<<32)
	first := image(1, 0)
	dropOut := func(s *story) {
		s.pass(timeout - 1)
		s.hear(steady, 100, first)
		s.pass(1)
	}
	for name, c := range map[string]struct {
		play func(*story)
		want int64
	}{
		"back before more was sent":   {func(s *story) { dropOut(s); s.hear(member, 100, first) }, 0},
		"gone for good, counted once": {func(s *story) { dropOut(s); s.hear(steady, 300, first); s.hear(steady, 900, first) }, 200},
		"rejoins later":               {func(s *story) { dropOut(s); s.hear(steady, 300, first); s.hear(member, 700, image(2, 500)) }, 400},
		"rejoins unnoticed":           {func(s *story) { s.hear(steady, 900, first); s.hear(member, 700, image(2, 500)) }, 400},
		"leaves":                      {func(s *story) { s.hear(member, 50, first, leaving); dropOut(s); s.hear(steady, 900, first) }, 0},
		"leaves, and an old status follows": {func(s *story) {
			s.hear(member, 50, first, leaving)
			s.hear(member, 100, first)
			dropOut(s)
			s.hear(steady, 900, first)
		}, 0},
		"all leave data unread": {func(s *story) { s.hear(member, 70, first, leaving); s.hear(steady, 50, first, leaving) }, 30},
	} {
		for _, strategy := range []Strategy{Max, Min} {
			s := newStory(t, Config{Strategy: strategy})
			s.stream.Group = true
			s.hear(steady, 100, first)
			s.hear(member, 100, first)
			if c.play(s); s.Missed() != c.want {
				t.Errorf("%s, strategy %d: missed %d, want %d", name, strategy, s.Missed(), c.want)
			}
		}
	}
}

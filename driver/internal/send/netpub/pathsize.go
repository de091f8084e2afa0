package netpub

import (
	"maps"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

// Some paths drop long packets without a word. When repairs fail to fill a gap, the sender therefore
// sends probes of several lengths, and keeps its datagrams to the longest that every receiver answers,
// much as RFC 8899 describes. That takes receivers that accept slices. A healthy path is never probed.

const (
	// A gap starts a search once it has been asked for this long, and for suspectTrips round trips.
	suspectAfter = 250 * time.Millisecond
	suspectTrips = 4

	// A search repeats its probes, so that chance loss is not taken for a limit.
	searchRounds  = 3
	roundInterval = 50 * time.Millisecond

	// searchPause is the least time between two searches.
	searchPause = 5 * time.Second

	// raiseInterval is how often a busy stream with shortened datagrams looks whether the path has widened.
	raiseInterval = time.Minute
)

// probeLengths are tried besides the MTU. They lie closest where tunnels and overlays put their limits.
var probeLengths = [...]int{512, 768, 1024, 1152, 1184, 1216, 1248, 1280, 1312, 1344, 1376, 1408, 1440, 1472, 2048, 4096, 8192}

// sizeSearch finds the longest datagram that the path carries.
type sizeSearch struct {
	longest  map[int64]int // answered, by receiver id; nil between searches
	rounds   int
	stepAt   clock.Mono
	gapStart int64 // of the gap that the search is for, or -1 if it looks for a wider path
	endedAt  clock.Mono
}

// searchPathSize starts, continues or ends a search.
func (p *Publication) searchPathSize(now clock.Mono) {
	s := &p.watch.search
	if s.longest == nil && !p.startSearch(now) || now < s.stepAt {
		return
	}
	if s.rounds == searchRounds {
		p.endSearch(now)
		return
	}
	// The full length goes first: a policer drops the end of a burst, and would pass for a narrow path.
	p.sendSizeProbe(p.log.MTU(), now)
	known := s.carried()
	for _, length := range probeLengths {
		if length > known && length < p.log.MTU() {
			p.sendSizeProbe(length, now)
		}
	}
	s.stepAt = now.Add(roundInterval)
	if s.rounds++; s.rounds == searchRounds {
		rtt, _ := p.pace.Report()
		s.stepAt = s.stepAt.Add(2 * rtt)
	}
}

func (p *Publication) startSearch(now clock.Mono) bool {
	s, gap := &p.watch.search, &p.watch.gap
	switch {
	case !p.TakesSlices(now) || s.endedAt != 0 && now.Sub(s.endedAt) < searchPause:
		return false
	case p.gapIsOpen(now):
		if rtt, _ := p.pace.Report(); gap.lastAt.Sub(gap.firstAt) < max(suspectAfter, suspectTrips*rtt) {
			return false
		}
		s.gapStart = gap.start
	case p.datagramLength < p.log.MTU() && p.movedAt.Sub(s.endedAt) >= raiseInterval:
		s.gapStart = -1
	default:
		return false
	}
	s.longest, s.rounds = map[int64]int{}, 0
	return true
}

// carried returns the longest probe that all who have answered any have answered, or 0.
func (s *sizeSearch) carried() int {
	if len(s.longest) == 0 {
		return 0
	}
	return slices.Min(slices.Collect(maps.Values(s.longest)))
}

func (p *Publication) endSearch(now clock.Mono) {
	s, gap := &p.watch.search, &p.watch.gap
	switch length := s.carried(); {
	case length > p.datagramLength && s.gapStart < 0:
		p.SetDatagramLength(length)
	case length > 0 && length < p.datagramLength && p.gapIsOpen(now) && gap.start >= s.gapStart:
		p.SetDatagramLength(length)
		*gap = askedGap{} // repairs are worth trying again
		p.pace.Relearn(now)
	}
	s.longest, s.endedAt = nil, now
}

// sendSizeProbe sends a round trip probe that is padded to length. In place of a time it carries that
// length, negated, which the answer echoes.
func (p *Publication) sendSizeProbe(length int, now clock.Mono) {
	probe := wire.RTT{Stream: p.config.Stream, Timestamp: -int64(length), WantsReply: true}
	p.path.Post(probe.Append(make([]byte, 0, length))[:length], now)
}

func (s *sizeSearch) onAnswer(a wire.RTT) {
	if s.longest != nil && len(s.longest) < flow.MaxReceivers && a.Timestamp >= -wire.MaxDatagram {
		s.longest[a.ReceiverID] = max(s.longest[a.ReceiverID], int(-a.Timestamp))
	}
}

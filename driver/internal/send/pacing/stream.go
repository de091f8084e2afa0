package pacing

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// overhead is what the Ethernet, IPv4 and UDP headers add to a datagram.
	overhead = 42

	// Every member of a group answers each probe, so probes are this far apart for each member but the first.
	probeGapPerMember = 100 * time.Microsecond
)

// Receiver is a receiver that sets a stream's pace.
type Receiver struct {
	ID   int64
	Host netip.Addr
}

// A member keeps the path to the address from which it was first heard.
type member struct {
	Receiver
	path    *path
	tallies bool   // its answers say how much it has missed
	missed  uint32 // by its last answer
	doubles bool   // another member counts the losses of its path
}

// count takes the bytes that the member has missed so far. They can fall, if datagrams were duplicated or
// overtaken by the probe.
func (m *member) count(missed uint32) {
	if m.tallies && !m.doubles {
		m.path.lost += int64(int32(missed - m.missed))
	}
	m.tallies, m.missed = true, missed
}

// Stream is one publication's share of the paths to its receivers. With no receivers it has no limit.
type Stream struct {
	pacer  *Pacer
	resume func()

	members []member
	paths   []*path // theirs, each once
	fastest bool    // only the fastest path sets the pace

	queue      *path // where it waits, if it does
	turn       *path // whose turn it is taking
	allowed    int   // datagrams, by the last Allowance
	backlogged bool  // it used all of that
	probedAt   clock.Mono
	sent       uint32 // bytes; see wire.Tally
}

// NewStream returns a stream without receivers. The pacer calls resume when the stream has waited and
// its turn has come, which lasts only for that call.
func (p *Pacer) NewStream(resume func()) *Stream { return &Stream{pacer: p, resume: resume} }

// SetReceivers names the receivers that set the pace: the slowest path to them does
// or, with fastest, the fastest. It reports whether a probe should be sent.
func (s *Stream) SetReceivers(receivers []Receiver, fastest bool, now clock.Mono) (probe bool) {
	s.fastest = fastest
	changed := false
	for n, r := range receivers {
		if n == len(s.members) || s.members[n].ID != r.ID {
			changed = true
			i := slices.IndexFunc(s.members[n:], func(m member) bool { return m.ID == r.ID })
			if i < 0 {
				i = len(s.members) - n
				s.members = append(s.members, member{path: s.pacer.join(r.Host, now)})
			}
			s.members[n], s.members[n+i] = s.members[n+i], s.members[n]
		}
		s.members[n].Receiver = r
	}
	if !changed && len(receivers) == len(s.members) {
		return false
	}
	s.keep(len(receivers))
	return slices.ContainsFunc(s.paths, func(p *path) bool { return p.firstProbeAt == 0 }) && s.startProbe(now)
}

// Close gives up the stream's paths.
func (s *Stream) Close() { s.keep(0) }

// keep drops all but the first n members.
func (s *Stream) keep(n int) {
	for _, m := range s.members[n:] {
		s.pacer.leave(m.path)
	}
	s.members, s.paths = slices.Delete(s.members, n, len(s.members)), nil
	for i := range s.members {
		m := &s.members[i]
		if m.doubles = slices.Contains(s.paths, m.path); !m.doubles {
			s.paths = append(s.paths, m.path)
		}
	}
	if q := s.queue; q != nil && !slices.Contains(s.paths, q) {
		q.waiting, s.queue = slices.DeleteFunc(q.waiting, func(other *Stream) bool { return other == s }), nil
	}
}

// pacing returns the paths that set the pace.
func (s *Stream) pacing() []*path {
	if !s.fastest || len(s.paths) < 2 {
		return s.paths
	}
	best := 0
	for i, p := range s.paths {
		if b := s.paths[best]; p.timeouts < b.timeouts || p.timeouts == b.timeouts && p.promise() > b.promise() {
			best = i
		}
	}
	return s.paths[best : best+1]
}

// Waiting reports whether the stream is waiting for its turn.
func (s *Stream) Waiting() bool { return s.queue != nil }

// Allowance returns how many datagrams of up to mtu bytes may be sent now. It is called only when there
// is something to send, since after a zero the stream waits for its turn.
//
// A stream that did not use up its last allowance goes ahead of those that wait, so a quiet stream is
// not held up by a flood.
func (s *Stream) Allowance(mtu int, now clock.Mono) int {
	if s.Waiting() {
		return 0
	}
	bytes := float64(unlimited)
	for _, p := range s.pacing() {
		room := p.room(now)
		switch {
		case p == s.turn, room > 0 && len(p.waiting) == 0:
		case s.turn != nil || !s.backlogged:
			room = p.overdraft()
		default:
			room = 0
		}
		if room == 0 {
			s.queue, p.waiting = p, append(p.waiting, s)
			s.pacer.schedule(p, now)
			return 0
		}
		bytes = min(bytes, room)
	}
	s.allowed, s.turn = int(math.Ceil(bytes/float64(mtu+overhead))), nil
	return s.allowed
}

func (s *Stream) takeTurn(p *path) {
	s.queue, s.turn = nil, p
	s.resume()
	s.turn = nil
}

// Sent counts what was sent after an Allowance, and reports whether a probe must follow it.
func (s *Stream) Sent(datagrams, bytes int, now clock.Mono) (probe bool) {
	if datagrams == 0 {
		return false
	}
	s.backlogged, s.sent = datagrams >= s.allowed, s.sent+uint32(bytes)
	for _, p := range s.paths {
		probe = p.charge(bytes+datagrams*overhead, datagrams, now) || probe
	}
	return probe && s.startProbe(now)
}

func (s *Stream) startProbe(now clock.Mono) bool {
	if now.Sub(s.probedAt) < time.Duration(len(s.members)-1)*probeGapPerMember {
		return false
	}
	s.probedAt = now
	for _, p := range s.paths {
		p.onProbeSent(now)
	}
	return true
}

// Probe returns the frame to send when a probe is due.
func (s *Stream) Probe(stream wire.Stream, now clock.Mono) wire.RTT {
	probe := wire.RTT{Stream: stream, Timestamp: int64(now), WantsReply: true}
	if len(s.paths) > 0 {
		// A second round trip's worth lets the stream go on while a loss is repaired.
		probe.Delay = wire.Tally{Bytes: s.sent, Transit: uint32(min(2*s.InTransit(), math.MaxInt32))}.Delay()
	}
	return probe
}

// OnAnswer takes a receiver's answer to a probe.
func (s *Stream) OnAnswer(frame wire.RTT, now clock.Mono) {
	if len(s.members) > 0 {
		s.pacer.takeAnswers(now)
		s.pacer.answers, s.pacer.heardAt = append(s.pacer.answers, answer{s, frame}), now
	}
}

func (s *Stream) takeAnswer(answer wire.RTT, now clock.Mono) {
	i := slices.IndexFunc(s.members, func(m member) bool { return m.ID == answer.ReceiverID })
	if i < 0 {
		return
	}
	m := &s.members[i]
	if tally, ok := answer.Tally(); ok {
		m.count(tally.Bytes)
	} else {
		m.tallies = false
	}
	m.path.onAnswer(clock.Mono(answer.Timestamp), now)
	s.pacer.schedule(m.path, now)
}

// OnNAK takes the news that a host lacks that many more bytes. It reports whether that is upstream's,
// or any other whose answers have no tally, and whose loss is therefore known only from its NAKs.
func (s *Stream) OnNAK(host netip.Addr, bytes int64) (untallied bool) {
	i := slices.IndexFunc(s.members, func(m member) bool { return m.Host == host || len(s.members) == 1 })
	if i < 0 || s.members[i].tallies {
		return false
	}
	s.members[i].path.lost += bytes
	return true
}

// InTransit returns the bytes that the longest of the stream's paths holds without a queue.
func (s *Stream) InTransit() (bytes int64) {
	for _, p := range s.paths {
		bytes = max(bytes, int64(p.rate()*p.baseRTT().Seconds()))
	}
	return bytes
}

// Report returns the round trip and the pacing rate, in bytes a second, of the slowest path that sets the
// pace. The round trip is zero until it is known, and the rate until the path has shown a limit.
func (s *Stream) Report() (rtt time.Duration, rate int64) {
	for _, p := range s.pacing() {
		rtt = max(rtt, p.smoothRTT)
		if p.phase != starting && (rate == 0 || int64(p.pacingRate) < rate) {
			rate = int64(p.pacingRate)
		}
	}
	return rtt, rate
}

// BaseRTT returns the shortest round trip to any receiver, or zero if that is not known.
func (s *Stream) BaseRTT() (rtt time.Duration) {
	for i, p := range s.paths {
		if i == 0 || p.baseRTT() < rtt {
			rtt = p.baseRTT()
		}
	}
	return rtt
}

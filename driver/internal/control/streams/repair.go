package streams

import (
	"math"
	"slices"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/link"
	"github.com/aeron/aeron/internal/logbuf"
)

// A publisher that stops in the middle of a write leaves a hole, which readers cannot pass.
// The driver pads over it only if the writer cannot damage anything afterwards:
//
//   - A Go client closes its link only when it can no longer write. Its holes are padded then,
//     at once, and never before while the log is in use. If it holds the log up for the unblock
//     timeout it is evicted, so that it lets go as soon as it runs.
//   - Once a stream has ended its storage is not reused, so any hole can be padded. The log is
//     abandoned first, which makes the late writer's call fail.
//   - Upstream's publishers give no such signs. Their holes are padded after the unblock timeout,
//     as upstream's drivers do.

// repairRetry is the shortest wait before another look at a hole.
const repairRetry = time.Millisecond

// repairState is who may write to a log, and how far it is known to be whole.
type repairState struct {
	writers      map[logbuf.Tag]link.Peer // linked clients that have had the publication, open or not
	foreignUntil clock.Mono               // until then, an unmarked hole may be an upstream publisher's

	// A lone writer does not announce its reservations, so it may own any unmarked hole up to loneEnd.
	lone    logbuf.Tag
	loneEnd int64

	checked int64 // no hole lies below this
	deadEnd int64 // the producer position when a writer's link last closed

	stalledAt    int64 // the position of the hole, or of the cleaning, that last held the log up
	stalledSince clock.Mono
	reported     bool
	abandonedAt  clock.Mono
}

// stalled returns how long the log has been held up at position.
func (s *repairState) stalled(position int64, now clock.Mono) time.Duration {
	if position != s.stalledAt || s.stalledSince == 0 {
		s.stalledAt, s.stalledSince, s.reported = position, now, false
	}
	return now.Sub(s.stalledSince)
}

// addWriter notes a client that is about to be given the log.
func (p *Publication) addWriter(clientID int64) {
	r, s := p.registry, &p.repair
	if s.writers == nil {
		s.writers, s.loneEnd = map[logbuf.Tag]link.Peer{}, logbuf.NoEndOfStream
	}
	if peer, linked := r.cfg.Clients.Peer(clientID); linked {
		s.writers[logbuf.TagOf(clientID)] = peer
		r.written.Add(clientID, p)
	}
	p.updateAnnouncing()
}

// updateAnnouncing spares a lone writer the cost of announcing its reservations.
func (p *Publication) updateAnnouncing() {
	s, now := &p.repair, p.registry.now()
	if p.foreignPublishers > 0 {
		s.foreignUntil = now.Add(p.registry.cfg.Settings.TimerInterval + p.registry.cfg.Settings.UnblockTimeout)
	}
	lone := len(s.writers) == 1 && s.checked >= s.deadEnd && (p.Exclusive || now >= s.foreignUntil)
	if lone {
		for s.lone = range s.writers {
		}
	}
	if lone != (s.loneEnd == logbuf.NoEndOfStream) {
		s.loneEnd = p.Log.Announce(!lone)
	}
}

// Unlink repairs the logs that a client may have been writing when its link closed.
func (r *Registry) Unlink(clientID int64) {
	tag := logbuf.TagOf(clientID)
	for _, p := range slices.Clone(r.written.Of(clientID)) {
		r.written.Remove(clientID, p)
		delete(p.repair.writers, tag)
		p.Log.Forget(tag)
		p.repair.deadEnd = p.Log.ProducerPosition()
		p.checkForHoles()
		p.Flow.Advance() // it may have been cleaning
		p.Log.Writers().Wake(r.cfg.Ringer)
	}
}

// forgetWriters is called when the publication is freed.
func (p *Publication) forgetWriters() {
	p.Log.Abandon(p.Log.EndOfStream())
	p.registry.repairing.Remove(p)
	for _, peer := range p.repair.writers {
		p.registry.written.Remove(peer.ClientID, p)
	}
}

// RepairDue returns when Repair next has work.
func (r *Registry) RepairDue() clock.Mono {
	if r.repairing.Len() == 0 {
		return math.MaxInt64
	}
	return r.repairAt
}

// Repair looks again at the holes that should soon be resolved.
func (r *Registry) Repair() {
	if r.now() >= r.RepairDue() {
		r.repairAt = math.MaxInt64
		for p := range r.repairing.Backward() {
			p.checkForHoles()
		}
	}
}

// checkForHoles pads the holes that it may, and names any client that the log is waiting for.
// It runs on every tick, and looks further than the readers have come only after a death or an end.
func (p *Publication) checkForHoles() {
	r, s, now := p.registry, &p.repair, p.registry.now()
	r.repairing.Remove(p)
	if p.phase >= lingering {
		return
	}
	end := max(s.deadEnd, p.Flow.Lead()+1)
	if p.phase == draining {
		end = logbuf.NoEndOfStream
	}
	hole, found := p.Flow.FindHole(s.checked, end)
	for found && p.padIfSafe(hole) {
		r.cfg.Counters.Increment(counters.UnblockedPublications)
		p.Log.Readers().Wake(r.cfg.Ringer)
		hole, found = p.Flow.FindHole(hole.Position, end)
	}
	s.checked = hole.Position
	p.updateAnnouncing()

	suspect, position := p.owner(hole), hole.Position
	if !found {
		p.Log.FinishRotation(position)
		suspect, position = p.Log.Cleaner()
	}
	if !found && suspect == logbuf.NoTag {
		s.stalledSince = 0
	}
	stalled := s.stalled(position, now)
	p.blame(suspect, stalled)
	if found && (position < s.deadEnd && stalled < r.cfg.Settings.TimerInterval || position >= p.Log.Abandoned() && now == s.abandonedAt) {
		if r.repairing.Len() == 0 {
			r.repairAt = math.MaxInt64
		}
		r.repairing.Add(p)
		r.repairAt = min(r.repairAt, now.Add(max(repairRetry, min(stalled/4, now.Sub(s.abandonedAt)))))
	}
}

// owner returns the tag of a linked client that may be writing the hole, or [logbuf.NoTag].
func (p *Publication) owner(hole logbuf.Hole) logbuf.Tag {
	s := &p.repair
	linked := func(t logbuf.Tag) bool { _, ok := s.writers[t]; return ok }
	tag := hole.Owner()
	if p.Exclusive || !hole.Marked() && hole.Position <= s.loneEnd {
		tag = s.lone
	}
	switch {
	case linked(tag):
		return tag
	case hole.Marked():
		return logbuf.NoTag
	}
	return p.Log.Reserver(linked)
}

// padIfSafe reports whether it has padded the hole.
func (p *Publication) padIfSafe(hole logbuf.Hole) bool {
	s, now := &p.repair, p.registry.now()
	stalled, orphan := s.stalled(hole.Position, now), p.owner(hole) == logbuf.NoTag
	switch {
	case orphan && hole.Position < s.deadEnd && (hole.Owner() != logbuf.NoTag || p.Exclusive || !hole.Marked() && now >= s.foreignUntil):
		return p.Log.Pad(hole, true)
	case p.phase == active:
		return orphan && !p.Exclusive && stalled >= p.registry.cfg.Settings.UnblockTimeout && p.Log.Pad(hole, false)
	case now < p.abandonAt:
		return false
	case hole.Position < p.Log.Abandoned():
		// A commit does not fence, so one that misses this gets a moment to show.
		p.Log.Abandon(hole.Position)
		s.abandonedAt = now
	}
	return now.Sub(s.abandonedAt) >= repairRetry && p.Log.Pad(hole, true)
}

// blame names a client that has held a shared log up for a tick, and evicts it after the unblock timeout.
func (p *Publication) blame(suspect logbuf.Tag, stalled time.Duration) {
	cfg, s := &p.registry.cfg, &p.repair
	var blocker logbuf.Blocker
	if peer, linked := s.writers[suspect]; linked && !p.Exclusive && p.phase == active && stalled >= cfg.Settings.TimerInterval/2 {
		blocker = logbuf.Blocker{ClientID: peer.ClientID, PID: int(peer.PID)}
	}
	if blocker != p.Log.Blocker() {
		p.Log.SetBlocker(blocker)
	}
	if blocker.ClientID != 0 && stalled >= cfg.Settings.UnblockTimeout && !s.reported {
		s.reported = true
		cfg.Report(command.Errorf(command.CodeGeneric, "stream %d of channel %s is stuck: %v; %s", p.session.streamID, p.Params.Text, blocker, blocker.Remedy()))
		cfg.Clients.Evict(blocker.ClientID)
	}
}

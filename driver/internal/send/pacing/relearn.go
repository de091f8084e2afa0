package pacing

import "github.com/aeron/aeron/internal/clock"

// Relearn forgets what is known of the stream's paths. It is for when their loss has turned out to have
// another cause than the rate, which would otherwise stay far too low.
func (s *Stream) Relearn(now clock.Mono) {
	for i := range s.members {
		s.members[i].tallies = false
	}
	for _, p := range s.paths {
		fresh := newPath(p.host, now)
		fresh.users, fresh.alarmAt, fresh.index, fresh.waiting = p.users, p.alarmAt, p.index, p.waiting
		*p = *fresh
		s.pacer.schedule(p, now)
	}
}

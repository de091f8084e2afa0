package resend

import (
	"testing"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

const start = clock.Mono(time.Hour)

func TestQueue(t *testing.T) {
	served := func(s *Queue, r Range, after time.Duration) bool {
		s.OnNAK(r, start.Add(after))
		_, ok := s.Next(start.Add(after))
		return ok
	}
	a, b, c := Range{0, 100}, Range{200, 300}, Range{400, 500}

	unicast := &Queue{Linger: 10 * time.Millisecond, Max: 16}
	if !served(unicast, a, 0) || served(unicast, Range{50, 100}, time.Millisecond) || !served(unicast, a, 10*time.Millisecond) {
		t.Error("a repeat must be ignored for the linger time and no longer")
	}
	if !served(unicast, b, 11*time.Millisecond) || !served(unicast, a, 11*time.Millisecond) {
		t.Error("unicast must remember only the last range")
	}

	group := &Queue{Linger: 10 * time.Millisecond, Max: 2, Group: true}
	if !served(group, a, 0) || !served(group, b, 0) || served(group, a, 0) || group.OnNAK(c, start) {
		t.Error("a group must remember Max ranges and refuse more")
	}
	if !served(group, c, time.Millisecond) || served(group, b, time.Millisecond) {
		t.Error("only the oldest range must make way")
	}

	delayed := &Queue{Delay: time.Millisecond, Max: 2}
	if served(delayed, a, 0) || delayed.Deadline() != start.Add(time.Millisecond) {
		t.Error("a delayed answer must wait")
	}
	if r, ok := delayed.Next(delayed.Deadline()); !ok || r != a {
		t.Errorf("then got %v, %v", r, ok)
	}
}

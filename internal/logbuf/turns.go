package logbuf

import (
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

const (
	turnLength = 4 * time.Microsecond
	// Writers take turns after this many collisions, each within three turns of the last.
	crowded = 32
)

// turns has concurrent writers that flood a log do so one at a time. Writers that
// alternate pass the tail's cache line to and fro for each message, and together are
// several times slower than one alone. Its words are only hints, so goroutines may race.
type turns struct {
	collidedAt, streak shm.Word64
	resumeAt           shm.Word64 // for the next writer to reserve, or 0
}

// collide notes that another writer has moved the tail under this one, and reports
// whether the next reservation should call giveWay.
func (t *turns) collide(now clock.Mono) bool {
	if now.Sub(clock.Mono(t.collidedAt.Swap(int64(now)))) > 3*turnLength {
		t.streak.Store(0)
	}
	if t.streak.Add(1) < crowded {
		return false
	}
	t.resumeAt.Store(int64(now.Add(turnLength)))
	return true
}

// giveWay waits out the others' turn, if one is due. The caller holds no reservation.
func (t *turns) giveWay() {
	if t.resumeAt.Load() != 0 {
		clock.SpinUntil(clock.Mono(t.resumeAt.Swap(0)))
	}
}

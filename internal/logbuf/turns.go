package logbuf

import (
	"math/rand/v2"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

const (
	turnLength = 4 * time.Microsecond
	// Writers take turns after this many collisions, while they keep up a message a microsecond.
	crowded = 32
)

// turns has concurrent writers that flood a log do so one at a time. Writers that
// alternate pass the tail's cache line to and fro for each message, and together are
// several times slower than one alone. Its words are only hints, so goroutines may race.
type turns struct {
	collidedAt, position, streak shm.Word64
	resumeAt                     shm.Word64 // for the next writer to reserve, or 0
}

// collide notes that another writer has moved the tail to position under a reservation
// of space, and reports whether it is time to take turns.
func (t *turns) collide(now clock.Mono, position int64, space int) bool {
	messages := (position - t.position.Swap(position)) / int64(space)
	if now.Sub(clock.Mono(t.collidedAt.Swap(int64(now)))).Microseconds() > messages {
		t.streak.Store(0)
	}
	return t.streak.Add(1) >= crowded
}

// concede has the next reservation wait for a turn, and reports whether it will. It
// leaves that to chance, since the writer of another publication may be conceding too.
func (t *turns) concede(now clock.Mono) bool {
	if rand.IntN(3) != 0 {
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

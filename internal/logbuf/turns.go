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

// giveWay may wait out the others' turn. It decides at random, since the writer that
// this one has collided with is making the same choice.
func giveWay(now clock.Mono) {
	if rand.IntN(3) == 0 {
		clock.SpinUntil(now.Add(turnLength))
	}
}

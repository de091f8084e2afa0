// Package linkmodel models one direction of a network link: a drop-tail queue that drains at a fixed
// rate, then random loss and a fixed delay. It holds no packets and reads no clock, so the simulator
// and the benchmark's link emulator share it.
package linkmodel

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/aeron/aeron/internal/clock"
)

// Mbit and Gbit are units of Config.Rate.
const (
	Mbit = 1_000_000
	Gbit = 1000 * Mbit
)

// Config describes a link. The zero value delivers everything at once.
type Config struct {
	Rate  int64         // bits per second; zero is unlimited
	Delay time.Duration // one way
	Queue int           // bytes that the queue holds; zero is unlimited
	Loss  float64       // chance that a packet is lost after it has used the link
}

// Counts says what became of the packets that were offered to a link.
type Counts struct {
	Offered int64
	Dropped int64 // because the queue was full
	Lost    int64 // at random
	Bytes   int64 // of the packets that arrive
}

// DroppedShare returns the share of the offered packets that found the queue full.
func (c Counts) DroppedShare() float64 { return float64(c.Dropped) / float64(max(c.Offered, 1)) }

// Link is one direction of a link. Its Config may be changed, and its Counts reset, at any time.
type Link struct {
	Config
	Counts

	rand        *rand.Rand
	busyUntil   clock.Mono // when the last queued packet will have been sent
	fraction    float64    // of a nanosecond past busyUntil, which matters on fast links
	lastArrival clock.Mono
}

// New returns an idle link whose random losses follow from the seed.
func New(c Config, seed uint64) *Link {
	return &Link{Config: c, rand: rand.New(rand.NewPCG(seed, 0))}
}

// Backlog returns how long a packet that is offered now would wait in the queue.
func (l *Link) Backlog(now clock.Mono) time.Duration { return max(l.busyUntil.Sub(now), 0) }

// Send offers a packet of that many bytes, headers included. It returns when the packet arrives, or
// false if it never does. Packets arrive in the order in which they were offered.
func (l *Link) Send(now clock.Mono, size int) (arrival clock.Mono, ok bool) {
	l.Offered++
	l.busyUntil = max(l.busyUntil, now)
	if l.Rate > 0 {
		nanosPerByte := 8e9 / float64(l.Rate)
		if l.Queue > 0 && l.busyUntil > now && float64(l.Backlog(now))/nanosPerByte+float64(size) > float64(l.Queue) {
			l.Dropped++
			return 0, false
		}
		var whole float64
		whole, l.fraction = math.Modf(l.fraction + float64(size)*nanosPerByte)
		l.busyUntil = l.busyUntil.Add(time.Duration(whole))
	}
	if l.Loss > 0 && l.rand.Float64() < l.Loss {
		l.Lost++
		return 0, false
	}
	l.Bytes += int64(size)
	l.lastArrival = max(l.lastArrival, l.busyUntil.Add(l.Delay))
	return l.lastArrival, true
}

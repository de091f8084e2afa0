package udp

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

const (
	// errorInterval is the least time between two reports of a port's failed sends.
	errorInterval = time.Second

	// failureMemory is how long a failure counts if nothing more is sent to its address.
	failureMemory = 2 * time.Second
)

// Port is a socket whose sending cannot fail. A datagram that the system refuses is reported and
// then treated as lost on the way, which the protocol repairs.
type Port struct {
	Socket
	ShortSends counters.Counter
	Report     func(error)

	reportAt clock.Mono

	failure  error // of the last send that failed, until one to the same address succeeds
	failedTo netip.AddrPort
	failedAt clock.Mono
}

// Failure returns the error with which sends to some address are failing, or nil.
func (p *Port) Failure(now clock.Mono) error {
	if p.failure != nil && now.Sub(p.failedAt) > failureMemory {
		p.failure = nil
	}
	return p.failure
}

// Transmit sends datagrams. It returns how many were sent, and how many the caller should not
// offer again: those that were sent, and the next one too if the system refused it.
func (p *Port) Transmit(to netip.AddrPort, datagrams [][]byte, now clock.Mono) (sent, done int) {
	n, err := p.Send(to, datagrams)
	if n < len(datagrams) {
		p.ShortSends.Add(1)
	}
	if err == nil {
		if p.failure != nil && to == p.failedTo {
			p.failure = nil
		}
		return n, n
	}
	p.failure, p.failedTo, p.failedAt = err, to, now
	if now >= p.reportAt {
		p.reportAt = now.Add(errorInterval)
		p.Report(fmt.Errorf("WARN sending from %s to %s: %w", p.LocalAddr(), to, err))
	}
	return n, n + 1
}

// outboxFrames is how many frames an Outbox gathers.
const outboxFrames = 64

// Outbox gathers an agent's control frames, so that those of many streams to one peer leave in one
// call. The agent must flush it before a cycle ends or a port closes. The zero value is empty.
type Outbox struct {
	port   *Port
	to     netip.AddrPort
	space  []byte
	frames [][]byte
}

// Post sends a copy of frame soon. If the socket is full by then, it is lost.
func (o *Outbox) Post(p *Port, to netip.AddrPort, frame []byte, now clock.Mono) {
	if p != o.port || to != o.to || len(o.frames) == outboxFrames {
		o.Flush(now)
		o.port, o.to = p, to
	}
	o.space = append(o.space, frame...)
	o.frames = append(o.frames, o.space[len(o.space)-len(frame):])
}

// Flush sends what has been posted.
func (o *Outbox) Flush(now clock.Mono) {
	if len(o.frames) > 0 {
		o.port.Transmit(o.to, o.frames, now)
		o.space, o.frames = o.space[:0], o.frames[:0]
	}
}

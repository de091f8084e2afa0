package udp

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/counters"
)

// errorInterval is the least time between two reports of a port's failed sends.
const errorInterval = time.Second

// Port is a socket whose sending cannot fail. A datagram that the system refuses is reported and
// then treated as lost on the way, which the protocol repairs.
type Port struct {
	Socket
	ShortSends counters.Counter
	Report     func(error)

	reportAt clock.Mono
}

// Transmit sends datagrams. It returns how many went, and how many are done with, which is one more
// if the next was refused.
func (p *Port) Transmit(to netip.AddrPort, datagrams [][]byte, now clock.Mono) (sent, done int) {
	n, err := p.Send(to, datagrams)
	if n < len(datagrams) {
		p.ShortSends.Add(1)
	}
	if err == nil {
		return n, n
	}
	if now >= p.reportAt {
		p.reportAt = now.Add(errorInterval)
		p.Report(fmt.Errorf("WARN sending from %s to %s: %w", p.LocalAddr(), to, err))
	}
	return n, n + 1
}

package streams

import (
	"errors"
	"fmt"
	"math"

	"github.com/aeron/aeron/driver/internal/control/clients"
	"github.com/aeron/aeron/internal/logbuf"
)

// ErrUndelivered is wrapped by the error of a shutdown that left messages behind.
var ErrUndelivered = errors.New("messages were not delivered")

// maxShortfalls is the most streams that such an error lists.
const maxShortfalls = 10

// Shutdown ends every publication, so that the messages it has accepted drain.
func (r *Registry) Shutdown() {
	for p := range r.publications.Backward() {
		if !p.Log.Revoked() {
			p.owedSubscribers = p.Log.Connected() || p.CutOff.Load()
			p.owedSpies = !p.owedSubscribers && p.unreadBySpies() > 0
		}
		if p.owedSubscribers || p.owedSpies {
			r.awaited.Add(p)
		}
		p.end(clients.Closed)
	}
}

// Drained reports whether Shutdown has nothing left to wait for.
func (r *Registry) Drained() bool {
	for p := range r.awaited.Backward() {
		if p.owedSubscribers && !p.deliveryOver() || p.owedSpies && p.unreadBySpies() > 0 {
			return false
		}
		r.awaited.Remove(p)
	}
	return true
}

// Undelivered returns an error that lists what has not arrived since Shutdown,
// or nil.
func (r *Registry) Undelivered() error {
	lost := r.undelivered
	for p := range r.publications.All() {
		if err := p.shortfall(); err != nil {
			lost = append(lost, err)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	if more := len(lost) - maxShortfalls; more > 0 {
		lost = append(lost[:maxShortfalls:maxShortfalls], fmt.Errorf("and more on %d other streams", more))
	}
	return fmt.Errorf("%w: %w", ErrUndelivered, errors.Join(lost...))
}

// deliveryOver reports whether a publication that has ended has delivered all that it can.
func (p *Publication) deliveryOver() bool {
	switch {
	case p.Params.IPC:
		return p.finishDraining() || p.missing() == 0
	case p.endpoint == nil:
		return true
	case p.phase == lingering:
		return !p.Log.Connected() || p.missing() == 0
	}
	// A spy that has stopped before the last padding keeps the sender from lingering.
	return p.readers.holding > 0 && p.Log.EndOfStream() != logbuf.NoEndOfStream && p.missing() == 0
}

// missing returns how many bytes the slowest consumer has yet to get.
func (p *Publication) missing() int64 { return p.bytesAfter(p.Flow.Delivered()) }

// unreadBySpies returns how many bytes the slowest spy has yet to read.
func (p *Publication) unreadBySpies() int64 {
	if p.Params.IPC || p.readers.holding == 0 {
		return 0
	}
	slowest := int64(math.MaxInt64)
	for _, spy := range p.readers.positions() {
		slowest = min(slowest, spy.Get())
	}
	return p.bytesAfter(slowest)
}

// bytesAfter returns how much was written after position. Padding after the last
// message does not count, since a subscriber has no reason to poll for it.
func (p *Publication) bytesAfter(position int64) int64 {
	end := p.Log.ProducerPosition()
	return max(0, end-p.Log.PastPadding(position, end))
}

// shortfall describes what a shutdown has not delivered of the publication.
func (p *Publication) shortfall() error {
	var missing int64
	if p.owedSubscribers {
		missing = p.missing() + p.Log.Missed()
	} else if p.owedSpies {
		missing = p.unreadBySpies()
	}
	if missing > 0 {
		return fmt.Errorf("%d bytes of stream %d, session %d, on %s", missing, p.session.streamID, p.session.id, p.Params.Text)
	}
	return nil
}

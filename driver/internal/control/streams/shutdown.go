package streams

import (
	"errors"
	"fmt"
	"slices"

	"github.com/aeron/aeron/driver/internal/control/clients"
)

// ErrUndelivered is wrapped by the error of a shutdown that left messages behind.
var ErrUndelivered = errors.New("messages were not delivered")

// maxShortfalls is the most streams that such an error lists.
const maxShortfalls = 10

// shortfalls describes the first few publications that lost messages, and counts the rest.
type shortfalls struct {
	listed []error
	more   int
}

func (s *shortfalls) add(err error) {
	switch {
	case err == nil:
	case len(s.listed) < maxShortfalls:
		s.listed = append(slices.Clip(s.listed), err) // a copy of s stays as it is
	default:
		s.more++
	}
}

// Shutdown ends every publication, so that the messages it has accepted drain.
func (r *Registry) Shutdown() {
	for p := range r.publications.Backward() {
		p.owed = p.Params.IPC && p.Log.Connected()
		if !p.Log.Revoked() && (p.owed || !p.Params.IPC) {
			r.awaited.Add(p)
		}
		p.end(clients.Closed)
	}
}

// Drained reports whether Shutdown has nothing left to wait for.
func (r *Registry) Drained() bool {
	for p := range r.awaited.Backward() {
		if !p.deliveryOver() {
			return false
		}
		r.awaited.Remove(p)
	}
	return true
}

// Unconfirmed returns how many bytes Shutdown is still waiting for remote drivers to confirm.
func (r *Registry) Unconfirmed() (bytes int64) {
	for p := range r.awaited.All() {
		if !p.Params.IPC {
			bytes += p.missing()
		}
	}
	return bytes
}

// Undelivered returns an error that lists what UDP publications have lost since the
// driver started, and what has not arrived since Shutdown. It is nil if there is nothing.
func (r *Registry) Undelivered() error {
	all := r.undelivered
	for p := range r.publications.All() {
		all.add(p.shortfall())
	}
	lost := all.listed
	if len(lost) == 0 {
		return nil
	}
	if all.more > 0 {
		lost = append(slices.Clip(lost), fmt.Errorf("and more on %d other streams", all.more))
	}
	return fmt.Errorf("%w: %w", ErrUndelivered, errors.Join(lost...))
}

// deliveryOver reports whether a publication that has ended has delivered all that it can.
func (p *Publication) deliveryOver() bool {
	if p.Params.IPC {
		return p.finishDraining() || p.missing() == 0
	}
	return p.settled
}

// missing returns how many bytes the slowest consumer has yet to get.
func (p *Publication) missing() int64 { return p.bytesAfter(p.Flow.Delivered()) }

// bytesAfter returns how much was written after position. Padding after the last
// message does not count, since a subscriber has no reason to poll for it.
func (p *Publication) bytesAfter(position int64) int64 {
	end := p.Log.ProducerPosition()
	return max(0, end-p.Log.PastPadding(position, end))
}

// shortfall describes what the publication has not delivered, or returns nil. A UDP
// publication accepts messages only while it has a receiver, so it owes them all.
func (p *Publication) shortfall() error {
	if p.Log.Revoked() || p.Params.IPC && !p.owed {
		return nil
	}
	if missing := p.missing() + p.Log.Missed(); missing > 0 {
		return fmt.Errorf("%d bytes of stream %d, session %d, on %s", missing, p.session.streamID, p.session.id, p.Params.Text)
	}
	return nil
}

package sender

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/send/flow"
	"github.com/aeron/aeron/internal/clock"
)

const (
	// After this long without a status message a dynamic destination is dropped, and the name of
	// any other is looked up again.
	destinationTimeout = 5 * time.Second

	// minEventInterval bounds the rate at which a remote peer can make work for the conductor.
	minEventInterval = time.Millisecond
)

var errTooManyDestinations = fmt.Errorf("a dynamic destination was refused: the limit is %d", flow.MaxReceivers)

type destination struct {
	id         int64 // registration id, if it is manual
	addr       netip.AddrPort
	receiverID int64
	known      bool // a status message has given receiverID
	heardAt    clock.Mono
}

func (e *endpoint) setDestinations(d []destination) {
	e.destinations = d
	if e.count.Valid() {
		e.count.Set(int64(len(d)))
	}
}

// find returns the destination that a control frame came from. A host with several addresses may
// answer from another than the one it was sent to, so a known receiver id counts as well. A dynamic
// destination is only ever an address: a receiver whose address changes becomes a new one.
func (e *endpoint) find(receiverID int64, from netip.AddrPort) *destination {
	if e.mode == Fixed {
		return &e.destinations[0]
	}
	var sameReceiver *destination
	for i := range e.destinations {
		switch d := &e.destinations[i]; {
		case d.addr == from:
			return d
		case e.mode != Dynamic && d.known && d.receiverID == receiverID && d.addr.Port() == from.Port():
			sameReceiver = d
		}
	}
	return sameReceiver
}

// heard notes a status message, whatever its stream.
func (e *endpoint) heard(receiverID int64, from netip.AddrPort) {
	heard := destination{addr: from, receiverID: receiverID, known: true, heardAt: e.sender.now}
	switch d := e.find(receiverID, from); {
	case d != nil:
		heard.id, heard.addr = d.id, d.addr
		*d = heard
	case e.mode != Dynamic:
	case len(e.destinations) < flow.MaxReceivers:
		e.setDestinations(append(e.destinations, heard))
	default:
		e.sender.config.Error(errTooManyDestinations)
	}
}

func (s *Sender) checkInterval() time.Duration {
	if interval := s.config.Settings.ReResolutionInterval; interval > 0 {
		return min(interval, time.Second)
	}
	return time.Second
}

// checkEndpoints deals with the destinations that have fallen silent.
func (s *Sender) checkEndpoints() {
	s.checkAt = clock.Never
	resolve := s.config.Settings.ReResolutionInterval > 0 && s.now >= s.resolveAt
	if resolve {
		s.resolveAt = s.now.Add(s.config.Settings.ReResolutionInterval)
	}
	silent := func(d destination) bool { return s.now.Sub(d.heardAt) > destinationTimeout }
	for _, e := range s.endpoints {
		s.checkAt = s.now.Add(s.checkInterval())
		e.expirePeers()
		if e.mode == Dynamic {
			e.setDestinations(slices.DeleteFunc(e.destinations, silent))
			continue
		}
		for _, d := range e.destinations {
			if resolve && (silent(d) || !d.addr.IsValid()) && !d.addr.Addr().IsMulticast() {
				s.config.Emit(Silent{Endpoint: e.id, Destination: d.id})
			}
		}
	}
}

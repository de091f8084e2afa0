package receiver

import (
	"maps"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// unwantedInterval is the least time between two reports of one unwanted stream.
	unwantedInterval = 500 * time.Millisecond

	// maxUnwanted is how many unwanted streams of one socket are reported in that time.
	maxUnwanted = 16
)

// Unwanted reports a setup that no subscription wants. It repeats while such setups arrive.
type Unwanted struct {
	Endpoint int64
	wire.Stream
	Source netip.AddrPort
}

func (Unwanted) receiverEvent() {}

// checkWanted reports a setup that nobody wants to the conductor, and to a sender that has no other receiver.
func (t *transport) checkWanted(setup wire.Setup, source netip.AddrPort) {
	e := t.endpoint
	now := e.receiver.now.Mono
	if e.wants(setup.Stream) || now < t.unwanted[setup.StreamID] {
		return
	}
	if s := e.streams[setup.StreamID]; s != nil {
		if _, barred := s.barred[setup.SessionID]; barred {
			return // its subscribers have asked not to rejoin
		}
	}
	maps.DeleteFunc(t.unwanted, func(_ int32, until clock.Mono) bool { return now >= until })
	if len(t.unwanted) == maxUnwanted {
		return
	}
	if t.unwanted == nil {
		t.unwanted = map[int32]clock.Mono{}
	}
	t.unwanted[setup.StreamID] = now.Add(unwantedInterval)
	e.receiver.config.Emit(Unwanted{Endpoint: e.config.ID, Stream: setup.Stream, Source: source})
	if setup.Extended && !setup.Group && !t.group.IsValid() {
		var space [64]byte
		t.Reply(source, wire.NoticeUnwanted.Append(space[:0], setup.Stream), now)
	}
}

package secure

import (
	"errors"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/trust"
)

// cause is why one end refuses the other. The values are sent to the peer.
type cause byte

const (
	causeNone cause = iota
	causeUnknownCA
	causeExpired
	causeNotAllowed
	causeOther
)

func causeOf(err error) cause {
	switch {
	case errors.Is(err, trust.ErrUnknownCA):
		return causeUnknownCA
	case errors.Is(err, trust.ErrExpired):
		return causeExpired
	case errors.Is(err, trust.ErrNotAllowed):
		return causeNotAllowed
	}
	return causeOther
}

// refusal is how a failure to connect is shown to publishers and to operators.
type refusal struct {
	reason  logbuf.Reason
	counter counters.SecurityID
}

var (
	refusalOther = refusal{logbuf.ReasonHandshakeFailed, counters.HandshakeFailures}
	refusalPlain = refusal{logbuf.ReasonPeerPlain, counters.PeerPlain}
)

// ofPeer describes this driver's refusal of a peer.
func (c cause) ofPeer() refusal {
	switch c {
	case causeUnknownCA:
		return refusal{logbuf.ReasonPeerUnknownCA, counters.PeerUnknownCA}
	case causeExpired:
		return refusal{logbuf.ReasonPeerExpired, counters.PeerExpired}
	case causeNotAllowed:
		return refusal{logbuf.ReasonPeerNotAllowed, counters.PeerNotAllowed}
	default:
		return refusalOther
	}
}

// byPeer describes a peer's refusal of this driver.
func (c cause) byPeer() refusal {
	switch c {
	case causeUnknownCA:
		return refusal{logbuf.ReasonOwnUnknownCA, counters.OwnUnknownCA}
	case causeExpired:
		return refusal{logbuf.ReasonOwnExpired, counters.OwnExpired}
	case causeNotAllowed:
		return refusal{logbuf.ReasonOwnNotAllowed, counters.OwnNotAllowed}
	default:
		return refusalOther
	}
}

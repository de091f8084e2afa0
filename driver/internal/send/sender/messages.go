package sender

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/send/netpub"
	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/wire"
)

// Command is a request from the conductor. The conductor chooses all ids. A command that names
// something the sender no longer has is ignored.
type Command interface{ apply(s *Sender) }

// Mode says how an endpoint finds its destinations.
type Mode int

// The modes.
const (
	Fixed    Mode = iota // one address, unicast or multicast
	Manual               // those that AddDestination names
	Dynamic              // whoever sends a status message
	Response             // for each publication, the receiver that asks for its setup
)

// OpenEndpoint hands over a socket. A multicast socket is bound to the control group.
type OpenEndpoint struct {
	ID           int64
	Socket       udp.Socket
	Mode         Mode
	Remote       netip.AddrPort   // where a Fixed endpoint sends
	Destinations counters.Counter // mdc-num-dest, for Manual and Dynamic
}

// CloseEndpoint closes the socket of an endpoint that has no publications left. EndpointClosed
// follows.
type CloseEndpoint struct{ ID int64 }

// AddDestination adds a destination to a Manual endpoint.
type AddDestination struct {
	Endpoint, ID int64          // ID is the destination's registration id
	Addr         netip.AddrPort // invalid while its name does not resolve
}

// RemoveDestination undoes AddDestination.
type RemoveDestination struct{ Endpoint, ID int64 }

// Redirect gives a Fixed endpoint, or one destination of a Manual one, a new address. A change is
// counted in the system counters.
type Redirect struct {
	Endpoint, Destination int64
	Addr                  netip.AddrPort
}

// AddPublication starts sending a log. The sender uses the log and the counters until Done.
type AddPublication struct {
	Endpoint int64
	netpub.Config

	// ShowPeers is given the names of a secure publication's receivers when they change, on the
	// sender's goroutine.
	ShowPeers func(names []string)
}

// Drain says that the publication's last publisher has gone. Drained and Done follow.
type Drain struct{ ID int64 }

// Revoke ends the publication without sending the rest. Drained and Done follow.
type Revoke struct{ ID int64 }

// SetSpies replaces the positions of the spies that hold the publication back. The sender keeps
// the slice.
type SetSpies struct {
	ID        int64
	Positions []counters.Counter
}

// Event is a notification for the conductor: one of the types below.
type Event interface{ senderEvent() }

// EndpointClosed says that the endpoint's port is free and its counters unused.
type EndpointClosed struct{ ID int64 }

// Silent says that a Fixed unicast endpoint, or a destination of a Manual one, has not been heard
// from for a while, so that its name, if it has one, should be looked up again. It repeats.
type Silent struct{ Endpoint, Destination int64 }

// Drained says that the publication has begun to linger: its spies are to lose their image.
type Drained struct{ ID int64 }

// Settled says that a closed publication has no receiver or spy left to wait for. A shutdown need not
// wait for Done.
type Settled struct{ ID int64 }

// Done says that the sender no longer uses the publication's log and counters.
type Done struct {
	ID     int64
	GaveUp bool // a receiver that had not left was still without some of the data
}

// Rejected says that a live receiver has rejected the publication.
type Rejected struct {
	ID          int64
	Destination int64 // registration id of the manual destination, or -1
	Source      netip.AddrPort
	Frame       wire.Error
}

// ResponseSetup names the session that will answer the request publication ID. It repeats until
// the response stream has connected.
type ResponseSetup struct {
	ID        int64
	SessionID int32
}

// ResponseConnected says that the response publication ID has had its first status message.
type ResponseConnected struct{ ID int64 }

func (EndpointClosed) senderEvent()    {}
func (Silent) senderEvent()            {}
func (Drained) senderEvent()           {}
func (Settled) senderEvent()           {}
func (Done) senderEvent()              {}
func (Rejected) senderEvent()          {}
func (ResponseSetup) senderEvent()     {}
func (ResponseConnected) senderEvent() {}

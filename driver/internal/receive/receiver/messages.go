package receiver

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/driver/internal/receive/netimage"
	"github.com/aeron/aeron/internal/wire"
)

// Command is a request from the conductor. The conductor chooses all ids. A command that names
// something the receiver no longer has is ignored.
type Command interface{ apply(r *Receiver) }

// OpenEndpoint makes an endpoint, which receives nothing until it has a transport. A plain channel
// has one transport, and a multi-destination subscription has one for each destination.
type OpenEndpoint struct {
	ID       int64
	GroupTag wire.GroupTag

	ChannelStamp wire.Stamp // channel-rcv-ts-offset
	MediaStamp   wire.Stamp // media-rcv-ts-offset; the sockets must be opened with Timestamps
}

// CloseEndpoint ends the endpoint's images at once and closes its sockets. EndpointClosed follows.
// To let senders hear that the images have ended, wait for each ImageEnded first.
type CloseEndpoint struct{ ID int64 }

// AddTransport hands over a socket.
type AddTransport struct {
	Endpoint, ID int64
	Socket       udp.Socket

	Group   netip.AddrPort // the data group, if the socket is multicast
	TTL     int32          // for multicast
	Control netip.AddrPort // the channel's control address, if it has one

	// Response marks Control as that of a response channel, which is asked for setups only by
	// RequestSetup. Any other control address is told of this receiver every second.
	Response bool
}

// RemoveTransport closes a transport's socket. TransportClosed follows.
type RemoveTransport struct{ Endpoint, ID int64 }

// Redirect gives a transport a new control address. A change is counted in the system counters.
type Redirect struct {
	Endpoint, Transport int64
	Control             netip.AddrPort
}

// Interest is the sessions that a subscription wants.
type Interest struct {
	Endpoint   int64
	StreamID   int32
	SessionID  int32
	OneSession bool // only SessionID is wanted
}

// Subscribe makes the receiver ask for images. Equal interests are counted.
type Subscribe Interest

// Unsubscribe undoes one Subscribe. The images that nobody wants any more end.
type Unsubscribe Interest

// RequestSetup asks the endpoint's control addresses for the setup of one session, once.
type RequestSetup struct {
	Endpoint int64
	wire.Stream
}

// AddImage answers ImageWanted. The receiver uses the log and the counters until ImageEnded, which
// always follows, at once if the image is no longer wanted.
type AddImage struct {
	Endpoint int64
	netimage.Config
}

// RefuseImage answers ImageWanted. The session is ignored for a second and may then ask again.
type RefuseImage struct {
	Endpoint int64
	wire.Stream
	Reason string // sent to the sender, unless it is empty
}

// Reject makes an image ignore its data and send errors, until it times out.
type Reject struct {
	ID     int64
	Reason string
}

// SetResponse makes an image repeatedly tell its sender which session will answer it.
type SetResponse struct {
	ID        int64
	SessionID int32
}

// ClearResponse undoes SetResponse.
type ClearResponse struct{ ID int64 }

// SubscribersChanged makes an image look at its subscribers again, after one has joined or left.
type SubscribersChanged struct{ ID int64 }

// Event is a notification for the conductor: one of the types below.
type Event interface{ receiverEvent() }

// EndpointClosed says that the endpoint's ports are free.
type EndpointClosed struct{ ID int64 }

// TransportClosed says that the transport's port is free.
type TransportClosed struct{ Endpoint, ID int64 }

// Silent says that a transport with a control address has heard nothing for a while, so that the
// address's name, if it has one, should be looked up again. It repeats.
type Silent struct{ Endpoint, Transport int64 }

// ImageWanted reports a valid setup for a wanted session that has no image. The conductor must
// answer with AddImage or RefuseImage.
type ImageWanted struct {
	Endpoint, Transport int64
	Setup               wire.Setup
	Source              netip.AddrPort
	Multicast           bool
	Peer                *udp.Peer // nil unless the channel is secure
}

// ImageEnded says that the receiver no longer uses an image's log and counters. Its subscribers have
// read it all, unless it was revoked or rejected, or its endpoint closed. The log says why it ended.
type ImageEnded struct{ ID int64 }

func (EndpointClosed) receiverEvent()  {}
func (TransportClosed) receiverEvent() {}
func (Silent) receiverEvent()          {}
func (ImageWanted) receiverEvent()     {}
func (ImageEnded) receiverEvent()      {}

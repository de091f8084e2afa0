// Package udp gives the driver non-blocking sockets that send and receive in batches.
//
// On Linux a batch is one system call, and runs of equal datagrams cross the kernel as one buffer
// (UDP_SEGMENT and UDP_GRO). Callers see only single datagrams either way.
package udp

import (
	"net/netip"

	"github.com/aeron/aeron/driver/internal/agent"
)

// Options describes a socket.
type Options struct {
	// Bind is the local address; it chooses the address family, except that the IPv6 wildcard serves
	// both. For multicast it is the group to join and its port, which other sockets may share.
	Bind netip.AddrPort

	// AnyFamily makes the IPv4 wildcard serve IPv6 too, where the system has that.
	AnyFamily bool

	// Answers says that peers speak first. On Linux a wildcard socket then sends to each peer from
	// the address that the peer sent to.
	Answers bool

	// Peer is the one address that the socket will send to, if that is known. It affects only
	// LocalAddr: the socket is not connected, so it keeps working when the route changes.
	Peer netip.AddrPort

	Interface Interface // for multicast: where to join and send
	TTL       int       // for multicast; 0 is the system's
	HostOnly  bool      // for multicast: nothing leaves the host, and TTL must be 0

	// FindInterface, if set, returns what Interface should be now. On Linux it is called after the
	// host's interfaces or routes have changed, on another goroutine, and the socket follows.
	FindInterface func() (Interface, error)

	SendBuffer, ReceiveBuffer int // 0 is the system's

	Timestamps bool // fill in Datagram.Time
	NoOffload  bool // never join datagrams into one buffer

	Plain bool // do not encrypt, even on a secure network
}

// BothFamilies reports whether the socket serves IPv4 and IPv6, on a system that has both.
func (o Options) BothFamilies() bool {
	addr := o.Bind.Addr()
	return addr.IsUnspecified() && (addr.Is6() || o.AnyFamily)
}

// Network opens sockets. Open may be called from any goroutine.
type Network interface {
	Open(o Options) (Socket, error)
}

// Socket is a bound UDP socket. It belongs to one goroutine at a time.
type Socket interface {
	// LocalAddr returns the bound address. For a wildcard with a Peer, it is the address that
	// datagrams to the peer came from when the socket was opened. It is safe from any goroutine.
	LocalAddr() netip.AddrPort

	// Send sends datagrams in order and returns how many went. Fewer than all with a nil error
	// means that the socket's buffer is full.
	Send(to netip.AddrPort, datagrams [][]byte) (int, error)

	// Receive returns some of the datagrams that are waiting. They are valid, and may be changed,
	// until the next use of b or of this socket.
	Receive(b *Batch) []Datagram

	// Watch has p call h whenever datagrams are waiting, until Close. After it, only p's goroutine
	// may use the socket.
	Watch(p *agent.Poller, h agent.Handler) error

	Close() error
}

// Datagram is one received datagram.
type Datagram struct {
	Data []byte
	From netip.AddrPort
	Time int64 // arrival, in nanoseconds since 1970, if the socket was opened with Timestamps
	Peer *Peer // who sent it; nil unless the socket is secure
}

// Batch is the space that Receive works in. One serves all of an agent's sockets. The zero value is
// ready for use.
type Batch struct {
	datagrams []Datagram
	system    systemBatch
}

// ControlGroup returns the multicast group that carries the control frames of a data group.
func ControlGroup(data netip.AddrPort) netip.AddrPort {
	b := data.Addr().AsSlice()
	b[len(b)-1]++
	addr, _ := netip.AddrFromSlice(b)
	return netip.AddrPortFrom(addr.WithZone(data.Addr().Zone()), data.Port())
}

// PairedGroup returns the multicast group that a socket bound to group sends to: the control group
// of a data group, or the reverse.
func PairedGroup(group netip.AddrPort) netip.AddrPort {
	b := group.Addr().AsSlice()
	if b[len(b)-1]%2 == 1 {
		return ControlGroup(group)
	}
	b[len(b)-1]--
	addr, _ := netip.AddrFromSlice(b)
	return netip.AddrPortFrom(addr.WithZone(group.Addr().Zone()), group.Port())
}

// Wildcard returns the address that stands for every interface in the family of like.
func Wildcard(like netip.Addr) netip.Addr {
	if like.Is4() {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}

//go:build !portable

package udp

import (
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/internal/fdlimit"
)

// membership keeps a multicast socket in its group while interfaces come and go. The kernel ties a
// membership to one interface, and never restores it.
type membership struct {
	fd      int
	options Options // its Interface is the one in use
	lost    bool    // the kernel has dropped the membership

	// paired makes the host a member of the group that a HostOnly socket sends to: the control group
	// of a data group, or the reverse. Linux keeps a datagram with TTL 0 off the link only if the host
	// is a member of its group. This socket has a port of its own, so it receives nothing.
	paired *net.UDPConn
}

// newMembership takes charge of the group that the socket fd has joined.
func newMembership(fd int, o Options) (*membership, error) {
	m := &membership{fd: fd, options: o}
	if err := m.joinPaired(o.Interface); err != nil {
		return nil, err
	}
	if o.FindInterface != nil {
		// Where a sandbox forbids netlink, the stream still works on the interface that it has.
		if err := changes.add(m); fdlimit.Exhausted(err) {
			m.close()
			return nil, err
		}
	}
	return m, nil
}

func (m *membership) joinPaired(i Interface) error {
	if !m.options.HostOnly {
		return nil
	}
	addr := PairedGroup(m.options.Bind).Addr().WithZone("")
	paired, err := listen(Options{Bind: netip.AddrPortFrom(addr, 0), Interface: i})
	if err == nil {
		m.closePaired()
		m.paired = paired
	}
	return err
}

// renew moves the socket to the interface that it should now use. While there is none, sends fail
// and report that. After a failure here, the next change to the network brings another try.
func (m *membership) renew() {
	i, err := m.options.FindInterface()
	if err != nil || i == m.options.Interface && !m.lost || m.joinPaired(i) != nil {
		return
	}
	m.leave()
	m.options.Interface = i
	m.lost = m.options.join(m.fd) != nil
}

// leave frees the socket's record of its membership, which outlives the interface.
func (m *membership) leave() {
	group, index := m.options.Bind.Addr(), m.options.Interface.Index
	// It fails only if the last join did.
	if group.Is4() {
		_ = unix.SetsockoptIPMreqn(m.fd, unix.IPPROTO_IP, unix.IP_DROP_MEMBERSHIP, &unix.IPMreqn{Multiaddr: group.As4(), Ifindex: int32(index)})
	} else {
		_ = unix.SetsockoptIPv6Mreq(m.fd, unix.IPPROTO_IPV6, unix.IPV6_LEAVE_GROUP, &unix.IPv6Mreq{Multiaddr: group.As16(), Interface: uint32(index)})
	}
}

func (m *membership) close() {
	changes.remove(m)
	m.closePaired()
}

func (m *membership) closePaired() {
	if m.paired != nil {
		_ = m.paired.Close() // it has nothing to flush
	}
}

package udp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/aeron/aeron/internal/fdlimit"
)

// listen makes the socket that o describes.
func listen(o Options) (*net.UDPConn, error) {
	network, bind := "udp6", o.Bind
	if o.BothFamilies() {
		network = "udp"
	} else if bind.Addr().Is4() {
		network = "udp4"
	}
	if bind.Addr().IsMulticast() {
		bind = netip.AddrPortFrom(Wildcard(bind.Addr()), bind.Port())
	}
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return onDescriptor(c, o.configure)
	}}
	packets, err := config.ListenPacket(context.Background(), network, bind.String())
	if errors.Is(err, errAddressInUse) {
		return nil, fmt.Errorf("bind %s: %w", bind, inUseError{err})
	}
	if err != nil {
		return nil, fdlimit.Explain(err)
	}
	conn := packets.(*net.UDPConn) //nolint:forcetypeassert // the network is UDP
	if o.Bind.Addr().IsMulticast() {
		raw, err := conn.SyscallConn()
		if err == nil {
			err = onDescriptor(raw, o.join)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("joining %s on %s: %w", o.Bind.Addr(), o.Interface.Addr, err), conn.Close())
		}
	}
	return conn, nil
}

// inUseError words a taken port as C and Java do, because Aeron applications look for that text.
type inUseError struct{ cause error }

func (inUseError) Error() string   { return "Address already in use" }
func (e inUseError) Unwrap() error { return e.cause }

func onDescriptor(c syscall.RawConn, f func(descriptor) error) error {
	var inner error
	if err := c.Control(func(fd uintptr) { inner = f(descriptor(fd)) }); err != nil {
		return err
	}
	return inner
}

// configure sets the options that must precede bind.
func (o Options) configure(fd descriptor) error {
	if fdlimit.Reserved(int(fd)) { //nolint:unconvert // It is a handle on Windows.
		return syscall.EMFILE
	}
	var errs []error
	if o.SendBuffer > 0 {
		errs = append(errs, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, o.SendBuffer))
	}
	if o.ReceiveBuffer > 0 {
		errs = append(errs, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVBUF, o.ReceiveBuffer))
	}
	if o.Bind.Addr().IsMulticast() {
		errs = append(errs, sharePort(fd, o.Bind.Addr()))
	}
	return errors.Join(errs...)
}

func (o Options) join(fd descriptor) error {
	group := o.Bind.Addr()
	var errs []error
	level, hops := syscall.IPPROTO_IPV6, syscall.IPV6_MULTICAST_HOPS
	if group.Is4() {
		level, hops = syscall.IPPROTO_IP, syscall.IP_MULTICAST_TTL
		request := syscall.IPMreq{Multiaddr: group.As4()}
		if o.Interface.Addr.Is4() {
			request.Interface = o.Interface.Addr.As4()
		}
		errs = append(errs,
			syscall.SetsockoptIPMreq(fd, level, syscall.IP_ADD_MEMBERSHIP, &request),
			syscall.SetsockoptInet4Addr(fd, level, syscall.IP_MULTICAST_IF, request.Interface))
	} else {
		request := syscall.IPv6Mreq{Multiaddr: group.As16(), Interface: uint32(o.Interface.Index)}
		errs = append(errs,
			syscall.SetsockoptIPv6Mreq(fd, level, syscall.IPV6_JOIN_GROUP, &request),
			syscall.SetsockoptInt(fd, level, syscall.IPV6_MULTICAST_IF, o.Interface.Index))
	}
	if o.TTL > 0 || o.HostOnly {
		errs = append(errs, syscall.SetsockoptInt(fd, level, hops, o.TTL))
	}
	return errors.Join(errs...)
}

// sourceAddr returns what Socket.LocalAddr reports for conn, which was made from o.
func (o Options) sourceAddr(conn *net.UDPConn) netip.AddrPort {
	bound := localAddr(conn)
	if !o.Bind.Addr().IsUnspecified() {
		return bound
	}
	if source, ok := routedSource(o.Peer); ok {
		return netip.AddrPortFrom(source, bound.Port())
	}
	return netip.AddrPortFrom(o.Bind.Addr(), bound.Port())
}

// routedSource returns the address that the system would send to peer from, if it has a route.
func routedSource(peer netip.AddrPort) (netip.Addr, bool) {
	if !peer.IsValid() {
		return netip.Addr{}, false
	}
	// Connecting a UDP socket looks up the route and sends nothing.
	probe, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(peer))
	if err != nil {
		return netip.Addr{}, false
	}
	defer probe.Close()
	return localAddr(probe).Addr(), true
}

func localAddr(conn *net.UDPConn) netip.AddrPort {
	addr, _ := conn.LocalAddr().(*net.UDPAddr)
	return unmap(addr.AddrPort())
}

func unmap(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

//go:build !portable

package udp

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/aeron/aeron/driver/internal/agent"
	"github.com/aeron/aeron/internal/fdlimit"
)

// System is the operating system's network.
var System Network = linux{}

type linux struct{}

// socket is a bare descriptor, unknown to the Go runtime, whose poller would otherwise be woken
// by every datagram.
type socket struct {
	fd     int
	local  netip.AddrPort
	poller *agent.Poller
	member *membership // nil for unicast

	offload offloadLimits
	out     sendCall
	sources sources
	zones   map[string]uint32
}

// mmsghdr is the kernel's struct of that name.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

// Open implements Network.
func (linux) Open(o Options) (Socket, error) {
	conn, err := listen(o)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	s := &socket{local: o.sourceAddr(conn), zones: map[string]uint32{}}
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	if err := onDescriptor(raw, func(fd int) (err error) {
		s.fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return fdlimit.Explain(os.NewSyscallError("dup", err))
	}); err != nil {
		return nil, err
	}
	if o.Bind.Addr().IsMulticast() {
		s.member, err = newMembership(s.fd, o)
	} else if o.Answers && o.Bind.Addr().IsUnspecified() {
		err = s.askForDestinations(localAddr(conn).Addr())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if fdlimit.Reserved(s.fd) { // listen checked only the descriptor that this one replaces
		return nil, errors.Join(fdlimit.Explain(unix.EMFILE), s.Close())
	}
	if o.Timestamps {
		if err := unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1); err != nil {
			return nil, errors.Join(os.NewSyscallError("SO_TIMESTAMPNS", err), s.Close())
		}
	}
	if !o.NoOffload {
		// A kernel that lacks either option works without it.
		if unix.SetsockoptInt(s.fd, unix.SOL_UDP, unix.UDP_SEGMENT, 0) == nil {
			s.offload = offloadLimits{size: maxJoined / 2, count: maxSegments}
		}
		_ = unix.SetsockoptInt(s.fd, unix.SOL_UDP, unix.UDP_GRO, 1)
	}
	return s, nil
}

func (s *socket) LocalAddr() netip.AddrPort { return s.local }

func (s *socket) Watch(p *agent.Poller, h agent.Handler) error {
	s.poller = p
	return p.Watch(s.fd, h)
}

func (s *socket) Close() error {
	if s.fd < 0 {
		return nil
	}
	if s.poller != nil {
		s.poller.Unwatch(s.fd)
	}
	if s.member != nil {
		s.member.close()
	}
	fd := s.fd
	s.fd = -1
	return unix.Close(fd)
}

// call makes a sendmmsg or recvmmsg call. It cannot block, so the scheduler need not be told.
func (s *socket) call(trap uintptr, messages []mmsghdr) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(trap, uintptr(s.fd), uintptr(unsafe.Pointer(&messages[0])),
		uintptr(len(messages)), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// sockaddr has room for an address of either family.
type sockaddr unix.RawSockaddrInet6

func (a *sockaddr) ipv4() *unix.RawSockaddrInet4 { return (*unix.RawSockaddrInet4)(unsafe.Pointer(a)) }
func (a *sockaddr) port() *[2]byte               { return (*[2]byte)(unsafe.Pointer(&a.Port)) }

func (a *sockaddr) set(to netip.AddrPort, scope uint32) {
	if to.Addr().Is4() {
		*a.ipv4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: to.Addr().As4()}
	} else {
		*a = sockaddr{Family: unix.AF_INET6, Addr: to.Addr().As16(), Scope_id: scope}
	}
	*a.port() = [2]byte{byte(to.Port() >> 8), byte(to.Port())}
}

func (a *sockaddr) get() netip.AddrPort {
	port := uint16(a.port()[0])<<8 | uint16(a.port()[1])
	if a.Family == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4(a.ipv4().Addr), port)
	}
	addr := netip.AddrFrom16(a.Addr).Unmap()
	if a.Scope_id != 0 {
		addr = addr.WithZone(strconv.Itoa(int(a.Scope_id)))
	}
	return netip.AddrPortFrom(addr, port)
}

// scope returns the index of the interface that an IPv6 zone names, or 0.
func (s *socket) scope(zone string) uint32 {
	index, known := s.zones[zone]
	if !known {
		if i, err := net.InterfaceByName(zone); err == nil {
			index = uint32(i.Index)
		} else if n, err := strconv.ParseUint(zone, 10, 32); err == nil {
			index = uint32(n)
		}
		s.zones[zone] = index
	}
	return index
}

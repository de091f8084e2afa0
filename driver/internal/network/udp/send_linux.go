//go:build !portable

package udp

import (
	"net/netip"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The kernel's limits on one buffer of joined datagrams.
const (
	maxSegments = 64
	maxJoined   = 65504
)

// offloadLimits says which datagrams a socket may join into one buffer. The zero value joins none.
type offloadLimits struct {
	size  int // the longest datagram
	count int // the most datagrams
}

// sendCall holds the arguments of one sendmmsg call. It grows to the largest batch seen.
type sendCall struct {
	to       sockaddr
	source   netip.Addr // invalid if the kernel is to choose
	messages []mmsghdr
	vectors  []unix.Iovec
	runs     []run
}

// run describes one message: datagrams of one size, but for the last, which may be shorter.
type run struct {
	control unix.Cmsghdr // UDP_SEGMENT, whose data is size
	size    uint16
	source  sourceControl // its alignment puts it where the kernel looks for a second control message
	count   int
}

func (s *socket) Send(to netip.AddrPort, datagrams [][]byte) (int, error) {
	return s.send(to, datagrams, func(messages []mmsghdr) (int, unix.Errno) { return s.call(unix.SYS_SENDMMSG, messages) })
}

// send lowers the socket's offload limits until the kernel accepts the datagrams. It keeps lower
// limits only if sending then works, since an error may have had another cause.
func (s *socket) send(to netip.AddrPort, datagrams [][]byte, sendmmsg func([]mmsghdr) (int, unix.Errno)) (sent int, err error) {
	var scope uint32
	if zone := to.Addr().Zone(); zone != "" {
		scope = s.scope(zone)
	}
	s.out.to.set(to, scope)
	s.out.source = s.sources.of(to)
	limits := s.offload
	for sent < len(datagrams) {
		s.out.pack(datagrams[sent:], limits)
		n, errno := sendmmsg(s.out.messages)
		for _, r := range s.out.runs[:n] {
			sent += r.count
		}
		first := s.out.runs[0]
		switch {
		case errno == 0:
			s.offload = limits
		case errno == unix.EAGAIN || errno == unix.ENOBUFS:
			return sent, nil
		case s.out.source.IsValid() && (errno == unix.EINVAL || errno == unix.ENETUNREACH):
			// The host may have lost the address. The peer's next datagram teaches it again otherwise.
			s.sources.forget(to)
			s.out.source = netip.Addr{}
		case first.count > 1 && errno == unix.EIO:
			limits.size = 0 // the device cannot segment
		case first.count == maxSegments && errno == unix.EINVAL:
			limits.count-- // older kernels count the UDP header towards their limit of 64 segments
		case first.count > 1 && (errno == unix.EINVAL || errno == unix.EMSGSIZE):
			// Segments must fit the path's MTU, while a lone datagram may be fragmented.
			limits.size = int(first.size) - 1
		default:
			delete(s.zones, to.Addr().Zone()) // the interface may come back with another index
			return sent, os.NewSyscallError("sendmmsg", errno)
		}
	}
	return sent, nil
}

func (o *sendCall) pack(datagrams [][]byte, limits offloadLimits) {
	// Messages point into the other two slices, which therefore must not move.
	o.messages = o.messages[:0]
	o.vectors = slices.Grow(o.vectors[:0], len(datagrams))
	o.runs = slices.Grow(o.runs[:0], len(datagrams))
	for len(datagrams) > 0 {
		count := runLength(datagrams, limits)
		o.add(datagrams[:count])
		datagrams = datagrams[count:]
	}
}

// runLength returns how many of the leading datagrams the kernel can cut out of one buffer.
func runLength(datagrams [][]byte, limits offloadLimits) int {
	size := len(datagrams[0])
	if size == 0 || size > limits.size {
		return 1
	}
	n, most := 1, min(len(datagrams), limits.count, maxJoined/size)
	for n < most && len(datagrams[n]) == size {
		n++
	}
	if n < most && len(datagrams[n]) > 0 && len(datagrams[n]) < size {
		n++
	}
	return n
}

func (o *sendCall) add(datagrams [][]byte) {
	first := len(o.vectors)
	for _, d := range datagrams {
		base := unsafe.SliceData(d)
		if len(o.vectors) > first {
			last := &o.vectors[len(o.vectors)-1]
			if uintptr(unsafe.Pointer(last.Base))+uintptr(last.Len) == uintptr(unsafe.Pointer(base)) {
				last.SetLen(int(last.Len) + len(d))
				continue
			}
		}
		o.vectors = append(o.vectors, unix.Iovec{Base: base})
		o.vectors[len(o.vectors)-1].SetLen(len(d))
	}
	var m mmsghdr
	m.Name, m.Namelen = (*byte)(unsafe.Pointer(&o.to)), unix.SizeofSockaddrInet6
	m.Iov = &o.vectors[first]
	m.SetIovlen(len(o.vectors) - first)

	o.runs = append(o.runs, run{size: uint16(len(datagrams[0])), count: len(datagrams)})
	r, space := &o.runs[len(o.runs)-1], 0
	if o.source.IsValid() {
		m.Control, space = (*byte)(unsafe.Pointer(&r.source)), r.source.set(o.source)
	}
	if r.count > 1 {
		r.control.Level, r.control.Type = unix.SOL_UDP, unix.UDP_SEGMENT
		r.control.SetLen(unix.CmsgLen(2))
		m.Control, space = (*byte)(unsafe.Pointer(&r.control)), space+unix.CmsgSpace(2)
	}
	m.SetControllen(space)
	o.messages = append(o.messages, m)
}

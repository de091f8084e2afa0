//go:build !portable

package udp

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxMessages = 32

	// batchBytes is what one call aims to read. Reading more before any of it is used would push
	// it out of the processor's cache.
	batchBytes = 256 << 10

	// slotStride spaces the buffers so that their first lines fall in different cache sets.
	slotStride = maxDatagram + 23*64
)

// systemBatch holds the arguments of a recvmmsg call.
type systemBatch struct {
	*slots
	want int
}

type slots struct {
	messages [maxMessages]mmsghdr
	vectors  [maxMessages]unix.Iovec
	from     [maxMessages]sockaddr
	control  [maxMessages][128]byte
	space    []byte
}

func newSlots() *slots {
	s := &slots{space: make([]byte, maxMessages*slotStride)}
	for i := range s.messages {
		s.vectors[i].Base = &s.space[i*slotStride]
		s.vectors[i].SetLen(maxDatagram)
		m := &s.messages[i]
		m.Name, m.Iov, m.Control = (*byte)(unsafe.Pointer(&s.from[i])), &s.vectors[i], &s.control[i][0]
		m.SetIovlen(1)
		s.reset(i)
	}
	return s
}

// reset restores the lengths that the kernel overwrites.
func (s *slots) reset(i int) {
	s.messages[i].Namelen = unix.SizeofSockaddrInet6
	s.messages[i].SetControllen(len(s.control[i]))
}

func (s *socket) Receive(b *Batch) []Datagram {
	in := &b.system
	if in.slots == nil {
		in.slots, in.want = newSlots(), maxMessages
	}
	b.datagrams = b.datagrams[:0]
	n, _ := s.call(unix.SYS_RECVMMSG, in.messages[:in.want]) // an error is a read of nothing
	total := 0
	for i := range n {
		m := &in.messages[i]
		data := in.space[i*slotStride:][:m.length]
		size, arrival, local := parseControl(in.control[i][:m.Controllen])
		in.reset(i)
		total += len(data)
		d := Datagram{From: in.from[i].get(), Time: arrival}
		if local.IsValid() {
			s.sources.note(d.From, local)
		}
		for size > 0 && len(data) > size {
			d.Data, data = data[:size:size], data[size:]
			b.datagrams = append(b.datagrams, d)
		}
		d.Data = data[:len(data):len(data)]
		b.datagrams = append(b.datagrams, d)
	}
	if total > 0 {
		in.want = min(maxMessages, batchBytes*n/total)
	}
	return b.datagrams
}

// parseControl returns the size of the datagrams in a joined buffer, its arrival time, and the
// address that it was sent to. Each is zero unless the socket has asked for it.
func parseControl(b []byte) (size int, arrival int64, local netip.Addr) {
	for len(b) >= unix.SizeofCmsghdr {
		h, data, rest, err := unix.ParseOneSocketControlMessage(b)
		switch {
		case err != nil:
			return size, arrival, local
		case h.Level == unix.SOL_UDP && h.Type == unix.UDP_GRO && len(data) >= 4:
			size = int(binary.NativeEndian.Uint32(data))
		case h.Level == unix.SOL_SOCKET && h.Type == unix.SCM_TIMESTAMPNS && len(data) >= int(unsafe.Sizeof(unix.Timespec{})):
			arrival = (*unix.Timespec)(unsafe.Pointer(&data[0])).Nano()
		case h.Level == unix.IPPROTO_IP && h.Type == unix.IP_PKTINFO && len(data) >= unix.SizeofInet4Pktinfo:
			local = netip.AddrFrom4((*unix.Inet4Pktinfo)(unsafe.Pointer(&data[0])).Spec_dst)
		case h.Level == unix.IPPROTO_IPV6 && h.Type == unix.IPV6_PKTINFO && len(data) >= unix.SizeofInet6Pktinfo:
			local = netip.AddrFrom16([16]byte(data))
		}
		b = rest
	}
	return size, arrival, local
}

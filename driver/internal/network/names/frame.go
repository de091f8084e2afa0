package names

import (
	"encoding/binary"
	"math"
	"net/netip"
	"time"

	"github.com/aeron/aeron/internal/wire"
)

var le = binary.LittleEndian

// The layout of a resolution frame: a header, then entries.
const (
	headerLength   = 8
	entryAlignment = 8
	addressOffset  = 8
	kindIPv4       = 1
	kindIPv6       = 2
	flagSelf       = 0x80
	maxNameLength  = 512
)

// entry says where the gossip socket of a named driver is.
type entry struct {
	name string
	addr netip.AddrPort
	age  time.Duration // since the sender heard of it
	self bool          // it describes the sender
}

func (e entry) length() int { return align(addressOffset + e.addr.Addr().BitLen()/8 + 2 + len(e.name)) }

func align(n int) int { return (n + entryAlignment - 1) &^ (entryAlignment - 1) }

func (e entry) appendTo(b []byte) []byte {
	end := len(b) + e.length()
	kind, flags := byte(kindIPv6), byte(0)
	if e.addr.Addr().Is4() {
		kind = kindIPv4
	}
	if e.self {
		flags = flagSelf
	}
	b = le.AppendUint16(append(b, kind, flags), e.addr.Port())
	// Rounding up keeps an entry from growing younger as it is passed around.
	b = le.AppendUint32(b, uint32(min((e.age+time.Millisecond-1).Milliseconds(), math.MaxInt32)))
	b = le.AppendUint16(append(b, e.addr.Addr().AsSlice()...), uint16(len(e.name)))
	b = append(b, e.name...)
	return append(b, make([]byte, end-len(b))...)
}

// encode packs entries into as few frames of at most mtu bytes as it can.
func encode(entries []entry, mtu int) (frames [][]byte) {
	for len(entries) > 0 {
		frame := make([]byte, headerLength)
		for len(entries) > 0 && (len(frame) == headerLength || len(frame)+entries[0].length() <= mtu) {
			frame, entries = entries[0].appendTo(frame), entries[1:]
		}
		le.PutUint32(frame, uint32(len(frame)))
		le.PutUint16(frame[6:], uint16(wire.TypeResolution))
		frames = append(frames, frame)
	}
	return frames
}

// decode returns the entries of a datagram, or false if any part of it is malformed.
func decode(b []byte) ([]entry, bool) {
	if t, ok := wire.TypeOf(b); !ok || t != wire.TypeResolution {
		return nil, false
	}
	length := int(int32(le.Uint32(b)))
	if length < headerLength || length > len(b) {
		return nil, false
	}
	var entries []entry
	for b = b[headerLength:length]; len(b) > 0; {
		nameAt := addressOffset + 4 + 2
		if b[0] == kindIPv6 {
			nameAt = addressOffset + 16 + 2
		}
		if b[0] != kindIPv4 && b[0] != kindIPv6 || len(b) < nameAt {
			return nil, false
		}
		end := nameAt + int(le.Uint16(b[nameAt-2:]))
		ageMs := int32(le.Uint32(b[4:]))
		if end > len(b) || end == nameAt || end-nameAt > maxNameLength {
			return nil, false
		}
		addr, _ := netip.AddrFromSlice(b[addressOffset : nameAt-2])
		entries = append(entries, entry{
			name: string(b[nameAt:end]),
			addr: netip.AddrPortFrom(addr, le.Uint16(b[2:])),
			age:  time.Duration(max(ageMs, 0)) * time.Millisecond,
			self: b[1]&flagSelf != 0,
		})
		b = b[min(align(end), len(b)):]
	}
	return entries, true
}

// Package counters is the table of labelled 64-bit values that the driver shares with its clients and with monitors.
//
// A counter has a record in each of two sections: metadata (state, type, key, label) and values (the value and three
// ids). Only the driver allocates and frees.
package counters

import (
	"encoding/binary"
	"net/netip"

	"github.com/aeron/aeron/internal/shm"
)

// Sizes of the records and of their parts.
const (
	MetadataLength = 512
	ValueLength    = 128
	MaxKeyLength   = 112
	MaxLabelLength = 380
)

// Offsets in a value record. Upstream uses the first four; all the record is zero when it is allocated.
const (
	ValueOffset        = 0
	RegistrationOffset = 8
	OwnerOffset        = 16
	ReferenceOffset    = 24

	receiverPositionOffset = 32
	receiverAddressOffset  = 40 // 16 bytes
	receiverPortOffset     = 56 // the port below a sequence number that is odd during a change

	// FlowOffset starts the second cache line, which belongs to the list of a log's consumers.
	FlowOffset = 64
)

// Offsets in a metadata record.
const (
	stateOffset       = 0
	typeOffset        = 4
	reuseOffset       = 8
	keyOffset         = 16
	labelLengthOffset = 128
	labelOffset       = 132
)

// State is the stage of a record's life.
type State int32

// The states of a record.
const (
	Unused    State = 0
	Allocated State = 1
	Reclaimed State = -1
)

// NoOwner is the owner id of system and static counters.
const NoOwner = -1

// Counter is a handle on one value record, meant to be copied. It neither keeps the memory mapped nor notices a free.
type Counter struct {
	record *[ValueLength]byte
	id     int32
}

// ID returns the counter's index in the table.
func (c Counter) ID() int32 { return c.id }

// Valid reports whether c is a handle on a record, not the zero Counter.
func (c Counter) Valid() bool { return c.record != nil }

// Record returns the whole value record.
func (c Counter) Record() shm.Buffer { return c.record[:] }

// Get loads the value with acquire order.
func (c Counter) Get() int64 { return c.Record().LoadInt64(ValueOffset) }

// Set stores the value with release order.
func (c Counter) Set(v int64) { c.Record().StoreInt64(ValueOffset, v) }

// Add adds delta atomically and returns the old value.
func (c Counter) Add(delta int64) int64 { return c.Record().AddInt64(ValueOffset, delta) }

// AddOwned adds delta without a locked instruction. The caller must be the counter's only writer.
func (c Counter) AddOwned(delta int64) { c.Set(c.Get() + delta) }

// ProposeMax raises the value to v if it is lower. The caller must be the counter's only writer.
func (c Counter) ProposeMax(v int64) {
	if v > c.Get() {
		c.Set(v)
	}
}

// CompareAndSwap stores v if the value is old, and reports whether it did.
func (c Counter) CompareAndSwap(old, v int64) bool {
	return c.Record().CompareAndSwapInt64(ValueOffset, old, v)
}

// RegistrationID returns the id of the resource that the counter describes.
func (c Counter) RegistrationID() int64 { return c.Record().LoadInt64(RegistrationOffset) }

// OwnerID returns the id of the client that the counter belongs to, or NoOwner.
func (c Counter) OwnerID() int64 { return c.Record().LoadInt64(OwnerOffset) }

// ReferenceID returns the id of a related resource, such as the image of a subscriber position.
func (c Counter) ReferenceID() int64 { return c.Record().LoadInt64(ReferenceOffset) }

// SetReceiver notes, in a TypeSenderLimit counter, the remote receiver that sets the limit and the position that
// it reported. The zero address means that there is none. The caller must be the counter's only writer.
func (c Counter) SetReceiver(addr netip.AddrPort, position int64) {
	r := c.Record()
	r.StoreInt64(receiverPositionOffset, position)
	ip := addr.Addr().As16()
	hi, lo := int64(binary.LittleEndian.Uint64(ip[:])), int64(binary.LittleEndian.Uint64(ip[8:]))
	old := r.LoadInt64(receiverPortOffset)
	if uint16(old) == addr.Port() && r.LoadInt64(receiverAddressOffset) == hi && r.LoadInt64(receiverAddressOffset+8) == lo {
		return
	}
	sequence := old >> 16 &^ 1
	r.StoreInt64(receiverPortOffset, (sequence+1)<<16)
	r.StoreInt64(receiverAddressOffset, hi)
	r.StoreInt64(receiverAddressOffset+8, lo)
	r.StoreInt64(receiverPortOffset, (sequence+2)<<16|int64(addr.Port()))
}

// Receiver returns what SetReceiver stored. It reports false if there is none, or if it is changing just now.
func (c Counter) Receiver() (addr netip.AddrPort, position int64, ok bool) {
	r := c.Record()
	port := r.LoadInt64(receiverPortOffset)
	var ip [16]byte
	binary.LittleEndian.PutUint64(ip[:], uint64(r.LoadInt64(receiverAddressOffset)))
	binary.LittleEndian.PutUint64(ip[8:], uint64(r.LoadInt64(receiverAddressOffset+8)))
	position = r.LoadInt64(receiverPositionOffset)
	if uint16(port) == 0 || port != r.LoadInt64(receiverPortOffset) {
		return netip.AddrPort{}, 0, false
	}
	return netip.AddrPortFrom(netip.AddrFrom16(ip).Unmap(), uint16(port)), position, true
}

// Package shm maps the files that Aeron's processes share, and orders their
// access to that memory. All integers are little-endian, as is every supported
// host.
package shm

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// CacheLine is the distance that keeps two words from sharing a cache line.
const CacheLine = 64

// Buffer is shared memory, mapped or on the heap. Every access is bounds
// checked. The ordered accessors need an offset aligned to the word's size.
//
// A Buffer does not keep its [Mapping] alive: whoever holds one holds both.
type Buffer []byte

// Heap returns n zero bytes on the Go heap, aligned to a cache line. Unlike a
// mapping, they are visible to the race detector.
func Heap(n int) Buffer {
	b := make([]byte, n+CacheLine)
	skip := int(-uintptr(unsafe.Pointer(&b[0])) % CacheLine)
	return b[skip : skip+n : skip+n]
}

// Align rounds n up to a multiple of to, which is a power of two.
func Align[T ~int | ~int32 | ~int64](n, to T) T { return (n + to - 1) &^ (to - 1) }

// Int32 reads without ordering.
func (b Buffer) Int32(off int) int32 { return int32(binary.LittleEndian.Uint32(b[off:])) }

// Int64 reads without ordering.
func (b Buffer) Int64(off int) int64 { return int64(binary.LittleEndian.Uint64(b[off:])) }

// PutInt32 writes without ordering.
func (b Buffer) PutInt32(off int, v int32) { binary.LittleEndian.PutUint32(b[off:], uint32(v)) }

// PutInt64 writes without ordering.
func (b Buffer) PutInt64(off int, v int64) { binary.LittleEndian.PutUint64(b[off:], uint64(v)) }

// Word32 returns the word at off, for callers that check its bounds only once.
func (b Buffer) Word32(off int) *Word32 {
	_ = &b[off+3] // a bounds check that the race detector does not count as a read
	return (*Word32)(unsafe.Pointer(&b[off]))
}

// Word64 returns the word at off, for callers that check its bounds only once.
func (b Buffer) Word64(off int) *Word64 {
	_ = &b[off+7] // a bounds check that the race detector does not count as a read
	return (*Word64)(unsafe.Pointer(&b[off]))
}

// LoadInt32 reads with acquire order.
func (b Buffer) LoadInt32(off int) int32 { return b.Word32(off).Load() }

// LoadInt64 reads with acquire order.
func (b Buffer) LoadInt64(off int) int64 { return b.Word64(off).Load() }

// StoreInt32 writes with release order.
func (b Buffer) StoreInt32(off int, v int32) { b.Word32(off).Store(v) }

// StoreInt64 writes with release order.
func (b Buffer) StoreInt64(off int, v int64) { b.Word64(off).Store(v) }

// AddInt32 adds atomically and returns the value before the addition.
func (b Buffer) AddInt32(off int, delta int32) int32 { return b.Word32(off).Add(delta) }

// AddInt64 adds atomically and returns the value before the addition.
func (b Buffer) AddInt64(off int, delta int64) int64 { return b.Word64(off).Add(delta) }

// CompareAndSwapInt32 replaces old with v atomically and reports whether it did.
func (b Buffer) CompareAndSwapInt32(off int, old, v int32) bool {
	return b.Word32(off).CompareAndSwap(old, v)
}

// CompareAndSwapInt64 replaces old with v atomically and reports whether it did.
func (b Buffer) CompareAndSwapInt64(off int, old, v int64) bool {
	return b.Word64(off).CompareAndSwap(old, v)
}

// Fence orders every earlier load and store before every later one.
func Fence() {
	var local int32
	atomic.AddInt32(&local, 1)
}

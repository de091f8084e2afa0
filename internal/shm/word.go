package shm

import "sync/atomic"

// Word32 is a shared 32-bit word. Load acquires and Store releases; the other
// operations are also full fences.
type Word32 int32

// Word64 is a shared 64-bit word, ordered as [Word32] is.
type Word64 int64

// Load reads with acquire order.
func (w *Word32) Load() int32 { return atomic.LoadInt32((*int32)(w)) }

// Add returns the value before the addition.
func (w *Word32) Add(delta int32) int32 { return atomic.AddInt32((*int32)(w), delta) - delta }

// CompareAndSwap replaces old with v and reports whether it did.
func (w *Word32) CompareAndSwap(old, v int32) bool {
	return atomic.CompareAndSwapInt32((*int32)(w), old, v)
}

// Load reads with acquire order.
func (w *Word64) Load() int64 { return atomic.LoadInt64((*int64)(w)) }

// Add returns the value before the addition.
func (w *Word64) Add(delta int64) int64 { return atomic.AddInt64((*int64)(w), delta) - delta }

// CompareAndSwap replaces old with v and reports whether it did.
func (w *Word64) CompareAndSwap(old, v int64) bool {
	return atomic.CompareAndSwapInt64((*int64)(w), old, v)
}

// Swap stores v and returns what was there.
func (w *Word64) Swap(v int64) int64 { return atomic.SwapInt64((*int64)(w), v) }

// Or sets bits.
func (w *Word64) Or(bits int64) { atomic.OrInt64((*int64)(w), bits) }

//go:build amd64 && !race

package shm

// On amd64 every store already releases, while sync/atomic's store is an XCHG
// that waits for the store buffer to drain and costs three quarters of the
// message rate. Go's compiler keeps stores in program order, but it drops one
// that is overwritten with no load or call in between. The memory model
// promises neither, so package logbuf tests the generated code.

// Store writes with release order.
func (w *Word32) Store(v int32) { *w = Word32(v) }

// Store writes with release order.
func (w *Word64) Store(v int64) { *w = Word64(v) }

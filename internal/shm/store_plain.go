//go:build amd64 && !race && !atomicstores

package shm

import "runtime"

// On amd64 every store already releases, while sync/atomic's store is an XCHG
// that waits for the store buffer to drain and costs three quarters of the
// message rate. Go's compiler keeps stores in program order, but would drop one
// that is overwritten with no load in between. It counts KeepAlive as a load,
// and emits no instruction for it. The memory model promises none of this, so
// tests read the generated code, and the build tag atomicstores turns it off.

// Store writes with release order.
func (w *Word32) Store(v int32) { *w = Word32(v); runtime.KeepAlive(nil) }

// Store writes with release order.
func (w *Word64) Store(v int64) { *w = Word64(v); runtime.KeepAlive(nil) }

// OrderLoads keeps earlier plain loads from passing the next Load. On amd64 no load passes another.
func OrderLoads() {}

// OrderStores keeps later plain stores from passing the last Store. On amd64 no store passes another.
func OrderStores() {}

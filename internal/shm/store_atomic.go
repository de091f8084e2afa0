//go:build !amd64 || race || atomicstores

package shm

import "sync/atomic"

// Store writes with release order.
func (w *Word32) Store(v int32) { atomic.StoreInt32((*int32)(w), v) }

// Store writes with release order.
func (w *Word64) Store(v int64) { atomic.StoreInt64((*int64)(w), v) }

// OrderLoads keeps earlier plain loads from passing the next Load, which by itself orders only what follows it.
func OrderLoads() { Fence() }

// OrderStores keeps later plain stores from passing the last Store, which by itself orders only what precedes it.
func OrderStores() { Fence() }

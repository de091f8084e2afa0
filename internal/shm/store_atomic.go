//go:build !amd64 || race

package shm

import "sync/atomic"

// Store writes with release order.
func (w *Word32) Store(v int32) { atomic.StoreInt32((*int32)(w), v) }

// Store writes with release order.
func (w *Word64) Store(v int64) { atomic.StoreInt64((*int64)(w), v) }

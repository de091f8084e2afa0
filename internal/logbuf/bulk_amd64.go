//go:build !race

package logbuf

import (
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

const hasStreamingStores = true

// copyStreaming is copy for slices of one length, of at least two cache lines. It streams the whole lines of dst.
func copyStreaming(dst, src []byte) {
	head := int(-uintptr(unsafe.Pointer(&dst[0])) % shm.CacheLine)
	lines := (len(src) - head) &^ (shm.CacheLine - 1)
	copy(dst[:head], src)
	copy(dst[head+lines:], src[head+lines:])
	streamLines(&dst[head], &src[head], lines)
}

// streamLines copies n bytes, a positive multiple of 64, to an address that is one too. It ends with
// a fence, without which the store that commits the frame could overtake the streaming ones.
//
//go:noescape
func streamLines(dst, src *byte, n int)

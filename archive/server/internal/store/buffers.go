package store

import (
	"sync"

	"github.com/aeron/aeron/archive/server/internal/vfs"
)

// A slow stream gathers its frames in small buffers, and writes them through the page cache, where its replays find them.
// A fast one takes large buffers while there are any, and writes them directly. A stream that is idle holds neither.
const (
	smallLength = 128 << 10
	largeLength = 1 << 20
	largeCount  = 64
)

type smallBuffer [smallLength]byte

var smallBuffers = sync.Pool{New: func() any { return new(smallBuffer) }}

func getBuffer() *smallBuffer  { return smallBuffers.Get().(*smallBuffer) }
func putBuffer(b *smallBuffer) { smallBuffers.Put(b) }

// arena lends buffers to a store's writers.
type arena struct {
	mu   sync.Mutex
	idle [][]byte // the last was used most recently
	free func()   // nil until the large buffers are made
}

// take returns a buffer, which is large if that is wanted and one is left.
func (a *arena) take(large bool) []byte {
	if !large {
		return getBuffer()[:]
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.free == nil {
		var memory []byte
		for memory, a.free = vfs.Allocate(largeCount * largeLength); len(memory) > 0; memory = memory[largeLength:] {
			a.idle = append(a.idle, memory[:largeLength])
		}
	}
	if len(a.idle) == 0 {
		return getBuffer()[:]
	}
	buf := a.idle[len(a.idle)-1]
	a.idle = a.idle[:len(a.idle)-1]
	return buf
}

func (a *arena) giveBack(buf []byte) {
	if len(buf) == smallLength {
		putBuffer((*smallBuffer)(buf))
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.idle = append(a.idle, buf)
}

// close frees the large buffers, unless a writer that was never closed still has one.
func (a *arena) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.idle) == largeCount {
		a.free()
		a.idle, a.free = nil, nil
	}
}

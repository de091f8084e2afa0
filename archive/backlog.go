package archive

import (
	"slices"
	"sync"

	"github.com/aeron/aeron"
)

// backlog keeps copies of the messages that have been published but are not known to be recorded.
type backlog struct {
	mu       sync.Mutex
	recorded int64 // the position of the last whole message that is known to be recorded
	data     []byte
	messages []sent
	// The first count messages, of length bytes, have been recorded. They stay until they are the greater part.
	count, length int
}

type sent struct {
	length   int
	position int64
}

// start returns the position of the message's first frame.
func (m sent) start(mtu int) int64 {
	payload := mtu - aeron.HeaderLength
	frames := max((m.length+payload-1)/payload, 1)
	return (m.position - int64(m.length+frames*aeron.HeaderLength)) &^ (aeron.HeaderLength - 1)
}

func (b *backlog) add(msg []byte, position int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data, b.messages = append(b.data, msg...), append(b.messages, sent{len(msg), position})
}

// trim forgets the messages that end at or before a position, and reports whether there were any.
func (b *backlog) trim(position int64) (trimmed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; b.count < len(b.messages) && b.messages[b.count].position <= position; b.count++ {
		b.length += b.messages[b.count].length
		b.recorded, trimmed = b.messages[b.count].position, true
	}
	if b.length+b.count*aeron.HeaderLength >= (len(b.data)+len(b.messages)*aeron.HeaderLength)/2 {
		b.data = b.data[:copy(b.data, b.data[b.length:])]
		b.messages = b.messages[:copy(b.messages, b.messages[b.count:])]
		b.count, b.length = 0, 0
	}
	return trimmed
}

// start returns the position after the last message that has been forgotten.
func (b *backlog) start() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.recorded
}

// snapshot returns a copy of the backlog.
func (b *backlog) snapshot() (data []byte, messages []sent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.data[b.length:]), slices.Clone(b.messages[b.count:])
}

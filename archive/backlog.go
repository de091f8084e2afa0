package archive

import (
	"slices"
	"sync"
)

// backlog keeps copies of the messages that have been published but are not known to be recorded.
type backlog struct {
	mu       sync.Mutex
	recorded int64 // the position of the last whole message that is known to be recorded
	data     []byte
	messages []sent
}

type sent struct {
	length   int
	position int64
}

func (b *backlog) add(msg []byte, position int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data, b.messages = append(b.data, msg...), append(b.messages, sent{len(msg), position})
}

// trim forgets the messages that end at or before a position, and reports whether there were any.
func (b *backlog) trim(position int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	var count, length int
	for ; count < len(b.messages) && b.messages[count].position <= position; count++ {
		length += b.messages[count].length
		b.recorded = b.messages[count].position
	}
	b.data, b.messages = slices.Delete(b.data, 0, length), slices.Delete(b.messages, 0, count)
	return count > 0
}

// span returns the positions at which the backlog starts and ends.
func (b *backlog) span() (recorded, published int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.messages) == 0 {
		return b.recorded, b.recorded
	}
	return b.recorded, b.messages[len(b.messages)-1].position
}

// snapshot returns a copy of the backlog, with the position that it starts at.
func (b *backlog) snapshot() (start int64, data []byte, messages []sent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.recorded, slices.Clone(b.data), slices.Clone(b.messages)
}

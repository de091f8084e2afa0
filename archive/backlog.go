package archive

import (
	"encoding/binary"
	"iter"

	"github.com/aeron/aeron"
)

const (
	chunkLength  = 256 << 10
	entryHeading = 12 // a message's position and length
)

// backlog keeps copies of the messages that have been published but are not known to be recorded.
// It reuses its memory a chunk at a time. Publication.sending guards it.
type backlog struct {
	chunks    []chunk // the oldest first
	spare     [][]byte
	forgotten int64 // the position after the last message that is no longer held
}

type chunk struct {
	entries []byte
	end     int64 // the position after its last message
}

// sent is a message with the position after it.
type sent struct {
	data     []byte
	position int64
}

// start returns the position of the message's first frame.
func (m sent) start(mtu int) int64 {
	payload := mtu - aeron.HeaderLength
	frames := max((len(m.data)+payload-1)/payload, 1)
	return (m.position - int64(len(m.data)+frames*aeron.HeaderLength)) &^ (aeron.HeaderLength - 1)
}

// fits reports whether a message can be added without a call of grow.
func (b *backlog) fits(length int) bool {
	if len(b.chunks) == 0 {
		return false
	}
	last := b.chunks[len(b.chunks)-1].entries
	return cap(last)-len(last) >= entryHeading+length
}

// grow forgets the chunks that have been recorded, and starts one with room for a message.
func (b *backlog) grow(length int, recorded int64) {
	n := 0
	for ; n < len(b.chunks) && b.chunks[n].end <= recorded; n++ {
		b.spare, b.forgotten = append(b.spare, b.chunks[n].entries[:0]), b.chunks[n].end
	}
	b.chunks = b.chunks[:copy(b.chunks, b.chunks[n:])]
	var entries []byte
	if last := len(b.spare) - 1; last >= 0 {
		entries, b.spare = b.spare[last], b.spare[:last]
	}
	if cap(entries) < entryHeading+length {
		entries = make([]byte, 0, max(chunkLength, entryHeading+length))
	}
	b.chunks = append(b.chunks, chunk{entries: entries})
}

// add keeps a message that fits.
func (b *backlog) add(msg []byte, position int64) {
	c := &b.chunks[len(b.chunks)-1]
	at := len(c.entries)
	c.entries, c.end = c.entries[:at+entryHeading+len(msg)], position
	entry := c.entries[at:]
	binary.LittleEndian.PutUint64(entry, uint64(position))
	binary.LittleEndian.PutUint32(entry[8:], uint32(len(msg)))
	copy(entry[entryHeading:], msg)
}

// after yields the messages that end after a position. They are borrowed until the next call of grow.
func (b *backlog) after(position int64) iter.Seq[sent] {
	return func(yield func(sent) bool) {
		for _, c := range b.chunks {
			for rest := c.entries; len(rest) > 0; {
				end := entryHeading + binary.LittleEndian.Uint32(rest[8:])
				m := sent{rest[entryHeading:end], int64(binary.LittleEndian.Uint64(rest))}
				if rest = rest[end:]; m.position > position && !yield(m) {
					return
				}
			}
		}
	}
}

// lastUpTo returns the position after the last whole message that ends at or before a position.
func (b *backlog) lastUpTo(position int64) int64 {
	last := b.forgotten
	for m := range b.after(last) {
		if m.position > position {
			break
		}
		last = m.position
	}
	return last
}

// Package broadcast is the one-writer, many-reader buffer in shared memory that carries events from the driver to clients.
//
// The writer never waits, so a reader may find its bytes overwritten as it copies them. Both sides therefore move
// whole words atomically, and a reader trusts its copy only after checking that the writer has not wrapped around to it.
package broadcast

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/aeron/aeron/internal/shm"
)

// TrailerLength is the number of bytes that follow the data in a broadcast section.
const TrailerLength = 128

// Offsets in the trailer.
const (
	intentOffset = 0  // where the write in progress will end
	tailOffset   = 8  // the end of the last complete record
	latestOffset = 16 // the start of the last complete record
)

// A record is one word that holds its length and type, then the payload.
const (
	word        = 8
	paddingType = -1

	minCapacity = 64
	maxCapacity = 1 << 30
)

var (
	// ErrLapped means that the writer overwrote events before they were read.
	ErrLapped = errors.New("driver events were overwritten before they were read")
	// ErrCorrupt means that something other than the writer changed the buffer.
	ErrCorrupt = errors.New("the driver's event buffer is corrupt")
)

// CheckLength reports whether a section of n bytes can hold a broadcast buffer.
func CheckLength(n int) error {
	if c := n - TrailerLength; c < minCapacity || c > maxCapacity || bits.OnesCount(uint(c)) != 1 {
		return fmt.Errorf("event buffer length %d is not a power of two plus %d", n, TrailerLength)
	}
	return nil
}

type buffer struct{ data, trailer shm.Buffer }

func split(section shm.Buffer) (buffer, error) {
	if err := CheckLength(len(section)); err != nil {
		return buffer{}, err
	}
	c := len(section) - TrailerLength
	return buffer{section[:c:c], section[c:]}, nil
}

func (b *buffer) index(position int64) int { return int(position & int64(len(b.data)-1)) }

func (b *buffer) maxPayload() int { return len(b.data) / 8 }

// Transmitter is the buffer's only writer. It belongs to one goroutine.
type Transmitter struct {
	buffer
	tail int64
}

// NewTransmitter returns the writer of a section that is still all zero.
func NewTransmitter(section shm.Buffer) (*Transmitter, error) {
	b, err := split(section)
	if err != nil {
		return nil, err
	}
	return &Transmitter{buffer: b}, nil
}

// Capacity returns how many bytes a reader may fall behind.
func (t *Transmitter) Capacity() int { return len(t.data) }

// Position returns the number of bytes transmitted so far.
func (t *Transmitter) Position() int64 { return t.tail }

// Transmit appends one record. The type must be positive, and the payload at most an eighth of the capacity.
func (t *Transmitter) Transmit(typeID int32, payload []byte) error {
	if typeID < 1 {
		return fmt.Errorf("event type %d is not positive", typeID)
	}
	if len(payload) > t.maxPayload() {
		return fmt.Errorf("an event of %d bytes is over the limit of %d", len(payload), t.maxPayload())
	}
	length := word + len(payload)
	size, padding := shm.Align(length, word), 0
	if toEnd := len(t.data) - t.index(t.tail); size > toEnd {
		padding = toEnd
	}
	start := t.tail + int64(padding)
	t.trailer.StoreInt64(intentOffset, start+int64(size)) // pairs with intact, which must see it before any new byte
	shm.Fence()
	if padding > 0 {
		t.data.StoreInt64(t.index(t.tail), header(padding, paddingType))
	}
	at := t.index(start)
	t.data.StoreInt64(at, header(length, typeID))
	for i := 0; i < len(payload); i += word {
		var w [word]byte
		copy(w[:], payload[i:])
		t.data.StoreInt64(at+word+i, int64(binary.LittleEndian.Uint64(w[:])))
	}
	t.tail = start + int64(size)
	t.trailer.StoreInt64(latestOffset, start)
	t.trailer.StoreInt64(tailOffset, t.tail)
	return nil
}

func header(length int, typeID int32) int64 { return int64(typeID)<<32 | int64(length) }

// Receiver is one reader. It belongs to one goroutine.
type Receiver struct {
	buffer
	cursor  int64
	scratch []byte
}

// NewReceiver returns a reader of the events transmitted from now on.
func NewReceiver(section shm.Buffer) (*Receiver, error) {
	b, err := split(section)
	if err != nil {
		return nil, err
	}
	return &Receiver{buffer: b, cursor: b.trailer.LoadInt64(tailOffset)}, nil
}

// Receive passes up to limit events to handle, in order, and returns how many. The payload is a private copy, borrowed
// until handle returns. After ErrLapped or ErrCorrupt, events were lost and the next call resumes with new ones.
func (r *Receiver) Receive(handle func(typeID int32, payload []byte), limit int) (int, error) {
	n := 0
	tail := r.trailer.LoadInt64(tailOffset) // pairs with the last store in Transmit
	for n < limit && r.cursor != tail {
		typeID, payload, size := r.copyRecord(tail)
		if intact := r.intact(); !intact || size == 0 {
			r.cursor = r.trailer.LoadInt64(tailOffset)
			if intact {
				return n, ErrCorrupt
			}
			return n, ErrLapped
		}
		r.cursor += int64(size)
		if typeID != paddingType {
			handle(typeID, payload)
			n++
		}
	}
	return n, nil
}

// copyRecord reads the record at the cursor. The size is 0 if what it finds is not a record.
func (r *Receiver) copyRecord(tail int64) (typeID int32, payload []byte, size int) {
	if r.cursor < 0 || r.cursor > tail || r.cursor%word != 0 || tail-r.cursor > int64(len(r.data)) {
		return 0, nil, 0
	}
	at := r.index(r.cursor)
	h := r.data.LoadInt64(at)
	length, typeID := int(int32(h)), int32(h>>32)
	if length < word || length > len(r.data)-at {
		return 0, nil, 0
	}
	size = shm.Align(length, word)
	switch n := length - word; {
	case int64(size) > tail-r.cursor:
		return 0, nil, 0
	case typeID == paddingType:
		return typeID, nil, size
	case n > r.maxPayload():
		return 0, nil, 0
	default:
		r.scratch = r.scratch[:0]
		for i := word; i < size; i += word {
			r.scratch = binary.LittleEndian.AppendUint64(r.scratch, uint64(r.data.LoadInt64(at+i)))
		}
		return typeID, r.scratch[:n:n], size
	}
}

// intact reports whether the bytes at the cursor have not been overwritten. The loads that copied them have acquire
// order, so this one cannot overtake them.
func (r *Receiver) intact() bool {
	return r.trailer.LoadInt64(intentOffset)-r.cursor <= int64(len(r.data))
}

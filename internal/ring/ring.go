// Package ring is the many-writer, one-reader queue in shared memory that carries commands from clients to the driver.
//
// Any process that maps the ring can scribble on it, so every length and position is checked before use.
package ring

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

// TrailerLength is the number of bytes that follow the data in a ring's section.
const TrailerLength = 768

// Offsets in the trailer.
const (
	tailOffset        = 128
	headCacheOffset   = 256
	headOffset        = 384
	correlationOffset = 512
	heartbeatOffset   = 640
)

// A record is a length, a type and a payload. The length counts the header, and is negated until the record is complete.
const (
	typeOffset   = 4
	headerLength = 8
	alignment    = 8
	paddingType  = -1

	minCapacity = 64
	maxCapacity = 1 << 30
	maxPosition = math.MaxInt64 / 2
)

var (
	// ErrFull means that the reader has yet to free enough room. Nothing was written.
	ErrFull = errors.New("the command ring is full")
	// ErrCorrupt means that something other than a well-behaved writer changed the ring.
	ErrCorrupt = errors.New("the command ring is corrupt")
)

// Ring is one process's view of a ring. Read and Unblock belong to one goroutine; the other methods are safe for any.
type Ring struct {
	data, trailer shm.Buffer
	capacity      int64

	stalledAt    int64 // the head when Unblock last saw unread records, or -1
	stalledSince clock.Mono
}

// CheckLength reports whether a section of n bytes can hold a ring.
func CheckLength(n int) error {
	if c := n - TrailerLength; c < minCapacity || c > maxCapacity || bits.OnesCount(uint(c)) != 1 {
		return fmt.Errorf("command ring length %d is not a power of two plus %d", n, TrailerLength)
	}
	return nil
}

// New returns a view of the ring in section. A section of zeros is an empty ring.
func New(section shm.Buffer) (*Ring, error) {
	if err := CheckLength(len(section)); err != nil {
		return nil, err
	}
	c := len(section) - TrailerLength
	return &Ring{data: section[:c:c], trailer: section[c:], capacity: int64(c), stalledAt: -1}, nil
}

// NextCorrelationID returns an id that no other user of the ring gets.
func (r *Ring) NextCorrelationID() int64 { return r.trailer.AddInt64(correlationOffset, 1) }

// Heartbeat returns the time that the reader last stored with SetHeartbeat.
func (r *Ring) Heartbeat() int64 { return r.trailer.LoadInt64(heartbeatOffset) }

// SetHeartbeat stores the time at which the reader was last alive, in epoch milliseconds.
func (r *Ring) SetHeartbeat(ms int64) { r.trailer.StoreInt64(heartbeatOffset, ms) }

// Empty reports whether the reader has consumed every record that writers have reserved.
func (r *Ring) Empty() bool {
	return r.trailer.LoadInt64(headOffset) == r.trailer.LoadInt64(tailOffset)
}

// Write queues one record without waiting. The type must be positive, and the payload at most an eighth of the capacity.
func (r *Ring) Write(typeID int32, payload []byte) error {
	if typeID < 1 {
		return fmt.Errorf("command type %d is not positive", typeID)
	}
	if limit := len(r.data) / 8; len(payload) > limit {
		return fmt.Errorf("a command of %d bytes is over the limit of %d", len(payload), limit)
	}
	length := headerLength + len(payload)
	at, err := r.reserve(int64(shm.Align(length, alignment)))
	if err != nil {
		return err
	}
	r.put(at, length, typeID, payload)
	return nil
}

// reserve claims size contiguous bytes and returns their index. If they would wrap, it pads to the end of the data first.
func (r *Ring) reserve(size int64) (int, error) {
	head, fresh := r.trailer.LoadInt64(headCacheOffset), false
	for {
		tail := r.trailer.LoadInt64(tailOffset)
		if !validPosition(tail) {
			return 0, ErrCorrupt
		}
		at, padding := r.index(tail), int64(0)
		if toEnd := r.capacity - int64(at); size > toEnd {
			padding = toEnd
		}
		if head < 0 || head > tail || tail+padding+size-head > r.capacity {
			switch {
			case !fresh:
				// Pairs with the store in release: every byte before head is zero again.
				head, fresh = r.trailer.LoadInt64(headOffset), true
				r.trailer.StoreInt64(headCacheOffset, head)
				continue
			case head < 0 || head > tail:
				return 0, ErrCorrupt
			}
			return 0, ErrFull
		}
		if !r.trailer.CompareAndSwapInt64(tailOffset, tail, tail+padding+size) {
			fresh = false
			continue
		}
		if padding == 0 {
			return at, nil
		}
		r.put(at, int(padding), paddingType, nil)
		return 0, nil
	}
}

func (r *Ring) put(at, length int, typeID int32, payload []byte) {
	r.data.StoreInt32(at, int32(-length)) // tells Unblock how much to skip if this process dies now
	shm.Fence()
	r.data.PutInt32(at+typeOffset, typeID)
	copy(r.data[at+headerLength:], payload)
	r.data.StoreInt32(at, int32(length))
}

// Read passes up to limit records to handle, in order, and returns how many. The payload is borrowed until handle returns.
// On ErrCorrupt it has dropped all unread records, so that later commands get through.
func (r *Ring) Read(handle func(typeID int32, payload []byte), limit int) (int, error) {
	n := 0
	head, tail, ok := r.positions()
	if !ok {
		return 0, r.reset(fmt.Sprintf("head %d, tail %d", head, tail))
	}
	for n < limit && head < tail {
		at := r.index(head)
		length := int(r.data.LoadInt32(at)) // pairs with the last store in put
		if length <= 0 {
			break
		}
		if length < headerLength || length > r.span(head, tail) {
			return n, r.reset(fmt.Sprintf("record of %d bytes at position %d", length, head))
		}
		if typeID := r.data.Int32(at + typeOffset); typeID != paddingType {
			handle(typeID, r.data[at+headerLength:at+length:at+length])
			n++
		}
		head = r.release(head, shm.Align(length, alignment))
	}
	return n, nil
}

// release hands size bytes back to the writers, who rely on finding them zero, and returns the new head.
func (r *Ring) release(head int64, size int) int64 {
	at := r.index(head)
	clear(r.data[at : at+size])
	head += int64(size)
	r.trailer.StoreInt64(headOffset, head)
	return head
}

func (r *Ring) reset(found string) error {
	tail := r.trailer.LoadInt64(tailOffset)
	if !validPosition(tail) {
		tail = 0
		r.trailer.StoreInt64(tailOffset, tail)
	}
	clear(r.data)
	r.trailer.StoreInt64(headCacheOffset, tail)
	r.trailer.StoreInt64(headOffset, tail)
	return fmt.Errorf("%w (%s): unread commands were dropped", ErrCorrupt, found)
}

// Unblock skips the reservation of a writer that died before committing it, and reports whether it did. The reader
// calls it now and then; it acts once two calls more than timeout apart have found the same record unfinished.
func (r *Ring) Unblock(now clock.Mono, timeout time.Duration) bool {
	head, tail, ok := r.positions()
	switch {
	case !ok || head == tail:
		r.stalledAt = -1
		return false
	case head != r.stalledAt:
		r.stalledAt, r.stalledSince = head, now
		return false
	case now.Sub(r.stalledSince) <= timeout:
		return false
	}
	at := r.index(head)
	size := r.abandoned(at, r.span(head, tail))
	if size == 0 {
		return false
	}
	r.data.PutInt32(at+typeOffset, paddingType)
	r.data.StoreInt32(at, int32(size))
	return true
}

// abandoned measures the unfinished reservation at index at, or returns 0 if there is none or its end is not known yet.
func (r *Ring) abandoned(at, span int) int {
	switch length := int(r.data.LoadInt32(at)); {
	case length > 0:
		return 0
	case length < 0:
		return min(max(-length, headerLength), span)
	}
	end := at + alignment
	for end < at+span && r.data.LoadInt32(end) == 0 {
		end += alignment
	}
	if end == at+span && end != len(r.data) {
		return 0 // no record waits behind it, and the zeros may include the reservation of a live writer
	}
	// The search may have stopped at the payload of a writer that has just resumed. That writer stored its length
	// first, so a second look, backwards, finds it.
	for i := end - alignment; i >= at; i -= alignment {
		if r.data.LoadInt32(i) != 0 {
			return 0
		}
	}
	return end - at
}

func (r *Ring) positions() (head, tail int64, ok bool) {
	head, tail = r.trailer.LoadInt64(headOffset), r.trailer.LoadInt64(tailOffset)
	return head, tail, validPosition(head) && validPosition(tail) && head <= tail && tail-head <= r.capacity
}

// span is the number of reserved bytes from head to the tail or the end of the data, whichever is nearer.
func (r *Ring) span(head, tail int64) int { return min(int(tail-head), len(r.data)-r.index(head)) }

func (r *Ring) index(position int64) int { return int(position & (r.capacity - 1)) }

func validPosition(p int64) bool { return p >= 0 && p <= maxPosition && p%alignment == 0 }

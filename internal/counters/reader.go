package counters

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/aeron/aeron/internal/shm"
)

// Reader is a view of the table that checks every id and length. Its methods are safe for any goroutine.
type Reader struct {
	metadata, values shm.Buffer
	backed           shm.Buffer
	capacity         int32
}

// NewReader returns a view of the table in two sections.
//
// Even reading a hole in a file on a full tmpfs is a fault. So backed, if not nil, is a 32-bit word in which the
// allocator keeps the number of records that have storage; 0 there means all of them.
func NewReader(metadata, values, backed shm.Buffer) (*Reader, error) {
	capacity := len(values) / ValueLength
	if capacity == 0 || len(metadata)/MetadataLength < capacity {
		return nil, fmt.Errorf("counter sections of %d and %d bytes do not form a table", len(metadata), len(values))
	}
	if backed == nil {
		backed = shm.Heap(8)
	}
	return &Reader{metadata: metadata, values: values, backed: backed, capacity: int32(capacity)}, nil
}

// Capacity returns the number of records in the table.
func (r *Reader) Capacity() int32 { return r.capacity }

// Values returns the values section, in which counter id starts at id * ValueLength.
func (r *Reader) Values() shm.Buffer { return r.values }

func (r *Reader) readable(id int32) bool {
	backed := r.backed.LoadInt32(0)
	return id >= 0 && id < r.capacity && (backed == 0 || id < backed)
}

func (r *Reader) meta(id int32) shm.Buffer {
	at := int(id) * MetadataLength
	return r.metadata[at : at+MetadataLength]
}

func (r *Reader) counter(id int32) Counter {
	return Counter{(*[ValueLength]byte)(r.values[int(id)*ValueLength:]), id}
}

// Counter returns a handle on a record, whatever its state.
func (r *Reader) Counter(id int32) (Counter, error) {
	if !r.readable(id) {
		return Counter{}, fmt.Errorf("there is no counter with id %d", id)
	}
	return r.counter(id), nil
}

// State returns the state of a record. An id outside the table is Unused.
func (r *Reader) State(id int32) State {
	if !r.readable(id) {
		return Unused
	}
	return State(r.meta(id).LoadInt32(stateOffset)) // pairs with the last store in Allocate
}

// TypeID returns the type of a counter, and whether it is allocated.
func (r *Reader) TypeID(id int32) (int32, bool) {
	if r.State(id) != Allocated {
		return 0, false
	}
	return r.meta(id).LoadInt32(typeOffset), true
}

// Is reports whether id is still an allocated counter with this type and registration id.
func (r *Reader) Is(id, typeID int32, registrationID int64) bool {
	t, ok := r.TypeID(id)
	return ok && t == typeID && r.counter(id).RegistrationID() == registrationID
}

// Key returns the key of a record, in place. It is nil for an id outside the table.
func (r *Reader) Key(id int32) []byte {
	if !r.readable(id) {
		return nil
	}
	return r.meta(id)[keyOffset:labelLengthOffset:labelLengthOffset]
}

// Label returns the label of a record. It is empty for an id outside the table.
func (r *Reader) Label(id int32) string {
	if !r.readable(id) {
		return ""
	}
	m := r.meta(id)
	return string(m[labelOffset:][:labelLength(m)])
}

func labelLength(meta shm.Buffer) int {
	return min(max(int(meta.LoadInt32(labelLengthOffset)), 0), MaxLabelLength)
}

// AppendLabel extends the label of an allocated counter by as much of text as fits. Only the counter's owner may call it.
func (r *Reader) AppendLabel(id int32, text string) {
	if r.State(id) == Allocated {
		writeLabel(r.meta(id), labelLength(r.meta(id)), text)
	}
}

// SetLabel replaces the label of an allocated counter. Only the counter's owner may call it.
func (r *Reader) SetLabel(id int32, text string) {
	if r.State(id) == Allocated {
		writeLabel(r.meta(id), 0, text)
	}
}

func writeLabel(meta shm.Buffer, at int, text string) {
	n := copy(meta[labelOffset+at:], text)
	meta.StoreInt32(labelLengthOffset, int32(at+n))
}

// All yields the id and type of every allocated counter, in order of id.
func (r *Reader) All() iter.Seq2[int32, int32] {
	return func(yield func(id, typeID int32) bool) {
		for id := int32(0); r.State(id) != Unused; id++ {
			if typeID, ok := r.TypeID(id); ok && !yield(id, typeID) {
				return
			}
		}
	}
}

// Find scans for the first allocated counter with this type and registration id.
func (r *Reader) Find(typeID int32, registrationID int64) (Counter, bool) {
	for id, t := range r.All() {
		if c := r.counter(id); t == typeID && c.RegistrationID() == registrationID {
			return c, true
		}
	}
	return Counter{}, false
}

// Spec is all that is known of a counter when it is allocated.
type Spec struct {
	TypeID         int32
	Key            []byte // cut to MaxKeyLength
	Label          string // cut to MaxLabelLength
	RegistrationID int64
	OwnerID        int64
	ReferenceID    int64
	Value          int64
}

// Describe copies out a counter. It reports false if the counter is not allocated, or was freed meanwhile.
func (r *Reader) Describe(id int32) (Spec, bool) {
	typeID, ok := r.TypeID(id)
	if !ok {
		return Spec{}, false
	}
	c := r.counter(id)
	s := Spec{
		TypeID: typeID, RegistrationID: c.RegistrationID(), OwnerID: c.OwnerID(), ReferenceID: c.ReferenceID(),
		Key: bytes.Clone(r.Key(id)), Label: r.Label(id), Value: c.Get(),
	}
	return s, r.Is(id, typeID, s.RegistrationID)
}

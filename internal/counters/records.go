package counters

import (
	"fmt"
	"iter"
	"strings"

	"github.com/aeron/aeron/internal/shm"
)

// Records yields the counters of a type, allocated or freed. A freed one keeps its value, its
// ids and its label, but not its key, until the record is used again.
func (r *Reader) Records(typeID int32) iter.Seq[Counter] {
	return func(yield func(Counter) bool) {
		for id := int32(0); r.State(id) != Unused; id++ {
			if r.meta(id).LoadInt32(typeOffset) == typeID && !yield(r.counter(id)) {
				return
			}
		}
	}
}

// ParseStreamLabel reads the label of a LayoutStream counter. A long channel is cut short.
func ParseStreamLabel(label string) (Stream, bool) {
	var s Stream
	_, rest, _ := strings.Cut(label, ": ")
	_, err := fmt.Sscanf(rest, "%d %d %d %s", &s.RegistrationID, &s.SessionID, &s.StreamID, &s.Channel)
	return s, err == nil
}

// CopyKey returns a copy of a record's key. Loads that follow cannot overtake the copying.
func (r *Reader) CopyKey(id int32) (key [MaxKeyLength]byte) {
	copy(key[:], r.Key(id))
	shm.Fence()
	return key
}

// SetReferenceID sets the id of a related resource. Only the counter's owner may call it.
func (c Counter) SetReferenceID(id int64) { c.Record().StoreInt64(ReferenceOffset, id) }

// Incomplete reports whether upstream's driver has yet to store the registration id of a counter
// that it has allocated. Only its own statistics, and static counters, may have none for good.
func (c Counter) Incomplete(typeID int32) bool {
	switch typeID {
	case TypeSystem, TypeResolverNeighbors, TypeResolverCache, TypeBootstrapNeighbor:
		return false
	}
	return c.OwnerID() != NoOwner && c.RegistrationID() == 0
}

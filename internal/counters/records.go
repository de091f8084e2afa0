package counters

import (
	"fmt"
	"iter"
	"strings"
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

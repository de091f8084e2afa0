package counters

import (
	"errors"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/aeron/aeron/internal/clock"
	"github.com/aeron/aeron/internal/shm"
)

// ErrFull means that every id is in use or was freed too recently.
var ErrFull = errors.New("no counter is free")

// backingStep is how many records get storage at a time: 160 KiB.
const backingStep = 256

// Allocator hands out and takes back counters in constant time. It belongs to one goroutine, the driver's conductor.
type Allocator struct {
	*Reader
	reuseDelay time.Duration
	back       func(first, count int) error
	stored     int     // records that have storage
	live       []bool  // by id, for every id handed out so far; clients cannot change this copy
	freed      []freed // oldest first
}

type freed struct {
	id         int32
	reusableAt clock.Mono
}

// NewAllocator returns the allocator of a table that is still all zero. A freed id rests for reuseDelay, in case its
// owner is still storing to it. If back is not nil, it is asked to give records storage before anybody can reach them.
func NewAllocator(table *Reader, reuseDelay time.Duration, back func(first, count int) error) *Allocator {
	return &Allocator{Reader: table, reuseDelay: reuseDelay, back: back}
}

// NewHeap returns the allocator of a private table with room for n counters, for tests and simulations.
func NewHeap(n int, reuseDelay time.Duration) *Allocator {
	table := &Reader{
		metadata: shm.Heap(n * MetadataLength), values: shm.Heap(n * ValueLength), backed: shm.Heap(8), capacity: int32(n),
	}
	return NewAllocator(table, reuseDelay, nil)
}

// Allocate makes a counter. All of spec is in place before a reader can see it.
func (a *Allocator) Allocate(now clock.Now, spec Spec) (Counter, error) {
	id, err := a.take(now.Mono)
	if err != nil {
		return Counter{}, err
	}
	a.live[id] = true

	c := a.counter(id)
	record := c.Record()
	for at := 0; at < ValueLength; at += 8 {
		record.StoreInt64(at, 0)
	}
	record.StoreInt64(RegistrationOffset, spec.RegistrationID)
	record.StoreInt64(OwnerOffset, spec.OwnerID)
	record.StoreInt64(ReferenceOffset, spec.ReferenceID)
	c.Set(spec.Value)

	meta := a.meta(id)
	meta.StoreInt32(typeOffset, spec.TypeID)
	meta.PutInt64(reuseOffset, math.MaxInt64)
	copy(meta[keyOffset:labelLengthOffset], spec.Key)
	writeLabel(meta, 0, spec.Label)
	meta.StoreInt32(stateOffset, int32(Allocated))
	return c, nil
}

// Available returns how many counters could be allocated now.
func (a *Allocator) Available(now clock.Mono) int {
	reusable := sort.Search(len(a.freed), func(i int) bool { return a.freed[i].reusableAt > now })
	return int(a.capacity) - len(a.live) + reusable
}

// take prefers an old id, which keeps scans short.
func (a *Allocator) take(now clock.Mono) (int32, error) {
	if len(a.freed) > 0 && now >= a.freed[0].reusableAt {
		id := a.freed[0].id
		a.freed = a.freed[1:]
		return id, nil
	}
	id := len(a.live)
	if id == int(a.capacity) {
		return 0, fmt.Errorf("%w: all %d are taken; raise aeron.counters.buffer.length", ErrFull, id)
	}
	// A scan reads the state of the record after the last, so that one needs storage too.
	if a.back != nil && id+1 >= a.stored && a.stored < int(a.capacity) {
		count := min(backingStep, int(a.capacity)-a.stored)
		if err := a.back(a.stored, count); err != nil {
			return 0, fmt.Errorf("cannot store more than %d counters: %w", id, err)
		}
		a.stored += count
		a.backed.StoreInt32(0, int32(a.stored))
	}
	a.live = append(a.live, false)
	return int32(id), nil
}

// Free takes a counter back. The zero Counter, and one that is free already, are ignored.
func (a *Allocator) Free(now clock.Now, c Counter) {
	if !c.Valid() || int(c.id) >= len(a.live) || !a.live[c.id] {
		return
	}
	a.live[c.id] = false
	meta := a.meta(c.id)
	meta.StoreInt32(stateOffset, int32(Reclaimed))
	clear(meta[keyOffset:labelLengthOffset])
	meta.PutInt64(reuseOffset, now.WallMs+a.reuseDelay.Milliseconds())
	a.freed = append(a.freed, freed{c.id, now.Mono.Add(a.reuseDelay)})
}

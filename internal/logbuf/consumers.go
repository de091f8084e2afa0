package logbuf

import (
	"math"
	"runtime"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/shm"
)

// A counter's record in the values section of cnc.dat. The link to the next
// consumer lies in bytes that upstream leaves unused, off the value's cache line.
const (
	recordLength    = counters.ValueLength
	offNextConsumer = counters.FlowOffset
)

// Consumers is the list of position counters that hold an extended log back:
// its subscribers and, for UDP, its sender. One goroutine of the driver edits
// it, and anybody may read it. A link is a counter id plus one, or 0 at the end.
type Consumers struct {
	log    *Log
	values shm.Buffer
}

// Consumers returns the log's list. values is the counter values section,
// which the caller keeps mapped.
func (l *Log) Consumers(values shm.Buffer) Consumers { return Consumers{l, values} }

// Join adds a counter at the lowest of position and the other consumers'
// positions, stores that in the counter, and returns it. The data from there on
// is intact, provided that position itself is no lower than the slowest
// consumer has been.
func (c Consumers) Join(counterID int32, position int64) int64 {
	// The newcomer first holds everything back. A publisher that walked the
	// list before it was linked saw positions no higher than those read below.
	record := c.values[int(counterID)*recordLength:]
	first := c.log.load32(offFirstConsumer)
	record.StoreInt64(0, 0)
	record.StoreInt32(offNextConsumer, first)
	c.log.store32(offFirstConsumer, counterID+1)
	c.log.meta.AddInt64(offConsumerEdits, 1)
	if slowest, _, ok := c.walk(first); ok {
		position = min(position, slowest)
	}
	record.StoreInt64(0, position)
	return position
}

// Leave takes a counter off the list, if it is there. Call it before the
// counter is freed, and wake the [Log.Writers] afterwards.
func (c Consumers) Leave(counterID int32) {
	link := c.log.meta.Word32(offFirstConsumer)
	for range len(c.values) / recordLength {
		record := c.record(link.Load())
		if record == nil {
			break
		}
		if link.Load() == counterID+1 {
			if c.log.load32(offNetwork) == 0 {
				c.log.SetDelivered(max(c.log.load64(offDelivered), record.LoadInt64(0)))
			}
			link.Store(record.LoadInt32(offNextConsumer))
			c.log.meta.AddInt64(offConsumerEdits, 1)
			break
		}
		link = record.Word32(offNextConsumer)
	}
	runtime.KeepAlive(c.log)
}

// alone reports whether the list has just one consumer.
func (c Consumers) alone() bool {
	record := c.record(c.log.load32(offFirstConsumer))
	return record != nil && record.LoadInt32(offNextConsumer) == 0
}

// Span returns the lowest and highest positions on the list. ok is false if it
// is empty. While a consumer is joining, slowest may be 0.
func (c Consumers) Span() (slowest, fastest int64, ok bool) {
	for range 64 {
		edits := c.log.load64(offConsumerEdits)
		slowest, fastest, ok = c.walk(c.log.load32(offFirstConsumer))
		if edits == c.log.load64(offConsumerEdits) {
			return slowest, fastest, ok
		}
	}
	return 0, fastest, ok // edited without pause, so hold everything back for now
}

// Delivered returns the position up to which every consumer has the data. With
// none left on an IPC log, it is the furthest that any of them read.
func (c Consumers) Delivered() int64 {
	slowest, _, ok := c.Span()
	if ok && c.log.load32(offNetwork) == 0 {
		return slowest
	}
	return min(slowest, c.log.load64(offDelivered))
}

func (c Consumers) walk(link int32) (slowest, fastest int64, ok bool) {
	slowest = math.MaxInt64
	// The bound ends a list that was garbled into a loop.
	for range len(c.values) / recordLength {
		record := c.record(link)
		if record == nil {
			break
		}
		position := record.LoadInt64(0) // pairs with the consumer's store, which gives the bytes away
		slowest, fastest, ok = min(slowest, position), max(fastest, position), true
		link = record.LoadInt32(offNextConsumer)
	}
	return slowest, fastest, ok
}

func (c Consumers) record(link int32) shm.Buffer {
	end := int(link) * recordLength
	if end <= 0 || end > len(c.values) {
		return nil
	}
	return c.values[end-recordLength : end]
}

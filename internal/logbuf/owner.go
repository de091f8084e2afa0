package logbuf

import (
	"fmt"
	"runtime"

	"github.com/aeron/aeron/internal/shm"
)

// A publisher can be stopped at any instruction, and continue at any time. So the driver
// pads over a reservation, or frees the cleaning lock, only once the owner can no longer
// write. For that it must always be able to tell the owner:
//
//   - A frame that is being written carries its owner's [Tag].
//   - Between moving the tail and marking the frame, a writer keeps its tag in a slot.
//     That costs a locked instruction, so it is done only while [Log.Announce] is on.
//   - The cleaning lock holds its owner's tag.

// Tag identifies a linked client in a log.
type Tag int32

// The tags that are no client's.
const (
	NoTag     Tag = 0 // upstream's publishers, and exclusive ones
	DriverTag Tag = 1
)

// TagOf returns a client's tag. Its top bit is set, unlike that of any frame type.
func TagOf(clientID int64) Tag { return Tag(uint32(clientID) | 1<<31) }

// mark returns the head, less its length, of a frame that the tag's owner is writing. The
// tag takes the place of the version, flags and type, which nobody reads before the commit.
func (t Tag) mark() head {
	if t == NoTag {
		return wholeHead
	}
	return head(t) << 32
}

// owner returns the tag of an uncommitted frame.
func (h head) owner() Tag { return min(Tag(h>>32), NoTag) }

const (
	slotsPerLine = shm.CacheLine / 4
	slotLines    = (MetadataLength - offSlotTable) / shm.CacheLine
	slotCount    = slotLines * slotsPerLine
)

// slot returns the i'th slot that a tag tries. Clients start on different cache lines, as a rule.
func (l *Log) slot(t Tag, i int) *shm.Word32 {
	line := int(uint64(uint32(t)*0x9e3779b1) * slotLines >> 32)
	return l.meta.Word32(offSlotTable + 4*((line*slotsPerLine+i)%slotCount))
}

// takeSlot announces a reservation, and returns the word to zero once it is marked or
// padded. It returns nil if every slot is taken.
func (w *Writer) takeSlot() *shm.Word32 {
	if w.tag == NoTag {
		return w.shared.slot
	}
	for i := range slotCount {
		if slot := w.log.slot(w.tag, i); slot.Load() == 0 && slot.CompareAndSwap(0, int32(w.tag)) {
			return slot
		}
	}
	return nil
}

// Announce says whether writers must take a slot for every reservation, as they must while
// several clients publish. It returns the last position that may have been reserved without one.
func (l *Log) Announce(on bool) int64 {
	l.store32(offAnnounce, bit(on))
	if !on {
		return NoEndOfStream
	}
	shm.Fence()
	return l.ProducerPosition()
}

// Reserver returns the tag of a writer that may hold an unmarked reservation and for which
// match is true, or [NoTag].
func (l *Log) Reserver(match func(Tag) bool) Tag {
	defer runtime.KeepAlive(l)
	for i := range slotCount {
		if t := Tag(l.slot(NoTag, i).Load()); t != NoTag && match(t) {
			return t
		}
	}
	return NoTag
}

// Cleaner returns the tag that holds the cleaning lock, or [NoTag], and how far the log is cleaned.
func (l *Log) Cleaner() (Tag, int64) { return Tag(l.load32(offCleaner)), l.load64(offBlank) }

// Forget frees the slots and the cleaning lock of a client that can no longer write.
func (l *Log) Forget(t Tag) {
	for i := range slotCount {
		if slot := l.slot(NoTag, i); slot.Load() == int32(t) {
			slot.Store(0)
		}
	}
	l.meta.CompareAndSwapInt32(offCleaner, int32(t), 0)
	runtime.KeepAlive(l)
}

// Holds reports whether any writer of w's client is reserving or cleaning just now.
func (w *Writer) Holds() bool {
	cleaner, _ := w.log.Cleaner()
	return w.tag != NoTag && (cleaner == w.tag || w.log.Reserver(func(t Tag) bool { return t == w.tag }) != NoTag)
}

// Blocker is a client that holds up a shared log, because it has stopped in the middle of a write.
type Blocker struct {
	ClientID int64 // 0 if there is none
	PID      int   // in the client's own namespace; 0 if it is not known
}

// String describes the stall.
func (b Blocker) String() string {
	return fmt.Sprintf("client %d, process %d, has stopped in the middle of a write to the shared log", b.ClientID, b.PID)
}

// Remedy says what an operator can do about it.
func (Blocker) Remedy() string {
	return "continue or kill that process, and have it finish every claim promptly"
}

// Blocker returns what SetBlocker stored.
func (l *Log) Blocker() Blocker {
	if !l.extended {
		return Blocker{}
	}
	return Blocker{l.load64(offBlockerID), int(l.load32(offBlockerPID))}
}

// SetBlocker names the client that the log is waiting for.
func (l *Log) SetBlocker(b Blocker) {
	l.store32(offBlockerPID, int32(b.PID))
	l.store64(offBlockerID, b.ClientID)
}

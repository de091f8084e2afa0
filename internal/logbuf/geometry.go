package logbuf

import (
	"fmt"
	"math/bits"

	"github.com/aeron/aeron/internal/shm"
	"github.com/aeron/aeron/internal/units"
)

// Limits of a log's shape.
const (
	Partitions    = 3
	MinTermLength = units.MinTermLength
	MaxTermLength = units.MaxTermLength
	MinMTU        = units.MinMTU
	MaxMTU        = units.MaxMTU
	MinPageSize   = 4 << 10
	MaxPageSize   = 1 << 30

	// MaxMessageLength is the longest message of any log.
	MaxMessageLength = 16 << 20
)

// Geometry converts between stream positions and places in terms. Term ids
// wrap at 32 bits.
type Geometry struct {
	initialTermID int32
	shift         uint8
}

// NewGeometry returns the geometry for a valid term length.
func NewGeometry(initialTermID int32, termLength int) Geometry {
	return Geometry{initialTermID, uint8(bits.TrailingZeros(uint(termLength)))}
}

// InitialTermID returns the id of the term that starts at position 0.
func (g Geometry) InitialTermID() int32 { return g.initialTermID }

// TermLength returns the length of each term.
func (g Geometry) TermLength() int { return 1 << (g.shift & 63) }

// Position returns the position of an offset in a term. It is negative for a
// term before the initial one.
func (g Geometry) Position(termID, termOffset int32) int64 {
	return int64(termID-g.initialTermID)<<(g.shift&63) + int64(termOffset)
}

// TermID returns the id of the term that holds position.
func (g Geometry) TermID(position int64) int32 {
	return g.initialTermID + int32(position>>(g.shift&63))
}

// TermOffset returns the offset of position in its term.
func (g Geometry) TermOffset(position int64) int { return int(position) & (g.TermLength() - 1) }

// TermEnd returns the position at which the term after position's begins.
func (g Geometry) TermEnd(position int64) int64 { return position | int64(g.TermLength()-1) + 1 }

// Index returns the offset in the log file at which position is stored.
func (g Geometry) Index(position int64) int {
	return int(uint64(position>>(g.shift&63))%Partitions)<<(g.shift&63) + g.TermOffset(position)
}

// place is a term id in the high half and an offset in the low, as in a raw tail.
type place int64

func (p place) termID() int32 { return int32(p >> 32) }

// offset is aligned even if the tail was garbled, since an unaligned atomic store faults on arm64.
func (p place) offset() int { return int(uint32(p) &^ (FrameAlignment - 1)) }

func (g Geometry) place(position int64) place {
	return place(rawTail(g.TermID(position), g.TermOffset(position)))
}

func (g Geometry) position(p place) int64 {
	return int64(p.termID()-g.initialTermID)<<(g.shift&63) + int64(p.offset())
}

// MaxPosition returns the position at which the stream is used up.
func (g Geometry) MaxPosition() int64 { return int64(g.TermLength()) << 31 }

// MaxMessage returns the length of the longest message.
func (g Geometry) MaxMessage() int { return min(g.TermLength()/8, MaxMessageLength) }

// FileLength returns the length of a log file.
func FileLength(termLength, pageSize int) int {
	return shm.Align(Partitions*termLength+MetadataLength, pageSize)
}

// checkTermLength returns an error unless n is a valid term length.
func checkTermLength(n int) error {
	if n < MinTermLength || n > MaxTermLength || n&(n-1) != 0 {
		return fmt.Errorf("term length %d is not a power of two from 64k to 1g", n)
	}
	return nil
}

// checkMTU returns an error unless n is a valid MTU.
func checkMTU(n int) error {
	if n < MinMTU || n > MaxMTU || n%FrameAlignment != 0 {
		return fmt.Errorf("mtu %d is not a multiple of %d from %d to %d", n, FrameAlignment, MinMTU, MaxMTU)
	}
	return nil
}

// checkPageSize returns an error unless n is a valid file page size.
func checkPageSize(n int) error {
	if n < MinPageSize || n > MaxPageSize || n&(n-1) != 0 {
		return fmt.Errorf("page size %d is not a power of two from 4k to 1g", n)
	}
	return nil
}

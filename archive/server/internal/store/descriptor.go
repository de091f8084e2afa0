package store

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/aeron/aeron/internal/logbuf"
)

// None is the stop position and stop time of a recording that is being written.
const None = -1

const (
	maxSegmentLength = 1 << 30
	maxPosition      = 1 << 62 // above that of any stream, and far from overflow
)

// Descriptor describes a recording.
type Descriptor struct {
	ID                          int64
	StartTime, StopTime         int64 // in milliseconds since 1970
	StartPosition, StopPosition int64

	InitialTermID, SegmentLength, TermLength, MTU, SessionID, StreamID int32
	StrippedChannel, Channel, SourceIdentity                           string
}

// check reports what would make it unsafe to compute places in files from d.
func (d *Descriptor) check() error {
	isLength := func(n int32) bool {
		return n >= logbuf.MinTermLength && n <= maxSegmentLength && bits.OnesCount32(uint32(n)) == 1
	}
	switch {
	case !isLength(d.TermLength) || !isLength(d.SegmentLength) || d.SegmentLength < d.TermLength:
		return fmt.Errorf("its term length is %d and its segment length %d", d.TermLength, d.SegmentLength)
	case !isPosition(d.StartPosition), d.StopPosition != None && (!isPosition(d.StopPosition) || d.StopPosition < d.StartPosition):
		return fmt.Errorf("it starts at position %d and stops at %d", d.StartPosition, d.StopPosition)
	}
	return nil
}

func (d *Descriptor) usable() bool { return d.check() == nil }

func isPosition(p int64) bool { return p >= 0 && p < maxPosition && p%frameAlignment == 0 }

func (d *Descriptor) geometry() logbuf.Geometry {
	return logbuf.NewGeometry(d.InitialTermID, int(d.TermLength))
}

// termBase returns the position at which position's term begins.
func (d *Descriptor) termBase(position int64) int64 { return position &^ int64(d.TermLength-1) }

// segmentBase returns the position at which position's segment file begins. Segments count from the start position's term.
func (d *Descriptor) segmentBase(position int64) int64 {
	return position - (position-d.termBase(d.StartPosition))&int64(d.SegmentLength-1)
}

// segmentEnd returns the position at which the segment after position's begins.
func (d *Descriptor) segmentEnd(position int64) int64 {
	return d.segmentBase(position) + int64(d.SegmentLength)
}

func segmentName(id, base int64) string { return fmt.Sprintf("%d-%d.rec", id, base) }

// parseSegmentName also accepts the name that upstream gives to a segment that it is about to delete.
func parseSegmentName(name string) (id, base int64, ok bool) {
	stem, ok := strings.CutSuffix(strings.TrimSuffix(name, ".del"), ".rec")
	left, right, _ := strings.Cut(stem, "-")
	id, err1 := strconv.ParseInt(left, 10, 64)
	base, err2 := strconv.ParseInt(right, 10, 64)
	return id, base, ok && err1 == nil && err2 == nil && base >= 0 && base < maxPosition
}

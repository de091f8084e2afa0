package store

import (
	"errors"
	"fmt"
	"slices"
)

// An entry of the catalog is a header and a body. docs/archive-format.md has the layout.
const (
	entryHeaderLength = 32
	offState          = 4
	offEntryChecksum  = 8
	// These lie in bytes of the header that upstream neither reads nor changes.
	offFlags    = 12
	offChecksum = 13
	offSynced   = 16
	offFrom     = 24

	offOwner         = 32 // upstream overwrites it when it extends the recording
	offID            = 48
	offStartTime     = 56
	offStopTime      = 64
	offStartPosition = 72
	offStopPosition  = 80
	offInt32s        = 88
	offTexts         = 112
	minEntryLength   = offTexts + 3*4
)

// The states of an entry.
const (
	stateInvalid = iota // upstream's ArchiveTool found fault with it
	stateValid
	stateDeleted
)

// ownerMark says that this implementation was the last to append to the recording.
const ownerMark = 0x316f676e6f726561 // "aerongo1"

// The bits at offFlags.
const (
	flagTracked = 1 << iota // the other fields are set
	flagOpen                // a writer had the recording, and may have written beyond the end of its span
)

// A span is a stretch of a recording whose frames have one kind of checksum.
type span struct {
	From, To int64
	Checksum Checksum
}

// record is what an entry says.
type record struct {
	Descriptor
	state uint32
	flags uint8
	owned bool // the body has ownerMark
	last  span // the latest that this implementation wrote; its end was reported as recorded
}

func (r *record) int32s() [6]*int32 {
	return [...]*int32{&r.InitialTermID, &r.SegmentLength, &r.TermLength, &r.MTU, &r.SessionID, &r.StreamID}
}

func (r *record) texts() [3]*string {
	return [...]*string{&r.StrippedChannel, &r.Channel, &r.SourceIdentity}
}

// length returns the least length of the entry.
func (r *record) length() int {
	return minEntryLength + len(r.StrippedChannel) + len(r.Channel) + len(r.SourceIdentity)
}

// appendTo appends the entry, padded to length.
func (r *record) appendTo(dst []byte, length int, sum Checksum) []byte {
	dst = slices.Grow(dst, length)
	b := dst[len(dst):][:length]
	clear(b)
	le.PutUint32(b, uint32(length-entryHeaderLength))
	le.PutUint32(b[offState:], r.state)
	b[offFlags], b[offChecksum] = r.flags, byte(r.last.Checksum)
	le.PutUint64(b[offSynced:], uint64(r.last.To))
	le.PutUint64(b[offFrom:], uint64(r.last.From))
	if r.owned {
		le.PutUint64(b[offOwner:], ownerMark)
	}
	for i, v := range [...]int64{r.ID, r.StartTime, r.StopTime, r.StartPosition, r.StopPosition} {
		le.PutUint64(b[offID+8*i:], uint64(v))
	}
	for i, v := range r.int32s() {
		le.PutUint32(b[offInt32s+4*i:], uint32(*v))
	}
	tail := b[:offTexts]
	for _, text := range r.texts() {
		tail = append(le.AppendUint32(tail, uint32(len(*text))), *text...)
	}
	le.PutUint32(b[offEntryChecksum:], sum.of(b[entryHeaderLength:]))
	return dst[:len(dst)+length]
}

// decode reads the entry that b starts with, and returns its length.
func (r *record) decode(b []byte, alignment int) (length int, err error) {
	if len(b) < minEntryLength {
		return 0, errors.New("the file ends in it")
	}
	length = entryHeaderLength + int(int32(le.Uint32(b)))
	if length < minEntryLength || length > len(b) || length%alignment != 0 {
		return 0, fmt.Errorf("its length is %d", length-entryHeaderLength)
	}
	i64 := func(offset int) int64 { return int64(le.Uint64(b[offset:])) }
	*r = record{state: le.Uint32(b[offState:]), Descriptor: Descriptor{
		ID: i64(offID), StartTime: i64(offStartTime), StopTime: i64(offStopTime),
		StartPosition: i64(offStartPosition), StopPosition: i64(offStopPosition),
	}}
	if b[offFlags]&flagTracked != 0 {
		r.flags, r.owned = b[offFlags], i64(offOwner) == ownerMark
		r.last = span{i64(offFrom), i64(offSynced), Checksum(b[offChecksum])}
	}
	for i, v := range r.int32s() {
		*v = int32(le.Uint32(b[offInt32s+4*i:]))
	}
	tail := b[offTexts:length]
	for _, text := range r.texts() {
		if len(tail) < 4 || int64(le.Uint32(tail)) > int64(len(tail)-4) {
			return 0, errors.New("a channel runs past its end")
		}
		end := 4 + int(le.Uint32(tail))
		*text, tail = string(tail[4:end]), tail[end:]
	}
	switch {
	case r.state > stateDeleted || r.ID < 0 || r.ID >= maxPosition:
		return 0, fmt.Errorf("its state is %d and its id %d", r.state, r.ID)
	case !r.last.valid() || r.last.To == maxPosition:
		return 0, fmt.Errorf("it has checksum %d from position %d to %d", r.last.Checksum, r.last.From, r.last.To)
	}
	return length, nil
}

func (s span) valid() bool {
	return s.Checksum < checksumCount && isPosition(s.From) && (isPosition(s.To) || s.To == maxPosition)
}

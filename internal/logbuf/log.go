// Package logbuf is Aeron's log buffer: three terms used in rotation, then a
// page of metadata. Publishers append with a [Writer], subscribers follow with
// a [Reader], and a [Flow] keeps the first from overrunning the second.
//
// Logs made by our driver are extended: their metadata also lists the
// consumers and the sleepers, so that Go publishers and subscribers apply back pressure
// and wake each other without the driver. Upstream's programs never see that.
package logbuf

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/aeron/aeron/internal/shm"
)

// Log is a view of one log buffer. It never changes once made, and any
// goroutine may use it.
type Log struct {
	Geometry
	base       unsafe.Pointer
	terms      shm.Buffer
	meta       shm.Buffer
	mapping    *shm.Mapping // keeps the memory alive; nil on the heap
	id         int64
	sessionID  int32
	streamID   int32
	mtu        int
	window     int
	extended   bool
	readers    Waiters
	writers    Waiters
	placeBits  uint64 // a header's second word, less the term offset
	streamBits uint64 // its third, less the term id
}

// Init writes the metadata of a new log into buf, which is zero and
// [FileLength] long. mapping is the owner of buf, or nil on the heap.
func Init(buf shm.Buffer, mapping *shm.Mapping, p Params) (*Log, error) {
	if err := checkShape(len(buf), p.TermLength, p.MTU, p.PageSize); err != nil {
		return nil, err
	}
	writeMetadata(buf[len(buf)-MetadataLength:], &p)
	return Attach(buf, mapping)
}

// Attach validates an existing log, ours or upstream's. mapping is the owner
// of buf, or nil on the heap.
func Attach(buf shm.Buffer, mapping *shm.Mapping) (*Log, error) {
	if len(buf) < FileLength(MinTermLength, MinPageSize) {
		return nil, fmt.Errorf("a log of %d bytes is too short", len(buf))
	}
	meta := buf[len(buf)-MetadataLength:]
	termLength, mtu := int(meta.Int32(offTermLength)), int(meta.Int32(offMTU))
	if err := checkShape(len(buf), termLength, mtu, int(meta.Int32(offPageSize))); err != nil {
		return nil, err
	}
	l := &Log{
		Geometry:  NewGeometry(meta.Int32(offInitialTermID), termLength),
		base:      unsafe.Pointer(&buf[0]),
		terms:     buf[:Partitions*termLength],
		meta:      meta,
		mapping:   mapping,
		id:        meta.Int64(offRegistrationID),
		sessionID: meta.Int32(offDefaultHeader + 12),
		streamID:  meta.Int32(offDefaultHeader + 16),
		mtu:       mtu,
		window:    min(max(int(meta.Int32(offWindow)), 0), termLength/2),
		extended:  meta.Int32(offMagic) == magic,
	}
	l.placeBits, l.streamBits = uint64(uint32(l.sessionID))<<32, uint64(uint32(l.streamID))
	// Nobody waits on an upstream log, whatever its page holds at our offsets.
	waiters := meta[offReaders:]
	if !l.extended {
		waiters = shm.Heap(2 * waitersLength)
	}
	l.readers, l.writers = newWaiters(l, waiters), newWaiters(l, waiters[waitersLength:])
	return l, nil
}

// Open maps and validates the log file at path.
func Open(path string, writable bool) (*Log, error) {
	m, err := shm.Open(path, writable)
	if err != nil {
		return nil, err
	}
	l, err := Attach(m.Bytes(), m)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s is not an Aeron log: %w", path, err), m.Unmap())
	}
	return l, nil
}

func checkShape(length, termLength, mtu, pageSize int) error {
	if err := errors.Join(checkTermLength(termLength), checkMTU(mtu), checkPageSize(pageSize)); err != nil {
		return err
	}
	if want := FileLength(termLength, pageSize); length != want {
		return fmt.Errorf("a log with terms of %d bytes is %d bytes long, not %d", termLength, want, length)
	}
	return nil
}

// Mapping returns the owner of the log's memory, or nil on the heap.
func (l *Log) Mapping() *shm.Mapping { return l.mapping }

// RegistrationID identifies the log in its driver, and is its bell token.
func (l *Log) RegistrationID() int64 { return l.id }

// SessionID returns the stream's session id.
func (l *Log) SessionID() int32 { return l.sessionID }

// StreamID returns the stream id.
func (l *Log) StreamID() int32 { return l.streamID }

// MTU returns the length of the longest frame.
func (l *Log) MTU() int { return l.mtu }

// Window returns the publication window, or 0 if the driver did not record it.
func (l *Log) Window() int { return l.window }

// Extended reports whether our driver made the log.
func (l *Log) Extended() bool { return l.extended }

// Term returns the whole term that holds position. It is valid while l is reachable.
func (l *Log) Term(position int64) shm.Buffer {
	start := l.Index(position) - l.TermOffset(position)
	return l.terms[start : start+l.TermLength() : start+l.TermLength()]
}

// at returns the frame at an aligned position.
func (l *Log) at(position int64) *header { return (*header)(unsafe.Add(l.base, l.Index(position))) }

// stamp writes the header fields that follow from a frame's place.
func (l *Log) stamp(f *header, at place) {
	f.place = l.placeBits | uint64(at.offset())
	f.stream = uint64(at) - uint64(at.offset()) + l.streamBits
}

// pad commits a padding frame of the given length at position.
func (l *Log) pad(position int64, length int, reserved int64) {
	f := l.at(position)
	l.stamp(f, l.place(position))
	f.reserved = reserved
	f.head.Store(paddingHead.with(length))
	runtime.KeepAlive(l)
}

// PadLost covers length bytes at position, within one term, with padding that
// tells Go subscribers that data was lost there.
func (l *Log) PadLost(position int64, length int) { l.pad(position, length, lossMark) }

// PastPadding returns position moved past any padding that stands there, below end.
func (l *Log) PastPadding(position, end int64) int64 {
	for position >= 0 && position < end && position%FrameAlignment == 0 && l.Committed(position) {
		h := l.at(position).load()
		if h.kind() != TypePadding || h.length() <= 0 {
			break
		}
		position += int64(align(h.length()))
	}
	runtime.KeepAlive(l)
	return position
}

// Zero blanks the storage of the positions from from up to to.
func (l *Log) Zero(from, to int64) {
	for from = max(from, to-int64(len(l.terms))); from < to; {
		i := l.Index(from)
		n := min(int(to-from), len(l.terms)-i)
		clear(l.terms[i : i+n])
		from += int64(n)
	}
	runtime.KeepAlive(l)
}

func (l *Log) load32(off int) int32 {
	v := l.meta.LoadInt32(off)
	runtime.KeepAlive(l)
	return v
}

func (l *Log) load64(off int) int64 {
	v := l.meta.LoadInt64(off)
	runtime.KeepAlive(l)
	return v
}

func (l *Log) store32(off int, v int32) {
	l.meta.StoreInt32(off, v)
	runtime.KeepAlive(l)
}

func (l *Log) store64(off int, v int64) {
	l.meta.StoreInt64(off, v)
	runtime.KeepAlive(l)
}

// ActiveTermCount returns how many terms precede the one being written.
func (l *Log) ActiveTermCount() int32 { return l.load32(offActiveTermCount) }

// RawTail returns a partition's tail: its term id in the high half, and in the
// low half an offset that overshoots the term once it is full.
func (l *Log) RawTail(partition int) int64 { return l.load64(tailOffset(int64(partition))) }

// ProducerPosition returns the end of all that publishers have reserved. It is
// not maintained for an image.
func (l *Log) ProducerPosition() int64 { return l.tailPosition(l.RawTail(int(l.ActiveTermCount()))) }

func (l *Log) tailPosition(raw int64) int64 {
	return l.Position(int32(raw>>32), int32(min(place(raw).offset(), l.TermLength())))
}

// rotate moves the log on from the term that holds position. Any number of
// parties may do so at once, or late.
func (l *Log) rotate(position int64) {
	count, termID := position>>l.shift, l.TermID(position)
	next := l.meta.Word64(tailOffset(count + 1))
	for raw := next.Load(); int32(raw>>32) == termID-2; raw = next.Load() {
		if next.CompareAndSwap(raw, rawTail(termID+1, 0)) {
			break
		}
	}
	l.meta.CompareAndSwapInt32(offActiveTermCount, int32(count), int32(count+1))
	runtime.KeepAlive(l)
}

// NoEndOfStream is the end-of-stream position of a stream that goes on.
const NoEndOfStream = math.MaxInt64

// EndOfStream returns the position at which the stream ends, or [NoEndOfStream].
func (l *Log) EndOfStream() int64 { return l.load64(offEndOfStream) }

// SetEndOfStream ends the stream. [Flow.Advance] does nothing afterwards.
func (l *Log) SetEndOfStream(position int64) { l.store64(offEndOfStream, position) }

// Connected reports whether the publication has a subscriber.
func (l *Log) Connected() bool { return l.load32(offConnected) == 1 }

// SetConnected sets the connected flag. Wake the [Log.Writers] after a change.
func (l *Log) SetConnected(v bool) { l.store32(offConnected, bit(v)) }

// ActiveTransports returns the number of paths that feed an image.
func (l *Log) ActiveTransports() int { return int(l.load32(offActiveTransports)) }

// SetActiveTransports records the number of paths that feed an image.
func (l *Log) SetActiveTransports(n int) { l.store32(offActiveTransports, int32(n)) }

// Revoked reports whether the publisher revoked the stream.
func (l *Log) Revoked() bool { return l.load32(offRevoked)&0xff == 1 }

// SetRevoked marks the stream as revoked.
func (l *Log) SetRevoked() { l.store32(offRevoked, l.load32(offRevoked)&^0xff|1) }

// ForeignPublisher reports whether data can arrive with nobody waking the
// readers or advancing the flow, so that both need a timer.
func (l *Log) ForeignPublisher() bool { return !l.extended || l.load32(offForeignPublisher) != 0 }

// SetForeignPublisher records whether any publisher has no bell. Wake the
// [Log.Readers] after a change.
func (l *Log) SetForeignPublisher(v bool) { l.store32(offForeignPublisher, bit(v)) }

// ForeignConsumer reports whether a consumer can move without waking the
// writers, who then need a timer.
func (l *Log) ForeignConsumer() bool { return !l.extended || l.load32(offForeignConsumer) != 0 }

// SetForeignConsumer records whether any consumer has no bell. Wake the
// [Log.Writers] after a change.
func (l *Log) SetForeignConsumer(v bool) { l.store32(offForeignConsumer, bit(v)) }

// Ceiling returns the highest limit that the log's reserved storage allows:
// math.MaxInt64 once all of it is reserved.
func (l *Log) Ceiling() int64 { return l.load64(offCeiling) }

// SetCeiling caps the publisher limit of a sparse log. Storage must be reserved
// beyond it for the messages that start just below it, and for the header that
// readers look at next, which after padding is in the following term.
func (l *Log) SetCeiling(position int64) { l.store64(offCeiling, position) }

// SetDelivered records the position that a UDP publication's receivers have
// reached. Wake the [Log.Writers] afterwards.
func (l *Log) SetDelivered(position int64) { l.store64(offDelivered, position) }

// Missed returns how many bytes before the delivered position no receiver confirmed.
func (l *Log) Missed() int64 {
	if !l.extended {
		return 0
	}
	return l.load64(offMissed)
}

// SetMissed records that. Do so before the delivered position passes them.
func (l *Log) SetMissed(bytes int64) { l.store64(offMissed, bytes) }

// Readers are those who sleep until there is data.
func (l *Log) Readers() *Waiters { return &l.readers }

// Writers are those who sleep until the consumers have reached a position, or
// the connection changes.
func (l *Log) Writers() *Waiters { return &l.writers }

package monitor

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/aeron/aeron/internal/counters"
	"github.com/aeron/aeron/internal/logbuf"
	"github.com/aeron/aeron/internal/shm"
)

// batchSpan bounds how much of a log is copied before the copy is checked.
const batchSpan = 256 << 10

// followedLog reads one log without holding a position in it. The bytes may be blanked or overwritten at any time,
// so it copies first, then finds out from where on the log is still intact, and drops a copy that starts below that.
type followedLog struct {
	table   *counters.Reader
	counter counters.Counter // the publisher's position, or the receiver's
	stream  counters.Stream
	image   bool
	log     *logbuf.Log

	position int64 // of the next frame
	reported int64 // all below it has been delivered, or reported as skipped
	message  Message
	open     bool // message awaits more fragments
}

// batch is frames that have been copied and not yet checked.
type batch struct {
	frames []Frame
	data   []byte
}

func (l *followedLog) live() bool {
	return l.table.State(l.counter.ID()) == counters.Allocated && l.counter.RegistrationID() == l.stream.RegistrationID
}

// subscribers yields the position counters of the log's subscribers, those that were freed included.
func (l *followedLog) subscribers() iter.Seq[counters.Counter] {
	return func(yield func(counters.Counter) bool) {
		for c := range l.table.Records(counters.TypeSubscriberPosition) {
			if c.ReferenceID() == l.stream.RegistrationID && !yield(c) {
				return
			}
		}
	}
}

// extent returns how far the log has been written, and whether that is known.
func (l *followedLog) extent() (end int64, known bool) {
	if !l.image {
		return l.log.ProducerPosition(), true
	}
	if end = l.counter.Get(); l.counter.RegistrationID() == l.stream.RegistrationID {
		return end, true
	}
	if end = l.log.EndOfStream(); end != logbuf.NoEndOfStream {
		return end, true
	}
	return l.position, false
}

// intactFrom returns a position from which the log has been neither blanked nor overwritten so far.
func (l *followedLog) intactFrom(ended bool) int64 {
	end, known := l.extent()
	if !known {
		return math.MaxInt64
	}
	// Every driver keeps a term behind the slowest consumer, but for upstream's on IPC.
	from := end - int64(l.log.TermLength())
	if ended || l.log.Extended() || l.image || !strings.HasPrefix(l.stream.Channel, "aeron:ipc") {
		return from
	}

	// That blanks right up to the slowest subscriber, each time the subscriber has read another eighth of the
	// window, and afterwards sets the limit a window past there. So the limit must be read last.
	var positions []int64
	for c := range l.subscribers() {
		if l.table.State(c.ID()) == counters.Allocated {
			positions = append(positions, c.Get())
		}
	}
	limit, ok := l.table.Find(counters.TypePublisherLimit, l.stream.RegistrationID)
	if !ok {
		return end
	}
	window := int64(cmp.Or(l.log.Window(), l.log.TermLength()/2))
	blanked, slowest := limit.Get()-window, end
	for _, position := range positions {
		if position >= blanked { // any below have been dropped as too slow
			slowest = min(slowest, position)
		}
	}
	if slowest >= blanked+window/8 || len(positions) == 0 {
		return slowest
	}
	return blanked
}

// poll delivers one batch, and reports whether the log has nothing more to give.
func (l *followedLog) poll(b *batch, deliver func(Message)) (finished bool) {
	freed := !l.live()
	ended := freed || l.log.EndOfStream() != logbuf.NoEndOfStream
	end, _ := l.extent()
	if l.position >= end {
		return freed
	}
	committed := l.log.Committed(l.position)
	next := b.copy(l.log, l.position, end)
	shm.Fence() // the checks that follow must not be overtaken by the copy
	intact := l.position >= l.intactFrom(ended)
	switch {
	case intact && next > l.position && l.log.Committed(l.position):
		l.deliver(b, next, deliver)
	case intact && !committed && !freed && (!ended || l.log.Extended()):
		// The publisher is still writing the frame, or the driver has yet to pad over it.
	default:
		// No other position is known to be the start of a frame.
		end, _ = l.extent()
		l.skipTo(end, deliver)
	}
	return freed && l.position >= end
}

// copy takes the committed frames from position towards end, and returns the position after them.
func (b *batch) copy(log *logbuf.Log, position, end int64) int64 {
	b.frames, b.data = b.frames[:0], b.data[:0]
	file := LogFile{
		StreamKey: StreamKey{log.SessionID(), log.StreamID()}, InitialTermID: log.InitialTermID(), TermLength: log.TermLength(),
	}
	for end = min(end, position+batchSpan); position < end && log.Committed(position); { // which pairs with the commit
		offset := log.TermOffset(position)
		rest := log.Term(position)[offset:]
		frame, ok := file.frameAt(rest, offset)
		if !ok || frame.Position != position {
			break
		}
		if !frame.Padding {
			b.data = append(b.data, rest[logbuf.HeaderLength:frame.Length]...)
			frame.Payload = b.data[len(b.data)-(frame.Length-logbuf.HeaderLength) : len(b.data) : len(b.data)]
		}
		b.frames = append(b.frames, frame)
		position += int64(shm.Align(frame.Length, logbuf.FrameAlignment))
	}
	return position
}

// deliver assembles the messages of a batch that ends at next.
func (l *followedLog) deliver(b *batch, next int64, deliver func(Message)) {
	l.position = next
	m := &l.message
	for _, frame := range b.frames {
		end := frame.Position + int64(shm.Align(frame.Length, logbuf.FrameAlignment))
		switch {
		case frame.Padding:
			l.open, l.reported = false, end // no subscriber gets an unfinished message either
			continue
		case frame.Begin:
			*m = Message{StreamKey: l.key(), ReservedValue: frame.ReservedValue, Data: m.Data[:0]}
		case !l.open || len(m.Data) > l.log.MaxMessage(): // the rest of a message whose start was missed
			if l.open = false; frame.End {
				l.report(end, deliver)
			}
			continue
		}
		m.Data, m.Position = append(m.Data, frame.Payload...), end
		if l.open = !frame.End; frame.End {
			l.reported = end
			deliver(*m)
		}
	}
}

func (l *followedLog) key() StreamKey { return StreamKey{l.stream.SessionID, l.stream.StreamID} }

func (l *followedLog) skipTo(position int64, deliver func(Message)) {
	l.position, l.open = max(l.position, position&^(logbuf.FrameAlignment-1)), false
	l.report(l.position, deliver)
}

// report says that all up to position that was not delivered has been skipped.
func (l *followedLog) report(position int64, deliver func(Message)) {
	if skipped := position - l.reported; skipped > 0 {
		l.reported = position
		deliver(Message{StreamKey: l.key(), Position: position, Skipped: skipped})
	}
}

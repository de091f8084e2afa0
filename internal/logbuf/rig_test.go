package logbuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/aeron/aeron/internal/bell"
	"github.com/aeron/aeron/internal/shm"
)

const (
	rigCounters = 16 * recordLength
	limitID     = 0
)

// rig is a log with its counters, and a test's stand-in for the driver.
type rig struct {
	*Log
	tb     testing.TB
	values shm.Buffer
	flow   *Flow
	rung   rings
}

// rings records who was woken.
type rings struct {
	mu    sync.Mutex
	slots []bell.Slot
}

func (r *rings) Ring(slot bell.Slot, _ int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.slots = append(r.slots, slot)
}

func (r *rings) take() []bell.Slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	slots := r.slots
	r.slots = nil
	return slots
}

// small is a log whose term ids wrap at 32 bits after three terms.
func small(kind Kind) Params {
	return Params{
		Kind: kind, RegistrationID: 7, SessionID: -5, StreamID: 9, InitialTermID: math.MaxInt32 - 2,
		TermLength: MinTermLength, MTU: 1408, PageSize: MinPageSize, Window: MinTermLength / 2,
	}
}

func rigLength(p Params) int { return rigCounters + FileLength(p.TermLength, p.PageSize) }

func newRig(tb testing.TB, p Params) *rig { return initRig(tb, shm.Heap(rigLength(p)), p) }

func initRig(tb testing.TB, memory shm.Buffer, p Params) *rig {
	tb.Helper()
	if _, err := Init(memory[rigCounters:], nil, p); err != nil {
		tb.Fatal(err)
	}
	memory.StoreInt64(limitID*recordLength, p.Position)
	return attachRig(tb, memory)
}

func attachRig(tb testing.TB, memory shm.Buffer) *rig {
	tb.Helper()
	l, err := Attach(memory[rigCounters:], nil)
	if err != nil {
		tb.Fatal(err)
	}
	r := &rig{Log: l, tb: tb, values: memory[:rigCounters]}
	r.flow = l.Flow(r.values, limitID, DriverTag, &r.rung)
	return r
}

func (r *rig) writer(clientID int64) *Writer {
	tag := NoTag
	if clientID != 0 {
		tag = TagOf(clientID)
	}
	return NewWriter(WriterConfig{
		Log: r.Log, Exclusive: Kind(r.meta[offRevoked+1]) == KindExclusive,
		Counters: Counters{Values: r.values}, LimitID: limitID, Tag: tag, RunsFlow: tag != NoTag, Ringer: &r.rung,
		Abandoned: errAbandoned,
	})
}

var errAbandoned = errors.New("abandoned")

// unblock pads the hole at position, if there is one, as a driver would once its writer has gone.
func (c Consumers) unblock(position int64, toTail bool) bool {
	hole, found := c.FindHole(position, position+1)
	return found && c.log.Pad(hole, toTail)
}

// subscribe joins counter id, as a driver would, and returns its reader.
func (r *rig) subscribe(id int32) *Reader {
	r.tb.Helper()
	r.flow.Join(id, r.flow.log.load64(offDelivered))
	r.SetConnected(true)
	r.flow.Advance()
	reader, err := NewReader(r.Log, Counters{Values: r.values}, id, &r.rung)
	if err != nil {
		r.tb.Fatal(err)
	}
	return reader
}

func poll(r *Reader, handler func([]byte, *Frame), limit int) (int, error) {
	return Poll[Frame, int32](r, &r.Frame, handler, nil, limit, math.MaxInt64)
}

// whole wraps a handler of whole messages.
func whole(handler func([]byte, *Frame)) func([]byte, *Frame) {
	return func(data []byte, f *Frame) {
		if f.Flags()&FlagUnfragmented != FlagUnfragmented {
			data, f = f.Assemble(data)
		}
		if f != nil {
			handler(data, f)
		}
	}
}

// drain returns copies of all the whole messages that are waiting.
func drain(tb testing.TB, r *Reader) (msgs []string) {
	tb.Helper()
	for r.Ready() {
		if _, err := poll(r, whole(func(data []byte, _ *Frame) { msgs = append(msgs, string(data)) }), 10); err != nil {
			tb.Fatal(err)
		}
	}
	return msgs
}

// numbered returns an n-byte message, n >= 8, whose every byte follows from its
// source and sequence number, and none of which is zero.
func numbered(buf []byte, source, seq uint32, n int) []byte {
	buf = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(buf[:0], source), seq)
	for i := 8; i < n; i++ {
		buf = append(buf, byte(seq+uint32(i*7))|1)
	}
	return buf
}

// sequence checks that each source's numbered messages arrive whole and in order.
type sequence struct {
	next  [8]uint32
	total int
	want  []byte
	err   error
}

func (s *sequence) check(data []byte, _ *Frame) {
	source := binary.LittleEndian.Uint32(data) % 8
	s.want = numbered(s.want, source, s.next[source], len(data))
	if string(s.want) != string(data) && s.err == nil {
		s.err = fmt.Errorf("message %d of source %d, of %d bytes, starts %x", s.next[source], source, len(data), data[:8])
	}
	s.next[source]++
	s.total++
}

func bothKinds(t *testing.T, test func(*testing.T, Params)) {
	t.Run("concurrent", func(t *testing.T) { test(t, small(KindConcurrent)) })
	t.Run("exclusive", func(t *testing.T) { test(t, small(KindExclusive)) })
}

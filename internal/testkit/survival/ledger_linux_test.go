package survival

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/shm"
)

// A numbered message is a checksum of the rest, its source, its number in that source, and
// noise. A source is one goroutine's use of one publication, and numbers from 1.
const numberedHeader = 4 + 8 + 8

// number makes msg the seq'th message of a source.
func number(msg []byte, source, seq int64) []byte {
	binary.LittleEndian.PutUint64(msg[4:], uint64(source))
	binary.LittleEndian.PutUint64(msg[12:], uint64(seq))
	for i := numberedHeader; i < len(msg); i += 16 {
		msg[i] = byte(seq)
	}
	binary.LittleEndian.PutUint32(msg, crc32.ChecksumIEEE(msg[4:]))
	return msg
}

// faultError is what must never happen, whatever else has.
type faultError struct{ error }

func parseNumbered(m *aeron.Message) (source, seq int64, err error) {
	if len(m.Data) < numberedHeader || binary.LittleEndian.Uint32(m.Data) != crc32.ChecksumIEEE(m.Data[4:]) {
		return 0, 0, faultError{fmt.Errorf("corrupt message of %d bytes at %d", len(m.Data), m.Position)}
	}
	return int64(binary.LittleEndian.Uint64(m.Data[4:])), int64(binary.LittleEndian.Uint64(m.Data[12:])), nil
}

// ledger is a mapped file in which each source counts its accepted messages, so that the count
// outlives a kill. Record 0 holds the number of sources and the witness's epoch. Each other
// record holds a source's count, and the epoch in which it began.
type ledger struct{ *shm.Mapping }

const ledgerRecord, ledgerLength = shm.CacheLine, 16 << 20

func (r role) ledgerPath() string { return filepath.Join(filepath.Dir(r.Dir), "ledger") }

func (r role) openLedger() (ledger, error) {
	m, err := shm.Open(r.ledgerPath(), true)
	return ledger{m}, err
}

func (l ledger) count(source int64) *shm.Word64 { return l.Bytes().Word64(int(source) * ledgerRecord) }

func (l ledger) epoch(source int64) *shm.Word64 {
	return l.Bytes().Word64(int(source)*ledgerRecord + 8)
}

// newSource must come before the add of the source's publication.
func (l ledger) newSource() int64 {
	source := l.count(0).Add(1) + 1
	l.epoch(source).Store(l.epoch(0).Load())
	return source
}

// witness is a subscriber that no test harms. It checks the one rule: every message that a
// publisher was told had been accepted arrives, intact, once and in order. It is excused only
// if its own client has failed, which begins a new epoch. The epoch is odd while it is subscribed.
type witness struct {
	*stage
	ledger
	leave    func()
	fault    atomic.Pointer[error]
	mu       sync.Mutex
	received map[int64]int64 // by source
	total    int64
}

func (s *stage) witness() *witness {
	s.Helper()
	m, err := shm.Create(s.ledgerPath(), ledgerLength, 0o600)
	s.ok(err)
	w := &witness{stage: s, ledger: ledger{m}, received: map[int64]int64{}}
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() { _ = aeron.Run(ctx, s.clientConfig(), w.watch) })
	w.leave = func() { cancel(); running.Wait() }
	s.Cleanup(w.leave)
	w.settle()
	return w
}

func (w *witness) watch(ctx context.Context, c *aeron.Client) error {
	sub, err := c.AddSubscription(ctx, w.Channel, streamID)
	if err != nil {
		return err
	}
	w.epoch(0).Add(1)
	defer w.epoch(0).Add(1)
	for m := new(aeron.Message); err == nil; {
		if err = sub.Receive(ctx, m); err == nil {
			err = w.check(m)
		} else if _, gap := errors.AsType[*aeron.GapError](err); gap {
			err = nil // a publisher has died; the ledger shows whether that lost anything
		}
	}
	if ctx.Err() == nil && c.Err() == nil {
		w.fault.Store(&err)
	}
	return err
}

func (w *witness) check(m *aeron.Message) error {
	source, seq, err := parseNumbered(m)
	if err != nil {
		w.fault.Store(&err)
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := w.received[source]; seq != last+1 && w.owes(source) {
		return fmt.Errorf("message %d of source %d follows %d, at %d", seq, source, last, m.Position)
	}
	w.received[source] = seq
	w.total++
	return nil
}

func (w *witness) owes(source int64) bool { return w.epoch(source).Load() == w.epoch(0).Load() }

// settle waits until all that has been accepted so far has arrived, and returns how many messages have in all.
func (w *witness) settle() (total int64) {
	w.Helper()
	accepted := map[int64]int64{}
	for source := range w.count(0).Load() {
		accepted[source+1] = w.count(source + 1).Load()
	}
	w.eventually(func() error {
		if fault := w.fault.Load(); fault != nil {
			w.Fatal(*fault)
		}
		if w.epoch(0).Load()%2 == 0 {
			return errors.New("the witness is not subscribed")
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for source, n := range accepted {
			if w.owes(source) && w.received[source] < n {
				return fmt.Errorf("source %d had %d messages accepted, and %d have arrived", source, n, w.received[source])
			}
			delete(accepted, source)
		}
		total = w.total
		return nil
	})
	return total
}

// publisher is either kind of publication.
type publisher interface {
	Send(context.Context, []byte) (int64, error)
	Close() error
}

func (r role) addPublisher(ctx context.Context, c *aeron.Client, exclusive bool) (publisher, error) {
	if exclusive {
		return c.AddExclusivePublication(ctx, r.Channel, streamID)
	}
	return c.AddPublication(ctx, r.Channel, streamID)
}

// publish sends a source's messages until one fails. size gives the length of each.
func (l ledger) publish(ctx context.Context, pub publisher, source int64, size func(seq int64) int) error {
	buf := make([]byte, 8<<10)
	for seq := int64(1); ; seq++ {
		if _, err := pub.Send(ctx, number(buf[:size(seq)], source, seq)); err != nil {
			return err
		}
		l.count(source).Store(seq)
	}
}

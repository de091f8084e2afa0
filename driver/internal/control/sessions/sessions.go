// Package sessions hands out session ids and knows which are in use.
package sessions

import "github.com/aeron/aeron/internal/command"

// Session is one publisher's use of a stream. Scope names the channel, within
// which its id must be unique.
type Session struct {
	Scope        string
	StreamID, ID int32
}

type streamSession struct{ streamID, id int32 }

// Table is the driver's one sequence of session ids.
type Table struct {
	next, reservedLow, reservedHigh int32

	taken map[Session]bool
	uses  map[streamSession]int // across all channels
}

// New returns a table that counts up from start and never hands out an id in
// the reserved range, which includes both its ends.
func New(start, reservedLow, reservedHigh int32) *Table {
	return &Table{
		next: start, reservedLow: reservedLow, reservedHigh: reservedHigh,
		taken: make(map[Session]bool), uses: make(map[streamSession]int),
	}
}

// Next returns an id that the stream has on no channel. It does not claim it.
func (t *Table) Next(streamID int32) int32 {
	for {
		if t.next >= t.reservedLow && t.next <= t.reservedHigh {
			t.next = t.reservedHigh + 1
		}
		id := t.next
		t.next++
		if t.uses[streamSession{streamID, id}] == 0 {
			return id
		}
	}
}

// Check returns an error if s is in use.
func (t *Table) Check(s Session) error {
	if t.taken[s] {
		return command.Errorf(command.CodeInvalidChannel,
			"existing publication has clashing sessionId=%d for streamId=%d", s.ID, s.StreamID)
	}
	return nil
}

// Claim marks s, which must be free, as in use.
func (t *Table) Claim(s Session) {
	t.taken[s] = true
	t.uses[streamSession{s.StreamID, s.ID}]++
}

// Release undoes Claim.
func (t *Table) Release(s Session) {
	delete(t.taken, s)
	key := streamSession{s.StreamID, s.ID}
	if t.uses[key]--; t.uses[key] == 0 {
		delete(t.uses, key)
	}
}

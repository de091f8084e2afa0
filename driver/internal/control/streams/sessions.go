package streams

import "github.com/aeron/aeron/internal/command"

// session identifies one log of a stream. Its id is unique within its scope and stream.
type session struct {
	scope        string
	streamID, id int32
}

type streamSession struct{ streamID, id int32 }

// sessionTable hands out session ids in sequence, and knows which are in use.
type sessionTable struct {
	next, reservedLow, reservedHigh int32

	taken map[session]bool
	uses  map[streamSession]int // across all channels
}

// newSessionTable returns a table that counts up from start and never hands out an id in
// the reserved range, which includes both its ends.
func newSessionTable(start, reservedLow, reservedHigh int32) *sessionTable {
	return &sessionTable{
		next: start, reservedLow: reservedLow, reservedHigh: reservedHigh,
		taken: make(map[session]bool), uses: make(map[streamSession]int),
	}
}

// nextID returns an id that the stream has on no channel. It does not claim it.
func (t *sessionTable) nextID(streamID int32) int32 {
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

// checkFree returns an error if s is in use.
func (t *sessionTable) checkFree(s session) error {
	if t.taken[s] {
		return command.Errorf(command.CodeInvalidChannel,
			"existing publication has clashing sessionId=%d for streamId=%d", s.id, s.streamID)
	}
	return nil
}

// claim marks s, which must be free, as in use.
func (t *sessionTable) claim(s session) {
	t.taken[s] = true
	t.uses[streamSession{s.streamID, s.id}]++
}

// release undoes claim.
func (t *sessionTable) release(s session) {
	delete(t.taken, s)
	key := streamSession{s.streamID, s.id}
	if t.uses[key]--; t.uses[key] == 0 {
		delete(t.uses, key)
	}
}

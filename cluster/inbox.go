package cluster

import "encoding/binary"

// inbox is a queue of messages and changes of leader, in one buffer that is reused.
// Each entry is a 32-bit length and then that many bytes. A change has no bytes, and the length changeMark.
type inbox struct {
	data    []byte
	next    int            // where in data the first entry starts
	changes []LeaderChange // one for each changeMark
}

const changeMark = 1<<32 - 1

func (q *inbox) empty() bool { return q.next == len(q.data) }

func (q *inbox) size() int { return len(q.data) - q.next }

func (q *inbox) clear() { q.data, q.next, q.changes = q.data[:0], 0, nil }

func (q *inbox) push(msg []byte) {
	q.data = append(binary.LittleEndian.AppendUint32(q.data, uint32(len(msg))), msg...)
}

func (q *inbox) pushChange(change LeaderChange) {
	q.data, q.changes = binary.LittleEndian.AppendUint32(q.data, changeMark), append(q.changes, change)
}

// pop removes the first entry of an inbox that is not empty. The message is valid until the inbox is cleared.
func (q *inbox) pop() (msg []byte, change *LeaderChange) {
	length, start := binary.LittleEndian.Uint32(q.data[q.next:]), q.next+4
	if length == changeMark {
		change, q.changes, q.next = &q.changes[0], q.changes[1:], start
		return nil, change
	}
	q.next = start + int(length)
	return q.data[start:q.next:q.next], nil
}

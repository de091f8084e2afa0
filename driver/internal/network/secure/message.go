package secure

import (
	"crypto/sha256"
	"encoding/binary"
)

var le = binary.LittleEndian

// messageType says what one end of a session tells the other.
type messageType byte

const (
	messageStatus    messageType = iota // value is the id of the other end's group key that this end holds, or 0
	messagePing                         // a status that asks for one in return
	messageRenew                        // a ping that also asks for a new handshake
	messageGroupKey                     // value is the id of this end's group key
	messageChallenge                    // value is a random token that tests a path
	messageResponse                     // value is the token of a challenge
	messageClose                        // value is the cause of a refusal, or 0
)

const (
	messageLength     = 9
	groupSecretLength = sha256.Size
)

// message is the contents of a datagram of kind KindMessage.
type message struct {
	typ   messageType
	value uint64

	// For messageGroupKey: the number of the group's next datagram, and that number's secret.
	first  uint64
	secret secret
}

func (m message) append(b []byte) []byte {
	b = le.AppendUint64(append(b, byte(m.typ)), m.value)
	if m.typ == messageGroupKey {
		b = append(le.AppendUint64(b, m.first), m.secret...)
	}
	return b
}

// parseMessage decodes b. The secret is a view of it.
func parseMessage(b []byte) (message, bool) {
	if len(b) < messageLength {
		return message{}, false
	}
	m, rest := message{typ: messageType(b[0]), value: le.Uint64(b[1:])}, b[messageLength:]
	if m.typ != messageGroupKey {
		return m, m.typ <= messageClose && len(rest) == 0
	}
	if len(rest) != 8+groupSecretLength {
		return message{}, false
	}
	m.first, m.secret = le.Uint64(rest), rest[8:]
	return m, m.first < 1<<56
}

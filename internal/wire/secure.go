package wire

// Kind identifies a datagram of a secure channel. It lies where a frame has its version, which is
// always 0, so a driver without encryption drops such datagrams as invalid.
type Kind byte

// The kinds. docs/security.md describes their contents.
const (
	KindSealed    Kind = 0xE0 + iota // frames, under a session's key
	KindGroup                        // frames, under the sender's group key
	KindMessage                      // a message between the two ends of a session, under its key
	KindKnock                        // asks for a cookie
	KindCookie                       // answers a knock
	KindHello                        // a piece of the TLS ClientHello or ServerHello
	KindHandshake                    // a piece of the rest of the TLS handshake, under its keys
	KindIsPlain                      // answers a knock: this port does not encrypt
	KindIsSecure                     // answers plain frames: this port only encrypts
)

const (
	// EnvelopeLength is the length of an encoded Envelope.
	EnvelopeLength = 16

	// SealOverhead is what the envelope and the authentication tag add to a datagram.
	SealOverhead = EnvelopeLength + 16

	// MaxSecureDatagram is the largest MTU of a secure channel.
	MaxSecureDatagram = MaxDatagram - SealOverhead
)

// Envelope is the header of every datagram of a secure channel.
type Envelope struct {
	Kind   Kind
	Number uint64 // 56 bits: the count of datagrams sent before this one under the same ID
	ID     uint64 // of the session or the group key
}

// Append encodes e.
func (e Envelope) Append(b []byte) []byte {
	first := e.Number&(1<<32-1) | uint64(e.Kind)<<32 | e.Number>>32<<40
	return le.AppendUint64(le.AppendUint64(b, first), e.ID)
}

// ParseEnvelope decodes the start of b. It fails unless the kind is a known one.
func ParseEnvelope(b []byte) (Envelope, bool) {
	if len(b) < EnvelopeLength {
		return Envelope{}, false
	}
	first := le.Uint64(b)
	e := Envelope{Kind: Kind(b[4]), Number: first&(1<<32-1) | first>>40<<32, ID: le.Uint64(b[8:])}
	return e, e.Kind >= KindSealed && e.Kind <= KindIsSecure
}

// AnswerKnock returns what a port without encryption answers to b, if b is a knock, and otherwise
// nil. The answer is no longer than the knock, and overwrites it.
func AnswerKnock(b []byte) []byte {
	if e, ok := ParseEnvelope(b); ok && e.Kind == KindKnock {
		return Envelope{Kind: KindIsPlain, ID: e.ID}.Append(b[:0])
	}
	return nil
}

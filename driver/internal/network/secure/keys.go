package secure

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"errors"

	"github.com/aeron/aeron/internal/wire"
)

const (
	// defaultGenerationBits gives each key 2^22 datagrams, half of AES-GCM's confidentiality limit
	// (RFC 9001, section 6.6).
	defaultGenerationBits = 22

	// integrityLimit is how many forgeries end a session (RFC 9001, section 6.6).
	integrityLimit = 1 << 52

	// lookahead is how many generations a receiver can skip. It bounds the keys that a forged
	// datagram can make it derive.
	lookahead = 4

	nonceLength = 12
	tagLength   = wire.SealOverhead - wire.EnvelopeLength
)

// Why a datagram was not opened.
var (
	errForged     = errors.New("the datagram is not authentic")
	errReplayed   = errors.New("the datagram was seen before, or is too old to tell")
	errUnknownKey = errors.New("the datagram's key is unknown")
)

// secret is a TLS traffic secret or a group's secret. Its length tells the hash function.
type secret []byte

// expand is HKDF-Expand-Label of RFC 8446, section 7.1, with an empty context.
func (s secret) expand(label string, length int) []byte {
	hash := sha256.New
	if len(s) == sha512.Size384 {
		hash = sha512.New384
	}
	label = "tls13 " + label
	return must(hkdf.Expand(hash, s, string([]byte{0, byte(length), byte(len(label))})+label+"\x00", length))
}

// must is for calls that fail only on lengths that this package never passes.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// key protects the datagrams of one generation, as in RFC 9001, sections 5.1 and 5.3.
type key struct {
	secret secret
	aead   cipher.AEAD
	ivTail uint64
	nonce  [nonceLength]byte // a field, because a local array would be allocated on every call
}

func newKey(s secret) *key {
	length := 16
	if len(s) == sha512.Size384 {
		length = 32
	}
	k := &key{secret: s, aead: must(cipher.NewGCM(must(aes.NewCipher(s.expand("quic key", length)))))}
	copy(k.nonce[:], s.expand("quic iv", nonceLength))
	k.ivTail = binary.BigEndian.Uint64(k.nonce[4:])
	return k
}

// next returns the key of the following generation (RFC 9001, section 6.1).
func (k *key) next() *key { return newKey(k.secret.expand("quic ku", len(k.secret))) }

func (k *key) nonceFor(number uint64) []byte {
	binary.BigEndian.PutUint64(k.nonce[4:], k.ivTail^number)
	return k.nonce[:]
}

// seal appends a datagram to b. The envelope is authenticated with the contents.
func (k *key) seal(b []byte, e wire.Envelope, contents []byte) []byte {
	b = e.Append(b)
	return k.aead.Seal(b, k.nonceFor(e.Number), contents, b[len(b)-wire.EnvelopeLength:])
}

// open decrypts a datagram in place, and returns its contents.
func (k *key) open(e wire.Envelope, datagram []byte) ([]byte, bool) {
	body := datagram[wire.EnvelopeLength:]
	contents, err := k.aead.Open(body[:0], k.nonceFor(e.Number), body, datagram[:wire.EnvelopeLength])
	return contents[:len(contents):len(contents)], err == nil
}

// sealer numbers and encrypts the datagrams of one direction of a session, or of a group. The high
// bits of a number are the generation of its key, so the two ends change keys without a message.
type sealer struct {
	network *Network
	id      uint64
	number  uint64 // of the next datagram
	key     *key   // for that number
}

func (s *sealer) seal(b []byte, kind wire.Kind, contents []byte) []byte {
	b = s.key.seal(b, wire.Envelope{Kind: kind, Number: s.number, ID: s.id}, contents)
	if s.number++; s.number&(1<<s.network.generationBits-1) == 0 {
		s.key = s.key.next()
		s.network.countKeyChange()
	}
	return b
}

// opener checks and decrypts what one sealer has made.
type opener struct {
	generationBits uint
	generation     uint64 // of keys[0]
	keys           []*key // for consecutive generations
	window         replayWindow
	forgeries      uint64
}

// newOpener returns an opener for the datagrams from number first on. s is the secret of that number.
func newOpener(s secret, first uint64, generationBits uint) *opener {
	o := &opener{generationBits: generationBits, generation: first >> generationBits, keys: []*key{newKey(s)}}
	o.window.floor, o.window.next = first, first
	return o
}

// reaches reports whether the key of a number that is not old can be derived.
func (o *opener) reaches(number uint64) bool {
	return number>>o.generationBits <= o.window.next>>o.generationBits+lookahead
}

// open decrypts a datagram in place. Only an authentic one moves the window or retires a key.
func (o *opener) open(e wire.Envelope, datagram []byte) ([]byte, error) {
	if !o.window.fresh(e.Number) {
		return nil, errReplayed
	}
	if !o.reaches(e.Number) || o.forgeries >= integrityLimit {
		return nil, errUnknownKey
	}
	i := int(e.Number>>o.generationBits - o.generation)
	for len(o.keys) <= i {
		o.keys = append(o.keys, o.keys[len(o.keys)-1].next())
	}
	contents, ok := o.keys[i].open(e, datagram)
	if !ok {
		o.forgeries++
		return nil, errForged
	}
	o.window.mark(e.Number)
	for o.generation < o.window.floor>>o.generationBits {
		o.keys[0] = nil
		o.keys, o.generation = o.keys[1:], o.generation+1
	}
	return contents, nil
}

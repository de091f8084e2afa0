package udp

import "github.com/aeron/aeron/internal/logbuf"

// Peer is a driver that has proved who it is.
type Peer struct {
	Name string // from its certificate
}

// Secure is what an encrypting socket offers beyond [Socket].
type Secure interface {
	// Fanout says that the following sends of this slice carry the same bytes to several
	// destinations, so that they need be encrypted only once. Fanout(nil) ends that.
	Fanout(datagrams [][]byte)

	// Refusal returns why a peer has lately failed to connect, or ReasonNone.
	Refusal() logbuf.Reason
}

// SecureOf returns the encrypting socket that s is or wraps, or nil.
func SecureOf(s Socket) Secure {
	if wrapper, ok := s.(interface{ Unwrap() Socket }); ok {
		return SecureOf(wrapper.Unwrap())
	}
	secure, _ := s.(Secure)
	return secure
}

package secure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/aeron/aeron/driver/internal/network/udp"
	"github.com/aeron/aeron/internal/trust"
	"github.com/aeron/aeron/internal/wire"
)

const (
	// protocol is the ALPN name. It keeps a handshake of ours from being taken for any other
	// protocol's, and would name a later version of the wire format.
	protocol = "aeron-secure/1"

	// TLS messages travel in numbered pieces that fit the smallest IPv6 packet.
	pieceLength    = 1152
	maxHelloPieces = 4
	maxPieces      = 24

	// refusalNumber is the number of a handshake datagram that holds a cause and no piece.
	refusalNumber = 255
)

var (
	errRefusedByPeer = errors.New("the peer refused the handshake")
	errHandshakeSize = errors.New("the certificate chain is too long for a handshake")
	errParameters    = errors.New("the peer's transport parameters are for another handshake, socket or multicast group")
)

// exchange is the TLS side of one handshake: datagrams go in, and datagrams and at last secrets
// come out. It does no I/O and has no timer. Its public-key operations are slow, so only the
// network's worker touches it.
type exchange struct {
	network *Network
	id      uint64 // that this end receives under
	cookie  cookie // which every hello datagram repeats
	owner   uint64 // of this end's socket

	group netip.AddrPort // that this end sends to, if it is multicast
	asked uint64         // the owner id that this end has knocked for, or 0

	conn        *tls.QUICConn
	hello, rest inbound
	sent        [2]uint64 // pieces of the hello, and of the rest
	read, write *key      // for the rest

	progress
}

// progress is what an exchange has achieved so far.
type progress struct {
	flight [][]byte // every datagram to send, again and again until the handshake ends

	err       error
	peerCause cause // if err is errRefusedByPeer

	done                    bool
	readSecret, writeSecret secret
	peerOwner               uint64
	identity                trust.Identity
	state                   tls.ConnectionState
	credentials             *trust.Credentials
}

// inbound puts the pieces of one encryption level in order.
type inbound struct {
	pieces [maxPieces][]byte
	next   int
}

func isClient(id uint64) bool { return id&1 == 0 }

// step takes datagrams of kinds KindHello and KindHandshake, and returns those that it cannot
// read yet.
func (x *exchange) step(datagrams [][]byte) (early [][]byte) {
	if x.conn == nil && x.err == nil {
		x.start()
	}
	// Hellos go first, since they bring the keys of the rest.
	for _, kind := range []wire.Kind{wire.KindHello, wire.KindHandshake} {
		for _, d := range datagrams {
			switch e, ok := wire.ParseEnvelope(d); {
			case !ok || e.Kind != kind || x.err != nil:
			case kind == wire.KindHello:
				x.onHello(e, d)
			case x.read == nil:
				early = append(early, d)
			default:
				x.onHandshake(e, d)
			}
		}
	}
	return early
}

func (x *exchange) start() {
	x.credentials = x.network.refresh()
	config := &tls.QUICConfig{TLSConfig: x.config()}
	if isClient(x.id) {
		x.conn = tls.QUICClient(config)
	} else {
		x.conn = tls.QUICServer(config)
	}
	x.conn.SetTransportParameters(x.parameters(x.owner, x.group))
	x.advance(x.conn.Start(context.Background()))
}

// parameters puts a socket's owner id, the session's id and the group that the socket sends to
// under the handshake's signatures. So a stranger that relays a group's handshake cannot connect
// a member to another socket than the one it asked for, nor to another channel.
func (x *exchange) parameters(owner uint64, group netip.AddrPort) []byte {
	ip := group.Addr().As16()
	return append(le.AppendUint16(le.AppendUint64(le.AppendUint64(nil, owner), x.id&^1), group.Port()), ip[:]...)
}

func (x *exchange) onParameters(b []byte) error {
	if len(b) < 8 {
		return errParameters
	}
	x.peerOwner = ownerOf(le.Uint64(b))
	var group netip.AddrPort
	if x.group.IsValid() {
		group = udp.PairedGroup(x.group)
	}
	if !bytes.Equal(b, x.parameters(cmp.Or(x.asked, x.peerOwner), group)) {
		return errParameters
	}
	return nil
}

// config takes nothing from the user's configuration that could weaken the handshake or disclose a key.
func (x *exchange) config() *tls.Config {
	c := x.credentials
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol}, CurvePreferences: c.Config.CurvePreferences,
		SessionTicketsDisabled: true, Time: x.network.wallTime,

		Certificates:         []tls.Certificate{*c.Certificate},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.Certificate, nil },

		// A peer is known by its certificate and not by a host name, so VerifyConnection replaces
		// the built-in check in both roles. crypto/tls still checks that the peer holds the key.
		InsecureSkipVerify: true, //nolint:gosec // see above
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) (err error) {
			// The peer can delay this call, so the credentials may have changed since the start.
			x.identity, err = x.network.refresh().Verify(state, !isClient(x.id), x.network.wallTime())
			return err
		},
	}
}

func (n *Network) wallTime() time.Time { return time.UnixMilli(n.config.Clock.Now().WallMs) }

func (x *exchange) onHello(e wire.Envelope, d []byte) {
	if _, piece, ok := parseHello(d); ok && e.Number < maxHelloPieces && x.read == nil {
		x.feed(tls.QUICEncryptionLevelInitial, &x.hello, e.Number, piece)
	}
}

func (x *exchange) onHandshake(e wire.Envelope, d []byte) {
	switch contents, ok := x.read.open(e, d); {
	case !ok || len(contents) == 0:
	case e.Number == refusalNumber:
		x.err, x.peerCause, x.flight = errRefusedByPeer, cause(contents[0]), nil
	case e.Number < maxPieces && !x.done:
		x.feed(tls.QUICEncryptionLevelHandshake, &x.rest, e.Number, contents)
	}
}

func (x *exchange) feed(level tls.QUICEncryptionLevel, in *inbound, number uint64, piece []byte) {
	if in.pieces[number] == nil {
		in.pieces[number] = piece
	}
	for ; in.next < maxPieces && in.pieces[in.next] != nil && x.err == nil && !x.done; in.next++ {
		x.advance(x.conn.HandleData(level, in.pieces[in.next]))
	}
}

// advance acts on the events of the connection, after a call that returned err.
func (x *exchange) advance(err error) {
	for err == nil {
		event := x.conn.NextEvent()
		if event.Kind == tls.QUICNoEvent {
			return
		}
		err = x.onEvent(event)
	}
	x.err, x.done = err, false
	if x.write != nil {
		x.flight = append(x.flight, x.write.seal(nil, x.envelope(wire.KindHandshake, refusalNumber), []byte{byte(causeOf(err))}))
	}
}

func (x *exchange) onEvent(e tls.QUICEvent) error {
	early := e.Level == tls.QUICEncryptionLevelHandshake
	switch e.Kind {
	case tls.QUICSetReadSecret:
		if early {
			x.read = newKey(bytes.Clone(e.Data))
		} else {
			x.readSecret = bytes.Clone(e.Data)
		}
	case tls.QUICSetWriteSecret:
		if early {
			x.write = newKey(bytes.Clone(e.Data))
		} else {
			x.writeSecret = bytes.Clone(e.Data)
		}
	case tls.QUICWriteData:
		return x.queue(e.Level, e.Data)
	case tls.QUICTransportParameters:
		return x.onParameters(e.Data)
	case tls.QUICHandshakeDone:
		x.done, x.state = true, x.conn.ConnectionState()
	case tls.QUICErrorEvent:
		return e.Err
	default:
	}
	return nil
}

func (x *exchange) envelope(kind wire.Kind, number uint64) wire.Envelope {
	return wire.Envelope{Kind: kind, Number: number, ID: x.id ^ 1}
}

// queue cuts TLS messages into datagrams.
func (x *exchange) queue(level tls.QUICEncryptionLevel, data []byte) error {
	for piece := range slices.Chunk(data, pieceLength) {
		switch {
		case level == tls.QUICEncryptionLevelInitial && x.sent[0] < maxHelloPieces:
			x.flight = append(x.flight, slices.Concat(x.envelope(wire.KindHello, x.sent[0]).Append(nil), x.cookie[:], piece))
			x.sent[0]++
		case level == tls.QUICEncryptionLevelHandshake && x.sent[1] < maxPieces:
			x.flight = append(x.flight, x.write.seal(nil, x.envelope(wire.KindHandshake, x.sent[1]), piece))
			x.sent[1]++
		default:
			return errHandshakeSize
		}
	}
	return nil
}

// close ends the goroutine that crypto/tls keeps for an unfinished handshake.
func (x *exchange) close() {
	if x.conn != nil {
		_ = x.conn.Close() // it repeats the handshake's error
	}
}

package duplex

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"

	"github.com/aeron/aeron"
)

// Dial connects to a [Listener]. It waits for one to appear, until ctx ends or [HandshakeTimeout] has passed.
func Dial(ctx context.Context, client *aeron.Client, channel string, streamID int32, protocol Protocol) (*Conn, error) {
	r, err := parseRoute(channel, streamID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	for {
		d := dialer{Conn: newConn(r), route: r, client: client}
		err := d.handshake(ctx, protocol)
		if d.hello != nil {
			closePublication(d.hello, true)
		}
		if err == nil {
			return d.Conn, nil
		}
		d.end(err, nil)
		switch {
		case errors.Is(err, errPeerLeft): // perhaps for a restart
		case ctx.Err() != nil:
			return nil, fmt.Errorf("no server has answered on stream %d of %s: %w", streamID, channel, err)
		default:
			return nil, err
		}
	}
}

// A dialer is one attempt to connect.
type dialer struct {
	*Conn
	route  route
	client *aeron.Client
	hello  *aeron.ExclusivePublication // its session id becomes that of the connection
}

func (d *dialer) handshake(ctx context.Context, protocol Protocol) (err error) {
	g := greeting{kind: typeHello, version: version, protocol: protocol, token: rand.Uint64()}
	if g.port, err = d.open(ctx); err != nil {
		return err
	}
	if _, err := d.hello.Send(ctx, g.encode()); err != nil {
		return err
	}
	attempt, stop := while(ctx, func() bool { return d.hello.IsConnected() || d.in.IsConnected() })
	defer stop()
	if err = d.finish(attempt, g); err != nil && ctx.Err() == nil && attempt.Err() != nil {
		return errPeerLeft
	}
	return err
}

// finish reads the server's answer to hello, and confirms it.
func (d *dialer) finish(ctx context.Context, hello greeting) error {
	answer, err := d.awaitGreeting(ctx, hello.token)
	switch {
	case err != nil:
		return err
	case answer.kind == typeRefuse:
		return fmt.Errorf("%w: %q", ErrRefused, answer.reason)
	case answer.kind != typeAccept:
		return Garbled("type %d in answer to a hello", answer.kind)
	}
	r, session := d.route, d.hello.SessionID()
	d.Limits = answer.limits
	d.Local.StreamID, d.Local.SessionID, d.Remote.StreamID = r.streamID, session, r.streamID
	if r.udp() {
		d.Local.Endpoint, d.Remote.Endpoint = firstAddress(d.hello.LocalAddresses()).String(), r.base.Get("endpoint")
	}
	if err = d.publish(ctx, d.client, r.base.WithSessionID(session), dataStream(r.streamID)); err == nil {
		hello.kind, hello.port = typeConfirm, 0
		err = d.greet(ctx, hello)
	}
	if err != nil && d.ended.Load() || errors.Is(err, ErrLost) {
		return errPeerLeft
	}
	return err
}

// open adds the publication for the hello and the subscription for replies, and returns the latter's port, if the server needs it.
func (d *dialer) open(ctx context.Context) (port uint16, err error) {
	r := d.route
	channel := r.forHandshake(r.base)
	if r.natControl != "" {
		if err := d.subscribe(ctx, d.client, r.replies(netip.AddrPort{}), dataStream(r.streamID)); err != nil {
			return 0, err
		}
		d.hello, err = d.client.AddExclusivePublication(ctx, channel.WithResponseCorrelationID(d.in.RegistrationID()).String(), r.streamID)
		return 0, err
	}
	if d.hello, err = d.client.AddExclusivePublication(ctx, channel.String(), r.streamID); err != nil {
		return 0, err
	}
	// Replies are taken only on the interface that leads to the server.
	local := netip.AddrPortFrom(firstAddress(d.hello.LocalAddresses()).Addr(), 0)
	if err := d.subscribe(ctx, d.client, r.replies(local).WithSessionID(replySession(d.hello.SessionID())), dataStream(r.streamID)); err != nil {
		return 0, err
	}
	if !r.udp() {
		return 0, nil
	}
	err = awaitSocket(ctx, d.in)
	return firstAddress(d.in.LocalAddresses()).Port(), err
}

func firstAddress(addresses []string) netip.AddrPort {
	for _, text := range addresses {
		if address, err := netip.ParseAddrPort(text); err == nil {
			return address
		}
	}
	return netip.AddrPortFrom(netip.IPv4Unspecified(), 0)
}

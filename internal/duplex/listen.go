package duplex

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/aeron/aeron"
)

const (
	// DefaultMaxConns is the default limit on a listener's connections.
	DefaultMaxConns = 1024
	// maxRefusals bounds the refusals that are under way, since each needs a log. Further hellos wait their turn.
	maxRefusals = 64
	// helloEnd is the position after a session's first message, if that is a hello.
	helloEnd = 2 * aeron.HeaderLength
)

// Config configures a [Listener].
type Config struct {
	Protocol Protocol
	MaxConns int
	Limits   Limits
}

// Listener answers dialers, whether or not Accept is being called.
type Listener struct {
	Addr Addr

	cfg    Config
	client *aeron.Client
	route  route
	data   aeron.ChannelURI // of each connection's subscription
	hellos *aeron.Subscription

	places, refusals chan struct{} // each holds a token for every one in use
	accepted         chan *Conn

	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
}

// Listen starts a listener. Cancelling ctx afterwards does not affect it.
func Listen(ctx context.Context, client *aeron.Client, channel string, streamID int32, cfg Config) (*Listener, error) {
	if cfg.MaxConns < 1 {
		return nil, fmt.Errorf("the limit on connections must be at least 1, not %d", cfg.MaxConns)
	}
	r, err := parseRoute(channel, streamID)
	if err != nil {
		return nil, err
	}
	l := &Listener{
		cfg: cfg, client: client, route: r, data: r.base, Addr: Addr{StreamID: streamID},
		places: make(chan struct{}, cfg.MaxConns), refusals: make(chan struct{}, maxRefusals), accepted: make(chan *Conn),
	}
	own := r.base
	if r.udp() && strings.HasSuffix(own.Get("endpoint"), ":0") { // only a tag can name that socket again
		own = own.With("tags", client.NextCorrelationID())
		l.data = own.Without("endpoint")
	}
	if l.hellos, err = client.AddSubscription(ctx, lossless(own), streamID); err != nil {
		return nil, err
	}
	if r.udp() {
		if err := awaitSocket(ctx, l.hellos); err != nil {
			l.hellos.Close()
			return nil, err
		}
		l.Addr.Endpoint = l.hellos.ResolvedEndpoint()
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.running.Go(l.run)
	return l, nil
}

// Accept returns the next connection. It fails with [net.ErrClosed] after Close, or with the client's error.
func (l *Listener) Accept() (*Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.ctx.Done():
		return nil, context.Cause(l.ctx)
	}
}

// Close stops listening, and aborts the connections that Accept has not returned.
func (l *Listener) Close() {
	l.cancel(net.ErrClosed)
	l.hellos.Close()
	l.running.Wait()
}

func (l *Listener) run() {
	for l.ctx.Err() == nil {
		// Any other error concerns a single dialer, which times out.
		if err := l.hellos.Consume(l.ctx, l.onHello); l.hellos.Err() != nil {
			l.cancel(l.hellos.Err())
		} else if errors.Is(err, aeron.ErrDamagedLog) {
			time.Sleep(10 * time.Millisecond) // it repeats for as long as that log is there
		}
	}
}

func (l *Listener) onHello(message []byte, h *aeron.Header) error {
	g, err := parseGreeting(message)
	image := l.hellos.ImageBySessionID(h.SessionID())
	if err != nil || g.kind != typeHello || h.Position() != helloEnd || image == nil {
		return nil //nolint:nilerr // there is nobody to answer
	}
	a := &answer{Listener: l, hello: g, image: image}
	var reason string
	switch {
	case g.version != version:
		reason = fmt.Sprintf("it speaks version %d, not %d", version, g.version)
	case g.protocol != l.cfg.Protocol:
		reason = fmt.Sprintf("it speaks %v, not %v", l.cfg.Protocol, g.protocol)
	default:
		select {
		case l.places <- struct{}{}:
			l.running.Go(a.accept)
			return nil
		default:
			reason = fmt.Sprintf("it has reached its limit of %d connections", l.cfg.MaxConns)
		}
	}
	select {
	case l.refusals <- struct{}{}:
		l.running.Go(func() {
			a.refuse(reason)
			<-l.refusals
		})
	case <-l.ctx.Done():
	}
	return nil
}

// An answer is the server's side of one handshake.
type answer struct {
	*Listener
	hello greeting
	image *aeron.Image
}

// replies returns the channel that leads back to the dialer.
func (a *answer) replies() aeron.ChannelURI {
	source, _ := netip.ParseAddrPort(a.image.SourceIdentity())
	channel := a.route.replies(netip.AddrPortFrom(source.Addr().Unmap(), a.hello.port)).WithSessionID(replySession(a.image.SessionID()))
	if a.route.natControl != "" {
		return channel.WithResponseCorrelationID(a.image.CorrelationID())
	}
	return channel
}

func (a *answer) accept() {
	c := newConn(a.route)
	c.vacate = sync.OnceFunc(func() { <-a.places })
	err := a.handshake(c)
	if err == nil {
		select {
		case a.accepted <- c:
			return
		case <-a.ctx.Done():
			err = errors.New("the listener has closed")
		}
	}
	c.Abort(err)
	if refusal, ok := errors.AsType[*aeron.DriverError](err); ok && c.out == nil && refusal.Code == aeron.CodeStorageSpace {
		a.refuse("its driver is out of shared memory")
	}
	c.Close()
}

func (a *answer) handshake(c *Conn) error {
	ctx, cancel := context.WithTimeout(a.ctx, HandshakeTimeout)
	defer cancel()
	session, stream := a.image.SessionID(), dataStream(a.route.streamID)
	c.Limits, c.Local, c.Remote.StreamID = a.cfg.Limits, a.Addr, a.route.streamID
	if c.Local.SessionID = replySession(session); c.udp {
		c.Remote.Endpoint = a.image.SourceIdentity()
	}
	// This comes first. If several servers share an IPC stream, only one can have the session id.
	if err := c.publish(ctx, a.client, a.replies(), stream); err != nil {
		return err
	}
	if err := c.subscribe(ctx, a.client, a.data.WithSessionID(session), stream); err != nil {
		return err
	}
	ctx, stop := while(ctx, func() bool { return !a.image.IsClosed() || c.out.IsConnected() || c.in.IsConnected() })
	defer stop()
	if err := c.greet(ctx, a.greeting(typeAccept, "")); err != nil {
		return err
	}
	g, err := c.awaitGreeting(ctx, a.hello.token)
	if err == nil && g.kind != typeConfirm {
		return Garbled("type %d in place of a confirmation", g.kind)
	}
	return err
}

func (a *answer) greeting(kind uint8, reason string) greeting {
	return greeting{kind: kind, version: version, protocol: a.cfg.Protocol, token: a.hello.token, limits: a.cfg.Limits, reason: reason}
}

// refuse tells the dialer why it gets no connection. If that fails, the dialer times out.
func (a *answer) refuse(reason string) {
	ctx, cancel := context.WithTimeout(a.ctx, HandshakeTimeout)
	defer cancel()
	out, err := a.client.AddExclusivePublication(ctx, a.route.forHandshake(a.replies()).String(), dataStream(a.route.streamID))
	if err != nil {
		return
	}
	ctx, stop := while(ctx, func() bool { return !a.image.IsClosed() })
	defer stop()
	if _, err = out.Send(ctx, a.greeting(typeRefuse, reason).encode()); err == nil {
		err = out.Flush(ctx)
	}
	closePublication(out, a.route.udp() && err != nil)
}

// Package aeronnet provides a [net.Listener] and a [net.Conn] over Aeron, so that net/http, gRPC and other Go
// programs run on shared memory or Aeron's UDP unchanged.
//
// Deadlines, half-close and back pressure behave as on TCP, and Close delivers what was written. Read returns
// [io.EOF] only after the peer has called Close or CloseWrite: a gap or a dead peer is [ErrConnectionLost].
//
// docs/services.md has the limits, and the protocol for programs in other languages.
package aeronnet

import (
	"context"
	"net"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/duplex"
)

// Test for these with errors.Is. They come inside a [*net.OpError].
var (
	// ErrRefused means that the server has reached its limit on connections, or is not an aeronnet listener.
	ErrRefused = duplex.ErrRefused
	// ErrConnectionLost means that the peer or a driver has died, that data was missed or garbled, or that
	// a write found the peer closed.
	ErrConnectionLost = duplex.ErrLost
)

// Addr is the type of this package's addresses. Its Name field has the name in the certificate of the
// peer's driver, for the remote address of a secure channel.
type Addr = duplex.Addr

// An Option changes a default of [Listen].
type Option func(*duplex.Config)

// MaxConns sets how many connections a listener may have, accepted or waiting to be. It refuses any
// more at once. The default is 1,024.
func MaxConns(n int) Option { return func(cfg *duplex.Config) { cfg.MaxConns = n } }

// Listen listens on a stream of aeron:ipc, or of a UDP channel with this host's endpoint. Cancelling ctx
// afterwards does not affect the listener, and closing the listener does not affect accepted connections.
func Listen(ctx context.Context, c *aeron.Client, channel string, streamID int32, options ...Option) (net.Listener, error) {
	cfg := duplex.Config{Protocol: duplex.ByteStream, MaxConns: duplex.DefaultMaxConns}
	for _, option := range options {
		option(&cfg)
	}
	l, err := duplex.Listen(ctx, c, channel, streamID, cfg)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: Addr{}.Network(), Err: err}
	}
	return listener{l}, nil
}

// Dial connects to the listener on the same channel and stream. It waits for one to appear, for ten seconds
// at most. Cancelling ctx afterwards does not affect the connection.
//
// Like a [*net.TCPConn], the connection has a method CloseWrite() error, and so do accepted ones.
func Dial(ctx context.Context, c *aeron.Client, channel string, streamID int32) (net.Conn, error) {
	link, err := duplex.Dial(ctx, c, channel, streamID, duplex.ByteStream)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: Addr{}.Network(), Err: err}
	}
	return newConn(link), nil
}

type listener struct{ inner *duplex.Listener }

func (l listener) Addr() net.Addr { return l.inner.Addr }

func (l listener) Accept() (net.Conn, error) {
	link, err := l.inner.Accept()
	if err != nil {
		return nil, &net.OpError{Op: "accept", Net: Addr{}.Network(), Addr: l.Addr(), Err: err}
	}
	return newConn(link), nil
}

func (l listener) Close() error {
	l.inner.Close()
	return nil
}

// Package rpc makes calls over Aeron: a request of bytes, and a reply of bytes. [Serve] answers them, and
// a [Conn] from [Dial] carries any number at once, over shared memory or UDP.
//
// A call's deadline, cancellation and [Metadata] reach the handler through its context. No call is ever
// repeated, and every error of [Conn.Call] says what became of the request: it is a [*HandlerError], or it
// wraps either [ErrNotRun] or [ErrMayHaveRun].
//
// docs/services.md has the limits, and the envelope for programs in other languages.
package rpc

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/aeron/aeron/internal/duplex"
)

// An error of [Conn.Call] that is not a [*HandlerError] wraps one of these, and its cause.
var (
	// ErrNotRun means that the handler has not been given the request, and never will be. It is safe to send it again.
	ErrNotRun = errors.New("rpc: the request has not run")
	// ErrMayHaveRun means that the request was sent, and that no reply came.
	ErrMayHaveRun = errors.New("rpc: the request may have run")
)

// The causes, besides a context's error. Test for them with errors.Is.
var (
	// ErrRefused means that the server has reached its limit on connections, or is not an rpc server.
	ErrRefused = duplex.ErrRefused
	// ErrConnectionLost means that the server has stopped, died or cannot be reached. A later call connects again.
	ErrConnectionLost = duplex.ErrLost
	// ErrClosed means that [Conn.Close] was called.
	ErrClosed = errors.New("the connection is closed")
	// ErrTooLong means that the request is over the server's [MaxMessageLength], or its metadata over [MaxMetadataLength].
	ErrTooLong = errors.New("too long")
)

func notRun(cause error) error     { return fmt.Errorf("%w: %w", ErrNotRun, cause) }
func mayHaveRun(cause error) error { return fmt.Errorf("%w: %w", ErrMayHaveRun, cause) }

// HandlerError is the failure of a handler that has run.
type HandlerError struct {
	// Message is the text of its error or panic, cut to 4 KiB.
	Message  string
	Panicked bool
}

func (e *HandlerError) Error() string {
	if e.Panicked {
		return "rpc: the handler panicked: " + e.Message
	}
	return "rpc: the handler failed: " + e.Message
}

const (
	defaultMaxCalls      = 4096
	defaultMessageLength = 64 << 20
	highestMessageLength = 1 << 30
	highestMaxCalls      = 1 << 20
)

type config struct {
	maxConns, maxCalls, messageLength int
	logger                            *slog.Logger
	stallTimeout                      time.Duration // how long a server that is stopping waits for a caller that reads no replies
}

// An Option changes a default of [Serve].
type Option func(*config)

// MaxConns sets how many connections the server may have. It refuses any more at once. The default is 1,024.
func MaxConns(n int) Option { return func(cfg *config) { cfg.maxConns = n } }

// MaxCalls sets how many calls of one connection may be in flight. Further calls wait at the caller. The default is 4,096.
func MaxCalls(n int) Option { return func(cfg *config) { cfg.maxCalls = n } }

// MaxMessageLength sets the length of the longest request and reply, up to 1 GiB. The requests in flight on one
// connection may add up to twice that, and further calls wait at the caller. The default is 64 MiB.
func MaxMessageLength(bytes int) Option { return func(cfg *config) { cfg.messageLength = bytes } }

// Logger sets where the server reports a handler's panic, with its stack. The default is [slog.Default].
func Logger(logger *slog.Logger) Option { return func(cfg *config) { cfg.logger = logger } }

// A budget counts the calls in flight on one connection. Caller and server each keep one, by the same rules.
type budget struct {
	duplex.Limits
	calls, bytes int64
}

func checkLimits(calls, messageLength int64) error {
	if calls < 1 || calls > highestMaxCalls {
		return fmt.Errorf("the limit on calls must be from 1 to %d, not %d", highestMaxCalls, calls)
	}
	if messageLength < 1 || messageLength > highestMessageLength {
		return fmt.Errorf("the limit on a message must be from 1 to %d bytes, not %d", highestMessageLength, messageLength)
	}
	return nil
}

func (b *budget) full() bool { return b.calls >= int64(b.Calls) }

// take counts a call whose request has length bytes, if it fits.
func (b *budget) take(length int) bool {
	if b.full() || b.bytes+int64(length) > 2*int64(b.MessageLength) {
		return false
	}
	b.calls, b.bytes = b.calls+1, b.bytes+int64(length)
	return true
}

func (b *budget) give(length int) { b.calls, b.bytes = b.calls-1, b.bytes-int64(length) }

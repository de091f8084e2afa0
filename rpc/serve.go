package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/duplex"
)

// Serve answers calls on a stream of aeron:ipc, or of a UDP channel with this host's endpoint, until ctx ends.
// It then finishes the calls that it has accepted, and returns nil. If the client stops, Serve returns its
// error; inside [aeron.Run] it then starts again with the next driver.
//
// Calls of handler run concurrently, in no fixed order. It owns request, and must leave reply unchanged after
// returning it. Its context has the values of ctx and the caller's deadline, and ends when the caller gives
// up or goes away, but not when ctx does. Its error or panic reaches the caller as a [*HandlerError].
func Serve(ctx context.Context, c *aeron.Client, channel string, streamID int32,
	handler func(ctx context.Context, request []byte) (reply []byte, err error), options ...Option,
) error {
	cfg := config{maxConns: duplex.DefaultMaxConns, maxCalls: defaultMaxCalls, messageLength: defaultMessageLength, stallTimeout: 5 * time.Second}
	for _, option := range options {
		option(&cfg)
	}
	if handler == nil {
		return errors.New("rpc: Serve needs a handler")
	}
	cfg.logger = cmp.Or(cfg.logger, slog.Default())
	s := &server{config: cfg, handler: handler, values: context.WithoutCancel(ctx)}
	if err := s.serve(ctx, c, channel, streamID); ctx.Err() == nil {
		return fmt.Errorf("rpc: serve: %w", err)
	}
	return nil
}

type server struct {
	config
	handler func(context.Context, []byte) ([]byte, error)
	values  context.Context
}

func (s *server) serve(ctx context.Context, c *aeron.Client, channel string, streamID int32) error {
	if err := checkLimits(int64(s.maxCalls), int64(s.messageLength)); err != nil {
		return err
	}
	limits := duplex.Limits{Calls: uint32(s.maxCalls), MessageLength: uint32(s.messageLength)}
	l, err := duplex.Listen(ctx, c, channel, streamID, duplex.Config{Protocol: duplex.RPC, MaxConns: s.maxConns, Limits: limits})
	if err != nil {
		return err
	}
	var conns sync.WaitGroup
	defer conns.Wait()
	defer l.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, l.Close)
	for {
		link, err := l.Accept()
		if err != nil {
			return err
		}
		conns.Go(func() { newServerConn(s, link).serve(ctx) })
	}
}

package archive

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/route"
)

// Config says how to reach an archive. The zero value reaches one that uses the same driver.
//
// OnSignal and OnError run one at a time and in order, on a goroutine of their own.
// They may block, and may call the client.
type Config struct {
	// RequestChannel and RequestStreamID are where the archive listens. The defaults are aeron:ipc and 10.
	RequestChannel  string
	RequestStreamID int32
	// ResponseChannel and ResponseStreamID are where it answers. The defaults are aeron:ipc, or a free port of this
	// host if RequestChannel is UDP, and 20. Behind a firewall or NAT, use a channel with control-mode=response.
	ResponseChannel  string
	ResponseStreamID int32
	// Timeout is how long to wait for the archive to appear, and for each of its replies. The default is 10 seconds.
	Timeout time.Duration
	// ClientName names the client in the archive's counters.
	ClientName string

	// Credentials go to the archive's authenticator.
	Credentials []byte
	// OnChallenge answers the authenticator, if that sends a challenge.
	OnChallenge func(ctx context.Context, challenge []byte) ([]byte, error)

	// OnSignal is told what becomes of the recordings, replications and deletions that this client asked for.
	OnSignal func(Signal)
	// OnError is told of the errors that no call can return, such as a recording that
	// later fills the disk. The default logs them.
	OnError func(*Error)
	// Logger is slog.Default by default. A healthy client logs nothing.
	Logger *slog.Logger
}

func (cfg Config) withDefaults() Config {
	cfg.RequestChannel = cmp.Or(cfg.RequestChannel, "aeron:ipc")
	cfg.RequestStreamID = cmp.Or(cfg.RequestStreamID, 10)
	cfg.ResponseStreamID = cmp.Or(cfg.ResponseStreamID, 20)
	cfg.Timeout = cmp.Or(cfg.Timeout, 10*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if cfg.OnSignal == nil {
		cfg.OnSignal = func(Signal) {}
	}
	if cfg.OnError == nil {
		cfg.OnError = func(err *Error) { cfg.Logger.Error("the archive reported an error", "error", err) }
	}
	return cfg
}

// channels returns the request and response channels, with small logs unless they say otherwise.
func (cfg Config) channels(ctx context.Context) (request, response aeron.ChannelURI, err error) {
	if request, err = parseChannel("RequestChannel", cfg.RequestChannel); err != nil {
		return request, response, err
	}
	if request.Media() == "udp" && cfg.ResponseChannel == "" {
		if response, err = route.Back(ctx, request); err != nil {
			err = fmt.Errorf("archive: set ResponseChannel, because no address of this host is known to reach %s: %w", request, err)
		}
	} else {
		response, err = parseChannel("ResponseChannel", cmp.Or(cfg.ResponseChannel, "aeron:ipc"))
	}
	return withDefault(request, "term-length", "64k"), withDefault(response, "term-length", "64k"), err
}

// replayChannelFor returns the default channel of replays: one that takes the same way as the responses.
func replayChannelFor(response aeron.ChannelURI) string {
	switch {
	case isResponseChannel(response):
		return response.Without("term-length").String()
	case response.Media() == "udp":
		return route.AnyPort(response.Get("endpoint")).String()
	}
	return "aeron:ipc"
}

func parseChannel(field, channel string) (aeron.ChannelURI, error) {
	uri, err := aeron.ParseChannelURI(channel)
	if err != nil {
		err = fmt.Errorf("archive: %s: %w", field, err)
	}
	return uri, err
}

func withDefault(channel aeron.ChannelURI, key, value string) aeron.ChannelURI {
	return channel.With(key, cmp.Or(channel.Get(key), value))
}

func isResponseChannel(channel aeron.ChannelURI) bool {
	return channel.Get("control-mode") == "response"
}

// resolved returns a subscription's channel with the port that it is bound to in place of port 0.
func resolved(channel aeron.ChannelURI, sub *aeron.Subscription) aeron.ChannelURI {
	if endpoint := sub.ResolvedEndpoint(); endpoint != "" {
		return channel.WithEndpoint(endpoint)
	}
	return channel
}

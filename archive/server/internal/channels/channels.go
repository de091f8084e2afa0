// Package channels makes the channels that an archive opens out of those that its clients name.
package channels

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/internal/command"
	"github.com/aeron/aeron/internal/uri"
)

// kept lists the parameters of a stripped channel, in upstream's order. Ours adds ats, so that a request for encryption is not lost.
var kept = []string{
	"tags", "endpoint", "interface", "control", "control-mode", "session-id", "ttl", "alias", "cc", "fc", "gtag", "tether",
	"group", "rejoin", "so-sndbuf", "so-rcvbuf", "rcv-wnd", "media-rcv-ts-offset", "channel-rcv-ts-offset",
	"channel-snd-ts-offset", "response-endpoint", "response-correlation-id", "stream-id", "ats",
}

// Channel is a channel that a client has named. Like upstream's Archive, it ignores the parameters that it has no use for.
type Channel struct{ uri uri.URI }

// Parse reads a channel.
func Parse(text string) (Channel, error) {
	u, err := uri.Parse(text)
	return Channel{u}, err
}

// Get returns the value of a parameter, or "".
func (c Channel) Get(key string) string { return c.uri.Get(key) }

// Number returns the value of a parameter that takes a number, and whether it has one.
func (c Channel) Number(key string) (int64, bool) { return c.uri.Number(key) }

// IsUDP reports whether the media is UDP.
func (c Channel) IsUDP() bool { return c.uri.Media == uri.UDP }

// Port returns the port of a UDP channel's endpoint, or -1 if it has none.
func (c Channel) Port() int {
	address, err := uri.ParseAddress(c.Get("endpoint"))
	if err != nil || !c.IsUDP() {
		return -1
	}
	return int(address.Port)
}

// IsResponse reports whether the channel has control-mode=response.
func (c Channel) IsResponse() bool { return c.Get("control-mode") == "response" }

// Stripped returns the channel with only the parameters that the archive passes to its driver, and those named by also.
func (c Channel) Stripped(also ...string) Channel { return c.only(slices.Concat(kept, also)) }

// Key returns what tells one recording subscription from another.
func (c Channel) Key(streamID int32) string {
	return fmt.Sprint(streamID, ":", c.only([]string{"endpoint", "interface", "control", "session-id", "tags"}))
}

func (c Channel) only(keys []string) Channel {
	result := Channel{uri.URI{Media: c.uri.Media}}
	for _, key := range keys {
		if value := c.Get(key); value != "" {
			result.uri.Params = append(result.uri.Params, uri.Param{Key: key, Value: value})
		}
	}
	return result
}

// With returns a copy of the channel with a parameter set.
func (c Channel) With(key string, value any) Channel {
	c.uri.Params = slices.DeleteFunc(slices.Clone(c.uri.Params), func(p uri.Param) bool { return p.Key == key })
	c.uri.Params = append(c.uri.Params, uri.Param{Key: key, Value: fmt.Sprint(value)})
	return c
}

// WithDefault is With for a parameter that the channel does not have yet.
func (c Channel) WithDefault(key string, value any) Channel {
	if c.Get(key) != "" {
		return c
	}
	return c.With(key, value)
}

// Spy returns the channel with the prefix aeron-spy.
func (c Channel) Spy() Channel {
	c.uri.Spy = true
	return c
}

func (c Channel) String() string { return c.uri.String() }

// Publish adds an exclusive publication. It tries again until ctx ends while the driver is still closing the channel's last user.
func (c Channel) Publish(ctx context.Context, client *aeron.Client, streamID int32) (*aeron.ExclusivePublication, error) {
	return retry(ctx, func() (*aeron.ExclusivePublication, error) {
		return client.AddExclusivePublication(ctx, c.String(), streamID)
	})
}

// Subscribe adds a subscription, and tries again as Publish does.
func (c Channel) Subscribe(ctx context.Context, client *aeron.Client, streamID int32, cfg aeron.SubscriptionConfig) (*aeron.Subscription, error) {
	return retry(ctx, func() (*aeron.Subscription, error) { return client.AddSubscriptionWith(ctx, c.String(), streamID, cfg) })
}

func retry[T any](ctx context.Context, add func() (T, error)) (T, error) {
	for {
		handle, err := add()
		if refusal, ok := errors.AsType[*aeron.DriverError](err); !ok || refusal.Code != aeron.ErrorCode(command.CodeTemporarilyUnavailable) {
			return handle, err
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return handle, err
		}
	}
}

// Revoke ends a stream as failed. A driver that is too old for that just closes it.
func Revoke(p *aeron.ExclusivePublication) {
	if p.Revoke() != nil {
		p.Close()
	}
}

package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive"
	"github.com/aeron/aeron/archive/internal/codec"
	"github.com/aeron/aeron/internal/route"
)

// Settings are the archive's defaults for a replication. Each channel may be empty.
type Settings struct {
	ReplicationChannel, ResponseChannel, ControlChannel string
	ResponseStreamID                                    int32
	Timeout                                             time.Duration
}

// Plan is a request to replicate that has been checked. Its numbers are codec.None where the request gave none.
type Plan struct {
	codec.Request
	settings Settings
	source   aeron.ChannelURI // where the source takes requests
	channel  aeron.ChannelURI // where it replays to; IPC until resolved, if nothing says
}

// NewPlan checks all that can be known of a request without asking the source.
func NewPlan(request codec.Request, settings Settings) (p Plan, err error) {
	if request.Template != codec.Replicate2 {
		request.Position, request.FileIOMaxLength, request.SessionID = codec.None, codec.None, codec.None
	}
	if request.Template == codec.Replicate {
		request.ChannelTag, request.SubscriptionTag = codec.None, codec.None
	}
	request.ReplicationChannel = cmp.Or(request.ReplicationChannel, settings.ReplicationChannel)
	request.SourceResponseChannel = cmp.Or(request.SourceResponseChannel, settings.ResponseChannel)
	p = Plan{Request: request, settings: settings}
	if p.source, err = aeron.ParseChannelURI(p.Channel); err != nil {
		return p, fmt.Errorf("the source's channel: %w", err)
	}
	if p.channel, err = aeron.ParseChannelURI(cmp.Or(p.ReplicationChannel, "aeron:ipc")); err != nil {
		return p, fmt.Errorf("the replication channel: %w", err)
	}
	if _, err = aeron.ParseChannelURI(cmp.Or(p.LiveDestination, "aeron:ipc")); err != nil {
		return p, fmt.Errorf("the live destination: %w", err)
	}
	switch { // upstream's tests match the first two texts
	case p.responds() && p.merges():
		err = errors.New("response channels can't be used with live destinations")
	case p.responds() && p.tagged():
		err = errors.New("response channels can't be used with tagged replication")
	case (p.merges() || p.tagged()) && p.ReplicationChannel != "" && p.channel.Get("endpoint") == "":
		err = errors.New("with a live destination or tags, the replication channel needs a UDP endpoint")
	case p.Position != codec.None && (p.Position < 0 || p.Position%aeron.HeaderLength != 0):
		err = fmt.Errorf("the stop position %d is not the position of a message", p.Position)
	}
	return p, err
}

func (p *Plan) responds() bool { return p.channel.Get("control-mode") == "response" }
func (p *Plan) merges() bool   { return p.LiveDestination != "" }
func (p *Plan) tagged() bool   { return p.ChannelTag != codec.None || p.SubscriptionTag != codec.None }

// resolve gives the channels that nothing has set a port of this host, and returns how to connect to the source.
func (p *Plan) resolve(ctx context.Context) (archive.Config, error) {
	needsResponse := p.SourceResponseChannel == "" && p.source.Media() == "udp"
	if needsResponse || p.ReplicationChannel == "" {
		anyPort, err := p.ownPort(ctx)
		if err != nil {
			return archive.Config{}, fmt.Errorf("no address of this host is known to reach it, so give a replication channel and a response channel: %w", err)
		}
		if needsResponse {
			p.SourceResponseChannel = anyPort.String()
		}
		if p.ReplicationChannel == "" {
			p.channel = anyPort
		}
	}
	return archive.Config{
		RequestChannel: p.Channel, RequestStreamID: p.StreamID, ResponseChannel: p.SourceResponseChannel, ResponseStreamID: p.settings.ResponseStreamID,
		Timeout: p.settings.Timeout, Credentials: []byte(p.Credentials), Logger: slog.New(slog.DiscardHandler),
		OnChallenge: func(context.Context, []byte) ([]byte, error) { return nil, errChallenged },
	}, nil
}

// Upstream's tests match this text, with its capital letter.
var errChallenged = errors.New("Replication does not support challenge/response authentication")

// ownPort returns a channel to a free port on the host of the archive's control channel, or else on the way to the source.
func (p *Plan) ownPort(ctx context.Context) (aeron.ChannelURI, error) {
	control, _ := aeron.ParseChannelURI(p.settings.ControlChannel) // without one there is no endpoint
	if host, _, _ := net.SplitHostPort(control.Get("endpoint")); host != "" && !net.ParseIP(host).IsUnspecified() {
		return route.AnyPort(control.Get("endpoint")), nil
	}
	if p.source.Media() == "ipc" {
		return route.AnyPort("127.0.0.1:0"), nil
	}
	return route.Back(ctx, p.source)
}

// check reports why the source's recording cannot be replicated as planned.
func (p *Plan) check(source archive.Recording) error {
	switch {
	case p.FileIOMaxLength != codec.None && int(p.FileIOMaxLength) < source.MTU:
		return fmt.Errorf("the fileIoMaxLength of %d cannot hold a frame of the recording, whose mtuLength is %d", p.FileIOMaxLength, source.MTU)
	case p.merges() && !source.Active():
		return errNotLive
	}
	return nil
}

var errNotLive = errors.New("the source recording has stopped, so there is no live stream to merge with")

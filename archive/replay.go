package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// ReplayConfig says what to replay, and where to. Replayed messages have the positions that they were recorded with.
type ReplayConfig struct {
	RecordingID int64
	// Position is where to start: the position of a message, to get those after it, or 0 for the recording's start.
	Position int64
	// Length is how many bytes of the stream to replay. With 0, the replay follows the recording until that stops.
	Length int64
	// Channel and StreamID are where the archive sends the replay. The defaults are aeron:ipc and 21.
	// For [Client.Replay] of a remote archive, the default channel goes to this host, as the responses do.
	Channel  string
	StreamID int32
	// LimitCounterID, if not 0, is a counter in the archive's driver whose value the replay does not pass.
	LimitCounterID int32
	// FileIOMaxLength, if not 0, is the most bytes that the archive reads at once.
	FileIOMaxLength int32
	// SubscriptionID is only for StartReplay on a channel with control-mode=response. It is the registration
	// id of the subscription that receives the replay, which must use the same driver as the client.
	SubscriptionID int64
}

func (cfg ReplayConfig) request() codec.Request {
	request := codec.Request{
		Template: codec.Replay, RecordingID: cfg.RecordingID, Position: cmp.Or(cfg.Position, codec.None), Length: cmp.Or(cfg.Length, codec.None),
		Channel: cmp.Or(cfg.Channel, "aeron:ipc"), StreamID: cmp.Or(cfg.StreamID, 21),
		LimitCounterID: cfg.LimitCounterID, FileIOMaxLength: cmp.Or(cfg.FileIOMaxLength, codec.None), Token: codec.None,
	}
	if cfg.LimitCounterID != 0 {
		request.Template = codec.BoundedReplay
	}
	return request
}

// StartReplay starts a replay for another subscriber, and returns its id. The low 32 bits are its session id.
func (c *Client) StartReplay(ctx context.Context, cfg ReplayConfig) (replayID int64, err error) {
	request := cfg.request()
	channel, err := parseChannel("the replay's channel", request.Channel)
	switch {
	case err != nil:
		return 0, err
	case !isResponseChannel(channel):
		return c.ask(ctx, request)
	case cfg.SubscriptionID == 0:
		return 0, errors.New("archive: a replay on a response channel needs a SubscriptionID")
	}
	// The archive replays to where the request came from, so that needs a stream of its own. A token ties it to this session.
	if request.Token, err = c.ask(ctx, codec.Request{Template: codec.ReplayToken, RecordingID: request.RecordingID}); err != nil {
		return 0, err
	}
	tied := c.requestChannel.Without("session-id").WithResponseCorrelationID(cfg.SubscriptionID)
	requests, err := c.aeron.AddExclusivePublication(ctx, tied.String(), c.cfg.RequestStreamID)
	if err != nil {
		return 0, err
	}
	defer requests.Close()
	return c.askOn(ctx, requests, request)
}

// StopReplay stops a replay. It is no error if that has already ended.
func (c *Client) StopReplay(ctx context.Context, replayID int64) error {
	return c.do(ctx, codec.Request{Template: codec.StopReplay, ID: replayID})
}

// StopAllReplays stops the replays of a recording, or of every recording if the id is -1.
func (c *Client) StopAllReplays(ctx context.Context, recordingID int64) error {
	return c.do(ctx, codec.Request{Template: codec.StopAllReplays, RecordingID: recordingID})
}

// Replay is a subscription to one replay. Closing it also ends the replay in the archive.
type Replay struct {
	*aeron.Subscription

	id      int64
	client  *Client
	image   *aeron.Image
	ended   chan struct{}
	closing sync.Once
}

// Replay starts a replay and subscribes to it. The channel may have port 0, or control-mode=response.
func (c *Client) Replay(ctx context.Context, cfg ReplayConfig) (*Replay, error) {
	cfg.Channel = cmp.Or(cfg.Channel, c.replayChannel)
	r := &Replay{id: codec.None, client: c, ended: make(chan struct{})}
	if err := r.open(ctx, cfg); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Replay) open(ctx context.Context, cfg ReplayConfig) error {
	c, request := r.client, cfg.request()
	channel, err := parseChannel("the replay's channel", request.Channel)
	if err != nil {
		return err
	}
	images := make(chan *aeron.Image, 1)
	var first, last sync.Once
	// The subscription comes first, so that it sees even a replay that ends at once. A session id keeps it apart from others on the channel.
	if !isResponseChannel(channel) && channel.Get("session-id") == "" {
		channel = channel.WithSessionID(rand.Int32())
	}
	r.Subscription, err = c.aeron.AddSubscriptionWith(ctx, channel.String(), request.StreamID, aeron.SubscriptionConfig{
		OnAvailableImage:   func(img *aeron.Image) { first.Do(func() { images <- img }) },
		OnUnavailableImage: func(*aeron.Image) { last.Do(func() { close(r.ended) }) },
	})
	if err != nil {
		return err
	}
	cfg.Channel, cfg.SubscriptionID = resolved(channel, r.Subscription).String(), r.RegistrationID()
	id, err := c.StartReplay(ctx, cfg)
	if err != nil {
		return err
	}
	r.id = id

	patience, cancel := context.WithTimeout(c.life, c.cfg.Timeout)
	defer cancel()
	select {
	case r.image = <-images:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-patience.Done():
		return cmp.Or(c.Err(), fmt.Errorf("%w: the replay did not arrive on %s in %v", ErrNoReply, cfg.Channel, c.cfg.Timeout))
	}
}

// ID returns the replay's id in the archive.
func (r *Replay) ID() int64 { return r.id }

// Image returns the replay's image, whose Reason tells a replay that is complete from one that failed.
func (r *Replay) Image() *aeron.Image { return r.image }

// Done is closed when the replay's image has ended.
func (r *Replay) Done() <-chan struct{} { return r.ended }

// Close closes the subscription, and asks the archive to stop the replay. It does not wait for the answer.
func (r *Replay) Close() error {
	r.closing.Do(func() {
		if r.Subscription != nil {
			r.Subscription.Close()
		}
		if r.id != codec.None {
			// If this fails, the archive stops the replay when it finds that the subscriber has gone.
			go r.client.StopReplay(context.Background(), r.id) //nolint:errcheck // see above
		}
	})
	return nil
}

package archive

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

// maxSignalDelay is how long a signal or a late error may lie unread while no call is under way.
const maxSignalDelay = 50 * time.Millisecond

// Client is a control session with an archive. It is safe for any number of goroutines,
// and reads the archive's responses by itself.
//
// A refusal comes as an [*Error]. If a call's context ends, the archive may still carry out the request.
// Recordings, replays and replications carry on after the client that started them has closed.
type Client struct {
	aeron          *aeron.Client
	cfg            Config
	requestChannel aeron.ChannelURI // without the parameters that tie it to this session
	replayChannel  string           // the default
	requests       *aeron.ExclusivePublication
	responses      *aeron.Subscription
	archiveID      int64
	awaits         bool         // the archive serves codec.AwaitPosition
	correlationID  atomic.Int64 // of the latest request

	life      context.Context // ends, with the cause, when the client stops
	stop      context.CancelCauseFunc
	stopped   chan struct{} // closed once the streams have been released
	listing   turn          // the archive serves one listing at a time for a session
	sending   turn          // one goroutine at a time may publish a request
	asked     chan struct{} // wakes the reader of responses
	callbacks callbacks

	mu        sync.Mutex
	sessionID int64 // codec.None until the archive has given one
	pending   map[int64]*call
	started   map[int64]int64 // the ids that requests have returned, by correlation id, for late errors
}

// Connect opens a session with an archive, through a client of the driver. It waits for an archive that is
// starting, for as long as ctx and cfg.Timeout allow. Cancelling ctx afterwards does not affect the session.
func Connect(ctx context.Context, client *aeron.Client, cfg Config) (*Client, error) {
	c := &Client{
		aeron: client, cfg: cfg.withDefaults(), stopped: make(chan struct{}), asked: make(chan struct{}, 1), listing: newTurn(), sending: newTurn(),
		sessionID: codec.None, pending: map[int64]*call{}, started: map[int64]int64{},
	}
	c.life, c.stop = context.WithCancelCause(context.Background())
	c.correlationID.Store(minCorrelationID + rand.Int64N(minCorrelationID/2))
	responseChannel, err := c.openStreams(ctx)
	if err != nil {
		c.stop(err)
		return nil, err
	}
	go c.receive()
	if err = c.authenticate(ctx, responseChannel); err == nil {
		err = c.identify(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// openStreams adds the request and response streams, and returns the channel that the archive must answer on.
func (c *Client) openStreams(ctx context.Context) (string, error) {
	request, response, err := c.cfg.channels(ctx)
	if err != nil {
		return "", err
	}
	c.requestChannel, c.replayChannel = request, replayChannelFor(response)
	// A session id of its own keeps this client apart from others on the same streams. It is random because older drivers cannot choose one.
	session := rand.Int32()
	if !isResponseChannel(response) {
		response = response.WithSessionID(session)
	}
	c.responses, err = c.aeron.AddSubscriptionWith(ctx, response.String(), c.cfg.ResponseStreamID, aeron.SubscriptionConfig{
		OnUnavailableImage: func(img *aeron.Image) { c.lose(errors.New(img.Reason().String())) },
	})
	if err != nil {
		return "", err
	}
	if isResponseChannel(response) {
		request = request.WithResponseCorrelationID(c.responses.RegistrationID())
	}
	if c.requests, err = c.aeron.AddExclusivePublication(ctx, request.WithSessionID(session).String(), c.cfg.RequestStreamID); err != nil {
		c.responses.Close()
		return "", err
	}
	return resolved(response, c.responses).String(), nil
}

func (c *Client) authenticate(ctx context.Context, responseChannel string) error {
	request := codec.Request{
		Template: codec.AuthConnect, Version: codec.ProtocolVersion, Channel: responseChannel, StreamID: c.cfg.ResponseStreamID,
		Credentials: string(c.cfg.Credentials), ClientInfo: "name=" + c.cfg.ClientName,
	}
	for {
		answer, err := c.exchange(ctx, c.requests, request)
		if err != nil || answer.last.Template != codec.Challenge {
			return err
		}
		if c.cfg.OnChallenge == nil {
			return errors.New("archive: the archive sent a challenge, and Config.OnChallenge is not set")
		}
		credentials, err := c.cfg.OnChallenge(ctx, []byte(answer.last.Text))
		if err != nil {
			return fmt.Errorf("archive: answering the challenge: %w", err)
		}
		request = codec.Request{Template: codec.ChallengeResponse, Credentials: string(credentials)}
	}
}

// identify learns the archive's id and extensions. As the first request, it also stops the archive from repeating its acceptance.
func (c *Client) identify(ctx context.Context) error {
	answer, err := c.exchange(ctx, c.requests, codec.Request{Template: codec.ArchiveID})
	if err == nil {
		c.archiveID, c.awaits = answer.last.Result, slices.Contains(strings.Fields(answer.last.Text), codec.HasAwaitPosition)
	}
	return err
}

// receive reads responses until the client stops, and then releases its streams.
func (c *Client) receive() {
	defer close(c.stopped)
	c.lose(c.readResponses())
	_ = c.sending.take(context.Background()) // never released: a stopped client sends nothing more
	if session := c.session(); session != codec.None {
		// If this is not delivered, the archive ends the session when the request stream ends.
		_, _ = c.requests.Offer((&codec.Request{Template: codec.CloseSession, ControlSessionID: session}).Append(nil))
	}
	c.requests.Close()
	c.responses.Close()
}

// readResponses dispatches responses until the client stops. Upstream's Archive cannot wake a subscriber, so to wait on
// its stream is to poll it often. That is done only while a call awaits its answer; otherwise the looks grow further apart.
func (c *Client) readResponses() error {
	var m aeron.Message
	for pause := time.Millisecond; ; {
		ok, err := c.responses.TryReceive(&m)
		if !ok && err == nil && (c.awaited() || c.life.Err() != nil) {
			ok, err = true, c.responses.Receive(c.life, &m)
		}
		if ok && err == nil {
			err = c.dispatch(m.Data)
		}
		if err != nil {
			return err
		}
		if ok {
			continue
		}
		select {
		case <-c.asked:
			pause = time.Millisecond
		case <-time.After(pause):
			pause = min(2*pause, maxSignalDelay)
		case <-c.life.Done():
		}
	}
}

func (c *Client) awaited() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending) > 0
}

// lose stops the client because its response stream has failed. If the driver is the cause, it says that instead.
func (c *Client) lose(cause error) {
	if err := c.aeron.Err(); err != nil {
		c.stop(err)
	} else {
		c.stop(fmt.Errorf("%w: the archive on %s has stopped or ended the session: %w", ErrDisconnected, c.cfg.RequestChannel, cause))
	}
}

func (c *Client) session() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sessionID
}

// ArchiveID returns the archive's id. Unless that is configured, it changes each time that the archive starts.
func (c *Client) ArchiveID() int64 { return c.archiveID }

// Done is closed when the client has stopped.
func (c *Client) Done() <-chan struct{} { return c.life.Done() }

// Err returns nil, or why the client has stopped: [aeron.ErrClosed], [ErrDisconnected], or the error of the driver's client.
func (c *Client) Err() error { return context.Cause(c.life) }

// Close ends the session, and leaves the driver's client open. It may be called more than once, and from callbacks.
func (c *Client) Close() error {
	c.stop(aeron.ErrClosed)
	<-c.stopped
	return nil
}

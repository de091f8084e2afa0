package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/cluster/internal/codec"
)

const (
	// retryPause lies between two attempts to connect.
	retryPause = 100 * time.Millisecond
	// redirectPatience is how long to wait for a leader that a follower has named, before asking again who leads.
	redirectPatience = time.Second
	// answerPatience is how long the first member that is asked may be silent. It doubles with each silence.
	answerPatience = 2 * time.Second
)

// handshake finds the leader and opens the session. Nothing else uses the session meanwhile, so it takes no lock.
type handshake struct {
	*Session

	responseChannel string
	candidates      []*candidate // the one that was asked last is last
	patience        time.Duration
	obstacle        error // the latest, to explain a timeout

	asked         *candidate
	correlationID int64
	answer        *codec.ClientMessage // to correlationID
}

// candidate is a member that may be the leader.
type candidate struct {
	channel string
	pending *aeron.Pending[*aeron.ExclusivePublication] // nil while there is no publication
}

// attemptError is the failure of one attempt, after which another may succeed.
type attemptError struct{ error }

func (h *handshake) run(parent context.Context) error {
	ctx, cancel := context.WithTimeout(parent, h.cfg.Timeout)
	defer cancel()
	for _, channel := range h.cfg.ingressChannels() {
		h.candidateFor(channel)
	}
	defer func() {
		for _, c := range h.candidates {
			c.close()
		}
	}()
	for {
		err := h.attempt(ctx)
		if retry, ok := errors.AsType[attemptError](err); ok {
			h.obstacle = retry.error
			_, err = h.await(ctx, retryPause, func() bool { return false })
		}
		switch {
		case h.leader != nil:
			return nil
		case err == nil:
		case ctx.Err() == nil:
			return err
		case parent.Err() != nil:
			return fmt.Errorf("cluster: connecting: %w: %w", parent.Err(), h.obstacle)
		default:
			return fmt.Errorf("%w in %v: %w", ErrNoReply, h.cfg.Timeout, h.obstacle)
		}
	}
}

// attempt asks one member for a session, and then the leader if that member names it.
func (h *handshake) attempt(ctx context.Context) error {
	if !h.resolveResponseChannel() {
		return attemptError{fmt.Errorf("the driver has not bound %v", h.cfg.egress)}
	}
	c, err := h.awaitAnyMember(ctx)
	if err != nil {
		return err
	}
	redirect, err := h.ask(ctx, c)
	if redirect == nil {
		return err
	}
	if h.cfg.ingress.Media() == "ipc" {
		return attemptError{fmt.Errorf("this node is a follower of member %d", redirect.LeaderID)}
	}
	channel, err := leaderChannel(h.cfg.ingress, redirect.Detail, redirect.LeaderID)
	if err != nil {
		return attemptError{err}
	}
	c = h.candidateFor(channel)
	h.obstacle = fmt.Errorf("a follower names member %d as leader, which is not connected on %s", redirect.LeaderID, channel)
	if ok, err := h.await(ctx, redirectPatience, func() bool { return h.connected(c) }); !ok {
		return cmp.Or(err, error(attemptError{h.obstacle}))
	}
	if redirect, err = h.ask(ctx, c); redirect != nil {
		return attemptError{errors.New("the members disagree on who leads")}
	}
	return err
}

// resolveResponseChannel sets the channel that the cluster must answer on, and reports whether its port is known.
// Upstream's drivers may bind it some time after they have added the subscription.
func (h *handshake) resolveResponseChannel() bool {
	channel := h.cfg.egress
	if endpoint := h.egress.subscription.ResolvedEndpoint(); endpoint != "" {
		channel = channel.WithEndpoint(endpoint)
	}
	h.responseChannel = channel.String()
	return !strings.HasSuffix(channel.Get("endpoint"), ":0")
}

// awaitAnyMember returns the connected member that has gone longest without being asked.
func (h *handshake) awaitAnyMember(ctx context.Context) (*candidate, error) {
	if !slices.ContainsFunc(h.candidates, h.connected) {
		h.obstacle = fmt.Errorf("no member is connected on %s, stream %d", cmp.Or(h.cfg.IngressEndpoints, h.cfg.IngressChannel), h.cfg.IngressStreamID)
	}
	for {
		i := -1
		ok, err := h.await(ctx, redirectPatience, func() bool {
			i = slices.IndexFunc(h.candidates, h.connected)
			return i >= 0
		})
		if ok {
			return h.candidates[i], nil
		}
		if err = cmp.Or(err, h.retryFailedAdds()); err != nil {
			return nil, err
		}
	}
}

// retryFailedAdds forgets the publications that the driver has refused, so that they are added again: a name may resolve later.
// It fails if every channel is invalid.
func (h *handshake) retryFailedAdds() error {
	invalid := 0
	for _, c := range h.candidates {
		if _, err := h.publication(c); err != nil {
			h.obstacle = fmt.Errorf("%s: %w", c.channel, err)
			if refusal, ok := errors.AsType[*aeron.DriverError](err); !ok || refusal.Code == aeron.CodeInvalidChannel {
				invalid++
			}
			c.close()
		}
	}
	if invalid == len(h.candidates) {
		return fmt.Errorf("cluster: IngressChannel: %w", h.obstacle)
	}
	return nil
}

// ask requests a session of one member, and answers its challenges. It returns a redirect, an error, or neither if the session is open.
func (h *handshake) ask(ctx context.Context, c *candidate) (redirect *codec.ClientMessage, err error) {
	h.asked = c
	h.candidates = append(slices.DeleteFunc(h.candidates, func(other *candidate) bool { return other == c }), c)
	request := codec.ClientMessage{
		Template: codec.SessionConnectRequest, Version: codec.ProtocolVersion, ResponseChannel: h.responseChannel,
		ResponseStreamID: h.cfg.EgressStreamID, Payload: string(h.cfg.Credentials), ClientInfo: "name=" + h.cfg.ClientName,
	}
	for {
		answer, err := h.exchange(ctx, c, &request)
		switch {
		case err != nil:
			return nil, err
		case answer.Template != codec.Challenge:
			return outcome(answer)
		case h.cfg.OnChallenge == nil:
			return nil, fmt.Errorf("%w: the cluster sent a challenge, and Config.OnChallenge is not set", ErrUnauthorized)
		}
		credentials, err := h.cfg.OnChallenge(ctx, []byte(answer.Payload))
		if err != nil {
			return nil, fmt.Errorf("cluster: answering the challenge: %w", err)
		}
		request = codec.ClientMessage{Template: codec.ChallengeResponse, SessionID: answer.SessionID, Payload: string(credentials)}
	}
}

// outcome turns the event that ends an exchange with a member into the results of ask.
func outcome(event *codec.ClientMessage) (redirect *codec.ClientMessage, err error) {
	switch event.Code {
	case codec.EventOK:
		return nil, nil
	case codec.EventRedirect:
		return event, nil
	case codec.EventClosed:
		return nil, attemptError{fmt.Errorf("member %d dropped the request: %q", event.LeaderID, event.Detail)}
	case codec.EventAuthenticationRejected:
		return nil, fmt.Errorf("%w: %q", ErrUnauthorized, event.Detail)
	}
	return nil, fmt.Errorf("%w: %q", ErrRefused, event.Detail)
}

// exchange sends one request under a new correlation id, and waits for its answer.
func (h *handshake) exchange(ctx context.Context, c *candidate, request *codec.ClientMessage) (*codec.ClientMessage, error) {
	h.correlationID, h.answer = newCorrelationID(), nil
	request.CorrelationID = h.correlationID
	h.obstacle = fmt.Errorf("the member on %s has not answered; can it reach %s?", c.channel, h.responseChannel)
	pub, _ := h.publication(c)
	data, refusal := request.Append(nil), aeron.ErrNotConnected
	_, err := h.await(ctx, h.patience, func() bool {
		if h.answer == nil && aeron.Retryable(refusal) {
			_, refusal = pub.Offer(data)
		}
		return h.answer != nil || refusal != nil && !aeron.Retryable(refusal)
	})
	switch {
	case h.answer != nil:
		return h.answer, nil
	case err != nil:
		return nil, err
	case refusal != nil && !aeron.Retryable(refusal):
		return nil, fmt.Errorf("cluster: sending the credentials: %w", refusal)
	}
	// The end of the stream also ends any session that the member has opened unheard.
	c.close()
	h.asked, h.patience = nil, 2*h.patience
	return nil, attemptError{h.obstacle}
}

// onEvent takes a message from a consensus module. It opens the session at once, because a reply may be the next message.
func (h *handshake) onEvent(m *codec.ClientMessage, image *aeron.Image) {
	if h.asked == nil || h.answer != nil || m.CorrelationID != h.correlationID || m.Template != codec.SessionEvent && m.Template != codec.Challenge {
		return
	}
	if h.answer = m; m.Template != codec.SessionEvent || m.Code != codec.EventOK {
		return
	}
	c := h.asked
	ingress, _ := h.publication(c)
	c.pending = nil // the session has it now
	h.id, h.usesList = m.SessionID, h.usesList || c.channel != h.cfg.ingress.String()
	h.failoverTimeout = max(h.cfg.Timeout, 2*time.Duration(min(max(m.HeartbeatTimeout, 0), math.MaxInt64/2)))
	h.setLeader(m, c.channel, image, ingress)
	h.releaseEarly()
}

// await reads egress until a condition holds or the period has passed, and reports which. It polls, since it also waits for publications.
func (h *handshake) await(ctx context.Context, period time.Duration, holds func() bool) (bool, error) {
	end := time.Now().Add(period)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if h.readEgress() {
			pause = 100 * time.Microsecond
		}
		if holds() {
			return true, nil
		}
		if err := cmp.Or(ctx.Err(), h.client.Err()); err != nil || time.Now().After(end) {
			return false, err
		}
		// This wait also runs the duty cycle of a client that has Config.UseInvoker.
		nap, cancel := context.WithTimeout(ctx, pause)
		_ = h.egress.subscription.WaitReadable(nap) // the next round sees why it ended
		cancel()
	}
}

// candidateFor returns the candidate that has a channel, which may be a new one.
func (h *handshake) candidateFor(channel string) *candidate {
	if i := slices.IndexFunc(h.candidates, func(c *candidate) bool { return c.channel == channel }); i >= 0 {
		return h.candidates[i]
	}
	h.candidates = append(h.candidates, &candidate{channel: channel})
	return h.candidates[len(h.candidates)-1]
}

// publication returns the publication to a member, which it adds if need be, or nil until the driver has answered.
func (h *handshake) publication(c *candidate) (*aeron.ExclusivePublication, error) {
	if c.pending == nil {
		c.pending = h.client.AsyncAddExclusivePublication(c.channel, h.cfg.IngressStreamID)
	}
	pub, _, err := c.pending.Poll()
	return pub, err
}

func (h *handshake) connected(c *candidate) bool {
	pub, err := h.publication(c)
	return err == nil && pub != nil && pub.IsConnected()
}

func (c *candidate) close() {
	if c.pending != nil {
		c.pending.Close()
		c.pending = nil
	}
}

package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aeron/aeron"
	"github.com/aeron/aeron/archive/internal/codec"
)

const (
	// maxStarted is how many of the latest requests a late error can be traced to.
	maxStarted = 4096
	// minCorrelationID keeps the ids of requests apart from those of replications,
	// which the archive's driver chooses and the archive uses as correlation ids.
	minCorrelationID = 1 << 62
)

// call is a request that awaits its answer. The goroutine that reads responses fills it in, and then closes done.
type call struct {
	request     codec.Request
	descriptors []codec.Response
	last        codec.Response
	timeout     *time.Timer // restarted by each descriptor
	done        chan struct{}
}

// ask sends a request and returns the number that the archive answers with.
func (c *Client) ask(ctx context.Context, request codec.Request) (int64, error) {
	return c.askOn(ctx, c.requests, request)
}

func (c *Client) askOn(ctx context.Context, pub *aeron.ExclusivePublication, request codec.Request) (int64, error) {
	answer, err := c.exchange(ctx, pub, request)
	if err != nil {
		return 0, err
	}
	return answer.last.Result, nil
}

// do sends a request whose answer holds nothing but its success.
func (c *Client) do(ctx context.Context, request codec.Request) error {
	_, err := c.ask(ctx, request)
	return err
}

// list sends a request that the archive refuses during another listing, and returns the descriptors that it sends.
func (c *Client) list(ctx context.Context, request codec.Request) ([]codec.Response, error) {
	if err := c.listing.take(ctx); err != nil {
		return nil, err
	}
	defer c.listing.release()
	var pause backoff
	for deadline := time.Now().Add(c.cfg.Timeout); ; {
		answer, err := c.exchange(ctx, c.requests, request)
		if err == nil {
			return answer.descriptors, nil
		}
		// A listing whose caller gave up may still be running.
		if !errors.Is(err, CodeActiveListing) || time.Now().After(deadline) {
			return nil, err
		}
		if pause.sleep(ctx) != nil {
			return nil, ctx.Err()
		}
	}
}

// exchange sends a request and waits for all of its answer.
func (c *Client) exchange(caller context.Context, pub *aeron.ExclusivePublication, request codec.Request) (*call, error) {
	if err := cmp.Or(caller.Err(), c.Err()); err != nil {
		return nil, err
	}
	began := time.Now()
	ctx, cancel := within(caller, c.life)
	defer cancel(nil)
	request.ControlSessionID, request.CorrelationID = c.session(), c.correlationID.Add(1)
	pending := &call{request: request, done: make(chan struct{}), timeout: time.AfterFunc(c.cfg.Timeout, func() { cancel(ErrNoReply) })}
	c.mu.Lock()
	c.pending[request.CorrelationID] = pending
	c.mu.Unlock()
	select {
	case c.asked <- struct{}{}:
	default:
	}

	err := c.sending.take(ctx)
	if err == nil {
		_, err = pub.Send(ctx, request.Append(nil))
		c.sending.release()
	}
	if err == nil {
		select {
		case <-pending.done:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	_, unanswered := c.pending[request.CorrelationID]
	delete(c.pending, request.CorrelationID)
	c.mu.Unlock()
	pending.timeout.Stop()
	switch {
	case !unanswered:
		return pending, pending.refusal()
	case context.Cause(ctx) == ErrNoReply:
		return nil, c.explainSilence(pub, time.Since(began))
	}
	return nil, cmp.Or(caller.Err(), c.Err(), err)
}

func (c *Client) explainSilence(pub *aeron.ExclusivePublication, waited time.Duration) error {
	why := "the archive is stalled or has died"
	if !pub.IsConnected() {
		why = "no archive is listening there"
	} else if !c.responses.IsConnected() {
		why = "the archive has died, or cannot reach " + c.responses.Channel()
	}
	return fmt.Errorf("%w from stream %d of %s in %v: %s", ErrNoReply, c.cfg.RequestStreamID, c.cfg.RequestChannel, waited.Round(100*time.Millisecond), why)
}

// refusal returns the error that the answer stands for, if any.
func (p *call) refusal() error {
	switch {
	case p.last.Code == codec.CodeError:
		return &Error{ErrorCode(p.last.Result), p.last.Text, codec.None}
	case p.last.Code == codec.CodeRecordingUnknown && p.request.Count == 0:
		return unknownRecording(p.request.RecordingID)
	}
	return nil
}

func unknownRecording(id int64) error {
	return &Error{CodeUnknownRecording, fmt.Sprint("no recording has the id ", id), codec.None}
}

// dispatch passes one message from the archive to the call or the callback that it is for.
func (c *Client) dispatch(data []byte) error {
	r, err := codec.DecodeResponse(data)
	if errors.Is(err, codec.ErrUnknown) {
		return nil
	} else if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	pending := c.pending[r.CorrelationID]
	if c.sessionID == codec.None && pending != nil {
		c.sessionID = r.ControlSessionID
	}
	switch {
	case r.ControlSessionID != c.sessionID || r.Template == codec.Ping:
	case r.Template == codec.RecordingSignal:
		signal := Signal{SignalKind(r.Signal), r.RecordingID, r.SubscriptionID, r.Position, r.CorrelationID}
		c.callbacks.add(func() { c.cfg.OnSignal(signal) })
	case pending != nil:
		c.answer(pending, r)
	case r.Code == codec.CodeError && ErrorCode(r.Result) != CodeAuthenticationRejected: // the archive repeats a rejection
		late := &Error{ErrorCode(r.Result), r.Text, codec.None}
		if id, ok := c.started[r.CorrelationID]; ok {
			late.ID = id
		} else if r.CorrelationID < minCorrelationID {
			late.ID = r.CorrelationID
		}
		c.callbacks.add(func() { c.cfg.OnError(late) })
	}
	return nil
}

// answer adds a response to a call. The caller holds c.mu.
func (c *Client) answer(p *call, r codec.Response) {
	if r.Template == codec.RecordingDescriptor || r.Template == codec.RecordingSubscriptionDescriptor {
		if p.descriptors = append(p.descriptors, r); len(p.descriptors) < int(p.request.Count) {
			p.timeout.Reset(c.cfg.Timeout)
			return
		}
	}
	p.last = r
	delete(c.pending, r.CorrelationID)
	close(p.done)
	switch p.request.Template {
	case codec.StartRecording2, codec.ExtendRecording2, codec.Replay, codec.BoundedReplay:
		if r.Code == codec.CodeOK {
			c.remember(r.CorrelationID, r.Result)
		}
	}
}

// remember notes the id of work that may fail later. The caller holds c.mu.
func (c *Client) remember(correlationID, id int64) {
	if c.started[correlationID] = id; len(c.started) == 2*maxStarted {
		for _, old := range slices.Sorted(maps.Keys(c.started))[:maxStarted] {
			delete(c.started, old)
		}
	}
}
